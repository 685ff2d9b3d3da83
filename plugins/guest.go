package plugins

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/mcphost/mcphost/plugins/internal/sandbox"
)

// A guest speaks the ABI to one instance after another. Only end and spare are safe for
// concurrent use.
type guest struct {
	*module
	life context.Context
	end  context.CancelFunc

	instance    *sandbox.Instance // nil until it is needed again
	startMemory int
	meta        []byte
	output      output
	visit       *visit      // set only within the filter
	timer       *time.Timer // ends the current call at its deadline; nil without a Timeout
	deadline    time.Time
	log         *guestLog
	functions   sandbox.Imports
}

func newGuest(m *module) *guest {
	g := &guest{module: m, output: output{limit: m.options.MaxOutput}, log: newGuestLog(m.options.Log)}
	g.functions = g.imports()
	g.life, g.end = context.WithCancel(context.Background())
	return g
}

// spare returns a guest without an instance, which ends with g and uses its share of the module.
func (g *guest) spare() *guest {
	spare := newGuest(g.module)
	spare.life, spare.end = g.life, g.end
	return spare
}

// start makes a new instance, and returns the points that it asks for.
func (g *guest) start(ctx context.Context) (points []string, err error) {
	err = g.initialize(ctx, func(ctx context.Context) (err error) {
		points, err = g.configure(ctx)
		return err
	})
	return points, err
}

// initialize makes a new instance, and takes the first step with it.
func (g *guest) initialize(ctx context.Context, first func(context.Context) error) (err error) {
	if g.instance, err = g.program.Instantiate(ctx); err != nil {
		return err
	}
	err = g.run(ctx, func(ctx context.Context) error {
		err := g.instance.Start(ctx)
		if err == nil && g.initializes {
			_, err = g.instance.Call(ctx, initializeExport)
		}
		if err != nil {
			return err
		}
		return first(ctx)
	})
	if err != nil {
		return fmt.Errorf("while starting: %w", err)
	}
	g.startMemory = len(g.instance.Memory())
	return nil
}

// askManifest reads the manifest of a module that gives it through an export.
func (g *guest) askManifest(ctx context.Context) (err error) {
	if !g.describes {
		return nil
	}
	g.output = output{limit: maxManifestBytes}
	defer func() { g.output = output{limit: g.options.MaxOutput} }()
	if _, err := g.instance.Call(ctx, manifestName); err != nil || g.output.size == 0 {
		return err
	}
	if g.output.tooLarge() {
		return fmt.Errorf("its manifest is not valid: %w", errLargeManifest)
	}
	g.manifest, g.schema, err = parseManifest(g.output.data)
	return err
}

func (g *guest) configure(ctx context.Context) ([]string, error) {
	offered := allPoints
	if g.manifest.Points != nil {
		offered = g.manifest.Points
	}
	if !g.configurable {
		return offered, nil
	}
	address, err := g.pass(ctx, g.settings, nil)
	if err != nil {
		return nil, err
	}
	status, err := g.instance.Call(ctx, configureExport, address, uint32(len(g.settings)))
	switch {
	case err != nil:
		return nil, err
	case status == 0:
		return pointsOf(g.output.data, offered)
	case g.output.size == 0:
		return nil, settingsError(fmt.Sprintf("it refuses its settings, with status %d and no reason; see its documentation", int32(status)))
	default:
		return nil, settingsError("it refuses its settings: " + string(printable(g.output.reason())))
	}
}

func (g *guest) filter(ctx context.Context, services Services, meta Meta, message []byte) (verdict Verdict, err error) {
	if g.life.Err() != nil {
		return Verdict{}, errClosed
	}
	if g.instance == nil {
		if _, err := g.start(ctx); err != nil {
			return Verdict{}, err
		}
	}
	v := &visit{Services: services}
	defer func() {
		if v.state != nil {
			v.State.end(err == nil)
		}
	}()
	g.meta = meta.appendJSON(g.meta[:0])
	err = g.run(ctx, func(ctx context.Context) error {
		address, err := g.pass(ctx, g.meta, message)
		if err != nil {
			return err
		}
		g.visit = v
		defer func() { g.visit = nil }()
		metaSize := uint32(len(g.meta))
		answer, err := g.instance.Call(ctx, filterExport, address, metaSize, address+metaSize, uint32(len(message)))
		if err == nil {
			verdict, err = verdictOf(answer, &g.output, meta.Point)
			verdict.Facts = g.visit.facts
		}
		return err
	})
	if err != nil {
		return Verdict{}, err
	}
	return verdict, nil
}

// pass copies a call's inputs into the guest, back to back.
func (g *guest) pass(ctx context.Context, first, second []byte) (address uint32, err error) {
	size := uint64(len(first)) + uint64(len(second))
	if size > math.MaxInt32 {
		return 0, fmt.Errorf("%w: %d bytes are too many for wasm; lower message_bytes", ErrMemory, size)
	}
	if address, err = g.instance.Call(ctx, allocExport, uint32(size)); err != nil {
		return 0, err
	}
	if address == 0 {
		return 0, fmt.Errorf("%s has no room for %d bytes; build it to take larger input", allocExport, size)
	}
	buffer, ok := g.instance.Memory().Slice(address, size)
	if !ok {
		return 0, wildPointer(allocExport + " returned")
	}
	copy(buffer[copy(buffer, first):], second)
	g.output.clear() // whatever came before the call is no answer to it
	return address, nil
}

// run gives work one Timeout and one allowance of log. It discards the
// instance after any error.
func (g *guest) run(ctx context.Context, work func(context.Context) error) error {
	ctx = context.WithValue(ctx, guestKey{}, g)
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	if timeout := g.options.Timeout; timeout > 0 {
		g.deadline, g.timer = time.Now().Add(timeout), time.AfterFunc(timeout, func() { cancel(g.tooSlow) })
		defer g.timer.Stop()
	}
	defer context.AfterFunc(g.life, func() { cancel(nil) })()

	err := g.instance.Run(ctx, func() error { return work(ctx) })
	g.output.clear()
	g.log.endCall()
	if err == nil {
		return nil
	}
	g.discard()
	if trap, ok := errors.AsType[*sandbox.Trap](err); ok {
		g.log.trap(trap)
	}
	if g.life.Err() != nil {
		return errClosed
	}
	return err
}

// stopClock keeps the time until resume from counting towards the current call's Timeout.
func (g *guest) stopClock() (resume func()) {
	if g.timer == nil {
		return func() {}
	}
	running, left := g.timer.Stop(), time.Until(g.deadline)
	return func() {
		if running {
			g.deadline = time.Now().Add(left)
			g.timer.Reset(left)
		}
	}
}

// growth is the memory that the instance has gained since it started.
func (g *guest) growth() int {
	if g.instance == nil {
		return 0
	}
	return len(g.instance.Memory()) - g.startMemory
}

func (g *guest) discard() {
	if g.instance != nil {
		g.instance.Close()
		g.instance = nil
	}
}

// close is for a guest that has not become a Plugin.
func (g *guest) close() error {
	g.end()
	g.discard()
	return g.release()
}
