// Package guest is the SDK for mcphost plugins written in Go. A plugin is one
// function from settings and a [Message] to a [Verdict]. Tests call it like any
// other function, and [Register] hands it to mcphost. Build it with
//
//	GOOS=wasip1 GOARCH=wasm go build -buildmode=c-shared -o plugin.wasm .
//
// What a plugin prints goes to mcphost's log. If it panics, that one message is
// refused.
package guest

import (
	"encoding/json"
	"errors"
)

// Register makes filter the plugin. Call it once, from an init function: main
// does not run in a plugin.
//
// The operator's settings are decoded over defaults by [encoding/json], and
// unknown keys are refused. Then, if *S has a method Validate() error, it is
// called. Any error keeps mcphost from starting.
//
// The filter gets the messages at the given points, one at a time. With no
// points, it gets them all.
func Register[S any](filter func(S, Message) Verdict, defaults S, points ...Point) {
	if registered != nil {
		panic("guest.Register was called twice")
	}
	settings := defaults
	registered = &plugin{
		points:   points,
		settings: &settings,
		filter:   func(m Message) Verdict { return filter(settings, m) },
	}
}

// Describe gives the plugin a manifest: a JSON object with its name, version, description,
// points and the JSON Schema of its settings. Call it from an init function, with a file
// that go:embed has put in a string.
func Describe(manifestJSON string) { manifest = manifestJSON }

var manifest string //nolint:unused // in wasm

type plugin struct {
	points   []Point
	settings any // a pointer
	filter   func(Message) Verdict
}

var registered *plugin

var errUnregistered = errors.New("no filter is registered: call guest.Register from func init, since main does not run in a plugin")

// configure returns the answer to mcphost_v1_configure.
func (p *plugin) configure(settings string) (string, error) {
	if p == nil {
		return "", errUnregistered
	}
	if err := decodeSettings(settings, p.settings); err != nil {
		return "", err
	}
	if len(p.points) == 0 {
		return "", nil
	}
	wish, err := json.Marshal(map[string][]Point{"on": p.points})
	return string(wish), err
}

// answer returns the status and the output of mcphost_v1_filter.
func (p *plugin) answer(meta, raw string) (status int32, output string) {
	m := Message{Raw: raw}
	// In wasm, encoding/json would take longer over this than most filters do.
	for path, value := range values(meta) {
		if field := m.field(path.key()); field != nil && meta[value.start] == '"' {
			*field = unescape(meta[value.start+1 : value.end-1])
		}
	}
	verdict := p.filter(m)
	return verdict.status(), verdict.Output
}

// field returns where a member of meta goes, or nil for one that is newer than
// this package.
func (m *Message) field(name string) *string {
	switch name {
	case "point":
		return (*string)(&m.Point)
	case "from":
		return &m.From
	case "kind":
		return &m.Kind
	case "method":
		return &m.Method
	case "server":
		return &m.Server
	case "tool":
		return &m.Tool
	}
	return nil
}
