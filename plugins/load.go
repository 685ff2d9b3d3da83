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
	// Memory bounds linear memory and tables together, in bytes. Zero leaves
	// wasm's own bound.
	Memory int64
	// MaxOutput is the largest replacement, in bytes. Zero means no limit.
	MaxOutput int
	// CacheDir is where compiled code is kept between runs; "" keeps none. If
	// it cannot be used, Load says so on Log and carries on.
	CacheDir string
	// Log gets one Write, ending in a newline, for each line of the guest's
	// log, stdout and stderr, up to a bound for each call. The text is the
	// guest's own, unsanitised. Log must not block; nil discards.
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

func load(ctx context.Context, o Options) (*Plugin, error) {
	if o.Timeout < 0 || o.Memory < 0 || o.MaxOutput < 0 {
		return nil, errors.New("a limit is negative; use zero for none")
	}
	binary, err := readModule(o.Path)
	if err != nil {
		return nil, err
	}
	module, err := wasm.Parse(binary)
	if err != nil {
		return nil, err
	}
	g := newGuest(module, o)
	imports := g.imports()
	if err := checkImports(module, imports); err != nil {
		return nil, err
	}
	if err := checkExports(module); err != nil {
		return nil, err
	}
	if g.settings, err = checkSettings(o.Settings, g.configurable); err != nil {
		return nil, err
	}
	p := &Plugin{digest: fmt.Sprintf("%x", sha256.Sum256(binary)), guest: g, turn: make(chan struct{}, 1)}
	g.program, err = sandbox.Compile(ctx, module, sandbox.Config{
		Imports: imports, Memory: o.Memory, CacheDir: o.CacheDir, Digest: p.digest,
		CacheFailed: func(err error) {
			g.log.notice(fmt.Sprintf("compiled code is not cached, so each start is slower: %v; repair or remove %s", err, o.CacheDir))
		},
	})
	if err != nil {
		return nil, err
	}
	if p.points, err = g.start(ctx); err != nil {
		return nil, errors.Join(err, g.close())
	}
	return p, nil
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
