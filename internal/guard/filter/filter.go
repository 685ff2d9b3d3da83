// Package filter puts one message through one wasm plugin, and checks what
// comes back.
package filter

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcphost/mcphost/internal/config/limits"
	"github.com/mcphost/mcphost/internal/oplog"
	"github.com/mcphost/mcphost/internal/state"
	"github.com/mcphost/mcphost/internal/wire"
	"github.com/mcphost/mcphost/plugins"
)

// A Spec names a plugin and its settings, which may be nil.
type Spec struct {
	Path     string
	Name     string // for its facts and state, instead of its own; may be empty
	Settings json.RawMessage
	Secrets  bool // it is to be shown the server's secrets instead of markers
}

// ParseSpec reads FILE[=JSON]. An equals sign may also be part of FILE.
func ParseSpec(text string) (Spec, error) {
	path, settings, found := strings.Cut(text, ".wasm=")
	if found {
		path += ".wasm"
	} else if !strings.HasSuffix(text, ".wasm") {
		path, settings, found = strings.Cut(text, "=")
	}
	switch {
	case path == "":
		return Spec{}, errors.New("a plugin is given as FILE or FILE=JSON")
	case !found:
		return Spec{Path: path}, nil
	}
	spec := Spec{Path: path}
	if err := json.Unmarshal([]byte(settings), &spec.Settings); err != nil {
		return Spec{}, fmt.Errorf(`the settings of %s are not JSON (%w); quote them for the shell, as in '%[1]s={"key": "value"}'`, path, err)
	}
	return spec, nil
}

// A Filter is a loaded plugin.
type Filter struct {
	*plugins.Plugin
	Name string // its file's name
	// FactsName is the NAME of input.facts.NAME: the one in its Spec or its manifest, or
	// else its file's without the extension.
	FactsName string
	Secrets   bool // as in its Spec
	parallel  bool
	points    []string
	bounds    wire.Stats
}

// Load checks and starts a plugin. What it logs goes to log.
func Load(ctx context.Context, spec Spec, l *limits.Set, log *oplog.Log) (*Filter, error) {
	plugin, err := plugins.Load(ctx, options(spec, l, log))
	if err != nil {
		return nil, err
	}
	f := New(plugin, l)
	f.Secrets, f.FactsName = spec.Secrets, cmp.Or(spec.Name, f.FactsName)
	return f, nil
}

// Inspect compiles a plugin ahead and returns its manifest, without giving it settings.
func Inspect(ctx context.Context, path string, l *limits.Set, log *oplog.Log) (plugins.Manifest, error) {
	return plugins.Inspect(ctx, options(Spec{Path: path}, l, log))
}

func options(spec Spec, l *limits.Set, log *oplog.Log) plugins.Options {
	name := filepath.Base(spec.Path)
	cache, err := state.CacheFolder()
	if err != nil {
		log.Logger().Warn(name+" is compiled at each start", "error", err)
	} else {
		cache = filepath.Join(cache, "plugins")
	}
	return plugins.Options{
		Path:           spec.Path,
		Settings:       spec.Settings,
		Timeout:        l.Duration(limits.PluginTimeout),
		Memory:         int64(l.Int(limits.PluginMemory)),
		CompileTimeout: l.Duration(limits.CompileTimeout),
		CompileMemory:  int64(l.Int(limits.CompileMemory)),
		MaxOutput:      l.Bounds().Bytes,
		CacheDir:       cache,
		Log:            log.Source(name + ": "),
	}
}

// New returns the filter of a loaded plugin.
func New(plugin *plugins.Plugin, l *limits.Set) *Filter {
	file := filepath.Base(plugin.Path())
	return &Filter{
		Plugin: plugin, Name: file, FactsName: cmp.Or(plugin.Manifest().Name, strings.TrimSuffix(file, filepath.Ext(file))),
		parallel: plugin.Manifest().Parallel, points: plugin.Points(), bounds: l.Bounds(),
	}
}

// Clone returns the same filter with an instance of its own.
func (f *Filter) Clone(ctx context.Context) (*Filter, error) {
	plugin, err := f.Plugin.Clone(ctx)
	if err != nil {
		return nil, err
	}
	clone := *f
	clone.Plugin = plugin
	return &clone, nil
}

// Wants reports whether the plugin has asked for messages at this point.
func (f *Filter) Wants(point string) bool { return slices.Contains(f.points, point) }

// A Context places a message. A response has the method and tool of its request.
type Context struct {
	From, Method, Server, Tool string

	Arguments []byte // of the call that a result answers
	// Without these, the plugin has a state of its own, and markers that no check knows.
	State  *State
	Marker func(label, value string) string
}

// Point returns "call", "result" or "message".
func (c Context) Point(m *wire.Message) string {
	switch {
	case c.From == "client" && m.Kind == wire.Request && c.Method == wire.MethodCallTool:
		return "call"
	case c.From == "server" && len(m.Outputs(c.Method)) > 0:
		return "result"
	}
	return "message"
}

// An Outcome is a plugin's verdict on a message.
type Outcome struct {
	Action  plugins.Action
	Message *wire.Message // the one to go on with: the original, unless it was replaced
	Reason  string        // of Deny and Ask; may be empty
	Facts   []byte        // a JSON object, or nil
}

// ErrReplacement marks the errors of a replacement that is not acceptable.
// Their text quotes neither it nor the original.
var ErrReplacement = errors.New("its replacement was refused")

// Apply passes m through the plugin. After an error, m must be refused.
func (f *Filter) Apply(ctx context.Context, c Context, m *wire.Message) (Outcome, error) {
	outcome := Outcome{Action: plugins.Pass, Message: m}
	point := c.Point(m)
	if !f.Wants(point) {
		return outcome, nil
	}
	meta := plugins.Meta{Point: point, From: c.From, Kind: string(m.Kind), Method: c.Method, Server: c.Server, Tool: c.Tool}
	services := plugins.Services{State: c.State.of(f), Marker: c.Marker}
	if point == "result" {
		services.Arguments = c.Arguments
	}
	if !f.parallel {
		ctx = despiteWithdrawal(ctx)
	}
	verdict, err := f.FilterWith(ctx, services, meta, m.Raw())
	if err != nil {
		return Outcome{Message: m}, err
	}
	outcome.Action, outcome.Facts = verdict.Action, verdict.Facts
	if verdict.Action != plugins.Replace {
		outcome.Reason = string(verdict.Output)
		return outcome, nil
	}
	outcome.Message, err = f.replacement(m, c.Method, verdict.Output)
	if err != nil {
		f.Reset()
		return Outcome{Message: m}, fmt.Errorf("%w because %w", ErrReplacement, err)
	}
	return outcome, nil
}

func (f *Filter) replacement(original *wire.Message, method string, text []byte) (*wire.Message, error) {
	p := wire.Parse(text, f.bounds)
	switch {
	case p.Fault != nil:
		return nil, p.Fault
	case p.Batch || len(p.Messages) != 1:
		return nil, errors.New("it is not one whole JSON-RPC message")
	}
	switch m := p.Messages[0]; {
	case m.Fault != nil:
		return nil, m.Fault
	case m.Kind != original.Kind || m.Method != original.Method:
		return nil, errors.New("it changes the kind or the method")
	case m.ID.Key() != original.ID.Key():
		return nil, errors.New("it changes the id")
	case m.Method == wire.MethodCallTool && m.Params.Get("name").ID().Key() != original.Params.Get("name").ID().Key():
		return nil, errors.New("it changes the tool's name")
	default:
		return m, m.Ambiguity(method)
	}
}
