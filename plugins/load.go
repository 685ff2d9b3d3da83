package plugins

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"time"

	"github.com/mcphost/mcphost/plugins/internal/sandbox"
	"github.com/mcphost/mcphost/plugins/internal/wasm"
)

const maxFileBytes = 128 << 20

// Options say which module to load, and under which limits.
type Options struct {
	// Path names the module's file.
	Path string
	// Settings go to the module's mcphost_v1_configure; nil means {}. Any
	// others are an error for a module without that export.
	Settings json.RawMessage
	// Timeout bounds one call, and one initialisation. Compiling and waiting
	// for a turn do not count. Zero means no limit.
	Timeout time.Duration
	// Memory bounds an instance's linear memory and tables together, in bytes.
	// Zero leaves wasm's own bound.
	Memory int64
	// CompileTimeout and CompileMemory, in bytes, bound the compiling of a module
	// that is not in the cache. Zero means no limit.
	CompileTimeout time.Duration
	CompileMemory  int64
	// MaxOutput is the largest replacement, in bytes. Zero means no limit.
	MaxOutput int
	// CacheDir is where compiled code is kept between runs; "" keeps none. If
	// it cannot be used, Load says so on Log and carries on.
	CacheDir string
	// Log gets one Write, ending in a newline, for each line of the guest's
	// log, stdout and stderr, up to a bound for each call. The text is the
	// guest's own, unsanitised. Log must not block; nil discards. Clones share
	// it, and may write to it at the same time.
	Log io.Writer
}

// Load checks, compiles, instantiates and configures a module. Its errors name
// the file. The context applies only until Load returns.
func Load(ctx context.Context, o Options) (*Plugin, error) {
	p, err := load(ctx, o)
	if err != nil {
		return nil, fmt.Errorf("plugin %s: %w", o.Path, err)
	}
	return p, nil
}

// Inspect checks and compiles a module, and returns its manifest. It does not look at
// the settings, so it also suits a module that will not start without some.
func Inspect(ctx context.Context, o Options) (Manifest, error) {
	o.Settings = nil
	g, err := prepare(ctx, o)
	if err != nil {
		return Manifest{}, fmt.Errorf("plugin %s: %w", o.Path, err)
	}
	if err := errors.Join(g.initialize(ctx, g.askManifest), g.close()); err != nil {
		return Manifest{}, fmt.Errorf("plugin %s: %w", o.Path, err)
	}
	return g.manifest, nil
}

func load(ctx context.Context, o Options) (*Plugin, error) {
	g, err := prepare(ctx, o)
	if err != nil {
		return nil, err
	}
	var points []string
	err = g.initialize(ctx, func(ctx context.Context) error {
		err := g.askManifest(ctx)
		if err == nil && g.schema != nil {
			err = g.schema.check(g.settings)
		}
		if err == nil {
			points, err = g.configure(ctx)
		}
		return err
	})
	if err != nil {
		return nil, errors.Join(err, g.close())
	}
	return newPlugin(g, points), nil
}

// prepare checks and compiles a module, and returns its first guest, without an instance.
func prepare(ctx context.Context, o Options) (*guest, error) {
	if o.Timeout < 0 || o.Memory < 0 || o.MaxOutput < 0 || o.CompileTimeout < 0 || o.CompileMemory < 0 {
		return nil, errors.New("a limit is negative; use zero for none")
	}
	binary, err := readModule(o.Path)
	if err != nil {
		return nil, err
	}
	parsed, err := wasm.Parse(binary, manifestName)
	if err != nil {
		return nil, err
	}
	manifest, hasSection := parsed.Custom[manifestName]
	m := &module{
		options: o, digest: fmt.Sprintf("%x", sha256.Sum256(binary)), tooSlow: timeoutError(o.Timeout), users: 1,
		initializes: exports(parsed, initializeExport), configurable: exports(parsed, configureExport),
		describes:   !hasSection && exports(parsed, manifestName),
		statesFacts: hasImport(parsed, factsImport),
	}
	g := newGuest(m)
	if err := checkImports(parsed, g.functions); err != nil {
		return nil, err
	}
	if err := checkExports(parsed); err != nil {
		return nil, err
	}
	if hasSection {
		if m.manifest, m.schema, err = parseManifest(manifest); err != nil {
			return nil, err
		}
	}
	if m.settings, err = checkSettings(o.Settings, m.configurable); err != nil {
		return nil, err
	}
	m.program, err = sandbox.Compile(ctx, parsed, sandbox.Config{
		Imports: dispatching(g.functions), Memory: o.Memory, CacheDir: o.CacheDir, Digest: m.digest,
		CompileTimeout: o.CompileTimeout, CompileMemory: o.CompileMemory, Notice: g.log.notice,
	})
	if err != nil {
		return nil, err
	}
	return g, nil
}

// Clone starts another instance of the same compiled module, with fresh state and
// the same options. It does not wait for a call in progress. A plugin and its
// clones are closed separately, and the compiled code is freed with the last.
// The context applies only until Clone returns.
func (p *Plugin) Clone(ctx context.Context) (*Plugin, error) {
	m := p.guest.module
	if p.guest.life.Err() != nil || !m.acquire() {
		return nil, fmt.Errorf("plugin %s: %w", m.options.Path, errClosed)
	}
	g := newGuest(m)
	points, err := g.start(ctx)
	if err != nil {
		return nil, fmt.Errorf("plugin %s: %w", m.options.Path, errors.Join(err, g.close()))
	}
	return newPlugin(g, points), nil
}

func newPlugin(g *guest, points []string) *Plugin {
	return &Plugin{points: points, guest: g, seats: newSeats(g)}
}

func readModule(path string) ([]byte, error) {
	info, err := os.Stat(path)
	var binary []byte
	switch {
	case err != nil:
	case info.IsDir():
		return nil, errors.New("it is a folder; build the plugin, and name the .wasm file")
	case !info.Mode().IsRegular():
		return nil, errors.New("it is not a regular file; name a .wasm file")
	case info.Size() > maxFileBytes:
		return nil, fmt.Errorf("it is larger than %d MiB; build it without debug information", maxFileBytes>>20)
	default:
		binary, err = os.ReadFile(path)
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, fmt.Errorf("%w; check the path", pathErr.Err)
	}
	return binary, err
}
