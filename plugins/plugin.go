// Package plugins loads WebAssembly filters and calls them in a sandbox.
//
// A plugin sees the messages that it is given, its [Services], clocks and
// randomness, and nothing else. One that loops, sleeps, crashes or hoards memory
// fails the message at hand, and is started afresh for the next.
//
// So that compiling can be bounded, it is done by a child process: the calling
// program itself, which this package takes over in an init function. Other
// packages' init functions may run in that child, but main does not.
package plugins

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/mcphost/mcphost/plugins/internal/sandbox"
)

// ErrMemory is wrapped by the error of a plugin that ran out of [Options.Memory].
var ErrMemory = sandbox.ErrMemory

var errClosed = errors.New("the plugin is closed")

// A Plugin is a loaded filter. It has one instance, or up to four if its manifest
// says [Manifest.Parallel]. It is safe for concurrent use.
type Plugin struct {
	points  []string
	guest   *guest // of the first seat
	seats   *seats
	state   State // for callers that bring none
	closing sync.Once
}

// Points returns the points at which the plugin wants to be called: some of
// "call", "result" and "message", in that order. Filter does not check them.
func (p *Plugin) Points() []string { return slices.Clone(p.points) }

// Manifest returns what the plugin says about itself.
func (p *Plugin) Manifest() Manifest { return p.guest.manifest.clone() }

// StatesFacts reports whether the plugin imports the function that states facts.
func (p *Plugin) StatesFacts() bool { return p.guest.statesFacts }

// Path returns the file that the plugin was loaded from.
func (p *Plugin) Path() string { return p.guest.options.Path }

// SHA256 returns the hexadecimal digest of the file as it was loaded.
func (p *Plugin) SHA256() string { return p.guest.digest }

// Filter asks the plugin about a message, which it does not keep or change.
// Concurrent callers take turns at its instances, and cancelling ctx stops the guest.
//
// After an error the message must be refused, and the next call gets a new
// instance. The error wraps [context.DeadlineExceeded] after a timeout, and
// [ErrMemory] if memory ran out.
func (p *Plugin) Filter(ctx context.Context, meta Meta, message []byte) (Verdict, error) {
	return p.FilterWith(ctx, Services{}, meta, message)
}

// FilterWith is Filter for a caller that supplies the plugin's services.
func (p *Plugin) FilterWith(ctx context.Context, services Services, meta Meta, message []byte) (Verdict, error) {
	if err := ctx.Err(); err != nil {
		return Verdict{}, err
	}
	s, err := p.seats.take(ctx)
	if err != nil {
		return Verdict{}, err
	}
	defer p.seats.leave(s)
	services.State = cmp.Or(services.State, &p.state)
	return s.guest.filter(ctx, services, meta, message)
}

// Reset discards each instance, after any call that it is in. Use it when an
// answer proves unacceptable.
func (p *Plugin) Reset() { p.seats.reset() }

// Close stops any call in progress and frees the plugin. Later calls of Filter
// fail, and later calls of Close do nothing.
func (p *Plugin) Close() (err error) {
	p.closing.Do(func() {
		p.guest.end()
		p.seats.clear()
		err = p.guest.release()
	})
	return err
}
