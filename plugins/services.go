package plugins

import (
	"bytes"
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/mcphost/mcphost/plugins/internal/sandbox"
	"github.com/mcphost/mcphost/plugins/internal/wasm"
)

// This file has the imports that work only while a message is being filtered.

const (
	maxFactsBytes = 1 << 20
	maxFactsDepth = 100
	maxLabelBytes = 32
)

// Services are what a plugin can reach beside the message. All are optional.
type Services struct {
	// Arguments are those of the call that a result answers, as a JSON object.
	Arguments []byte
	// State is the plugin's. By default it has one of its own, which lasts until Close.
	State *State
	// Marker returns the text that is to stand for a value, of which it is given the
	// SHA-256. By default, markers are made with a key that lasts as long as the process.
	Marker func(label, digest string) string
}

// A visit is what the imports of one call of the filter work with.
type visit struct {
	Services
	facts []byte
	state *State // what State.begin has returned, once the guest has used its state
}

func (g *guest) services() map[string]sandbox.HostFunction {
	return map[string]sandbox.HostFunction{
		factsImport: g.service(factsImport, 1, false, func(_ context.Context, in [][]byte) (string, error) {
			if len(in[0]) > maxFactsBytes {
				return "", fmt.Errorf("its facts have %d bytes, and the most is %d; fix it or tell its author", len(in[0]), maxFactsBytes)
			}
			g.visit.facts = append(g.visit.facts[:0], in[0]...)
			return "", checkFacts(g.visit.facts)
		}),
		"marker": g.service("marker", 2, true, func(ctx context.Context, in [][]byte) (string, error) {
			return g.visit.marker(ctx, in[0], in[1])
		}),
		"state_get": g.service("state_get", 1, true, func(ctx context.Context, in [][]byte) (string, error) {
			if err := g.beginState(ctx); err != nil {
				return "", err
			}
			return g.visit.state.values[string(in[0])], nil
		}),
		"state_set": g.service("state_set", 2, false, func(ctx context.Context, in [][]byte) (string, error) {
			if err := g.beginState(ctx); err != nil {
				return "", err
			}
			return "", g.visit.state.set(in[0], in[1], cmp.Or(g.options.Memory, 4<<30)/stateShare)
		}),
		"arguments": g.service("arguments", 0, true, func(context.Context, [][]byte) (string, error) {
			return string(g.visit.Arguments), nil
		}),
	}
}

// beginState waits for the state at its first use, so that a call which has none waits for no other.
func (g *guest) beginState(ctx context.Context) (err error) {
	if g.visit.state == nil {
		defer g.stopClock()()
		g.visit.state, err = g.visit.State.begin(ctx)
	}
	return err
}

// service returns an import that takes some texts, each as an address and a length. If
// it gives a text, a buffer follows them, and it returns the text's length.
func (g *guest) service(name string, texts int, gives bool, serve func(context.Context, [][]byte) (string, error)) sandbox.HostFunction {
	spans := texts
	if gives {
		spans++
	}
	signature := wasm.Signature{Params: strings.Repeat(wasm.Takes(wasm.I32).Params, 2*spans)}
	if gives {
		signature = signature.Returns(wasm.I32)
	}
	call := func(ctx context.Context, memory sandbox.Memory, args []uint64) (uint32, error) {
		if g.visit == nil {
			return 0, fmt.Errorf("it called %s.%s outside %s; fix it or tell its author", hostModule, name, filterExport)
		}
		in := make([][]byte, spans)
		for i := range in {
			var ok bool
			if in[i], ok = memory.Slice(uint32(args[2*i]), uint64(uint32(args[2*i+1]))); !ok {
				return 0, wildPointer(hostModule + "." + name + " was given")
			}
		}
		text, err := serve(ctx, in)
		if gives && len(text) <= len(in[texts]) {
			copy(in[texts], text)
		}
		return uint32(len(text)), err
	}
	return sandbox.HostFunction{Signature: signature, Call: call}
}

func checkFacts(facts []byte) error {
	if value := jsontext.Value(facts); value.Kind() != '{' || !value.IsValid() {
		return errors.New("its facts are not one JSON object in UTF-8, with each key once; fix it or tell its author")
	}
	decoder := jsontext.NewDecoder(bytes.NewBuffer(facts))
	for _, err := decoder.ReadToken(); err == nil; _, err = decoder.ReadToken() {
		if decoder.StackDepth() > maxFactsDepth {
			return fmt.Errorf("its facts are nested more than %d deep; fix it or tell its author", maxFactsDepth)
		}
	}
	return nil
}

func (v *visit) marker(ctx context.Context, label, value []byte) (string, error) {
	if len(label) == 0 || len(label) > maxLabelBytes || len(bytes.Trim(label, "abcdefghijklmnopqrstuvwxyz0123456789-_")) > 0 {
		return "", fmt.Errorf("the label of a marker must be 1 to %d lower-case letters, digits, - and _; fix it or tell its author", maxLabelBytes)
	}
	digest := sha256.New()
	if err := sandbox.InChunks(ctx, value, func(chunk []byte) { digest.Write(chunk) }); err != nil {
		return "", err
	}
	if v.Marker == nil {
		return passingMarker(string(label), digest.Sum(nil)), nil
	}
	return v.Marker(string(label), string(digest.Sum(nil))), nil
}

var passingKey = sync.OnceValue(rand.Text)

// passingMarker has the form of mcphost's markers, but no write-back check knows it.
func passingMarker(label string, digest []byte) string {
	mac := hmac.New(sha256.New, []byte(passingKey()))
	mac.Write(digest)
	return fmt.Sprintf("[REDACTED:plugin.%s:%x]", label, mac.Sum(nil)[:8])
}
