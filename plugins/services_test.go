package plugins_test

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/mcphost/mcphost/plugins"
	"github.com/mcphost/mcphost/plugins/internal/wasm"
	"github.com/mcphost/mcphost/plugins/internal/wasmtest"
)

// theMessage pushes the address and the length of a filter's message.
var theMessage = wasm.Code{}.Op(wasm.LocalGet, 2).Op(wasm.LocalGet, 3)

const buffer, bufferSize = 1024, 4096

// denyingWith gives as its reason what an import has put in the buffer.
func denyingWith(operands wasm.Code, function uint32, room int32) wasm.Code {
	return i32(buffer).Then(operands).Then(i32(buffer, room)).Op(wasm.Call, function).Op(wasm.Call, wasmtest.Output).I32(deny)
}

func TestFactsAreOneObjectAboutOneMessage(t *testing.T) {
	p := load(t, guest{Pages: 20, Filter: onBang(i32(pass).Op(wasm.Return))}, plugins.Options{})
	if verdict, err := p.Filter(t.Context(), call, []byte("!")); err != nil || verdict.Facts != nil {
		t.Errorf("a plugin that states nothing gave %q and %v", verdict.Facts, err)
	}
	p = load(t, guest{Pages: 20, Filter: i32().Then(theMessage).Op(wasm.Call, wasmtest.Facts).I32(pass)}, plugins.Options{})
	for facts, want := range map[string]string{
		`{"risk": 9007199254740993}`: "", `[1]`: "one JSON object", `{"a":1,"a":2}`: "each key once", `{"a":1}{}`: "one JSON object",
		`{"a":1},"other":{"a":1}`: "one JSON object", "{\"a\":\"\xff\"}": "UTF-8", ``: "one JSON object",
		`{"a":"` + strings.Repeat("x", 1<<20) + `"}`:                        "the most is 1048576",
		`{"a":` + strings.Repeat("[", 100) + strings.Repeat("]", 100) + `}`: "100 deep",
	} {
		verdict, err := p.Filter(t.Context(), call, []byte(facts))
		if want != "" {
			mentions(t, err, want)
		} else if err != nil || string(verdict.Facts) != facts {
			t.Errorf("got %q and %v", verdict.Facts, err)
		}
	}
}

func TestMarkers(t *testing.T) {
	p := load(t, guest{Data: "cut", Filter: denyingWith(i32(0, 3).Then(theMessage), wasmtest.Marker, bufferSize)}, plugins.Options{})
	marker := func(s plugins.Services, value string) string {
		verdict, err := p.FilterWith(t.Context(), s, call, []byte(value))
		if err != nil {
			t.Fatal(err)
		}
		return string(verdict.Output)
	}
	var none plugins.Services
	if a := marker(none, "a"); !regexp.MustCompile(`^\[REDACTED:plugin\.cut:[0-9a-f]{16}\]$`).MatchString(a) || a != marker(none, "a") || a == marker(none, "b") {
		t.Errorf("got %s, then %s, and %s for another value", a, marker(none, "a"), marker(none, "b"))
	}
	own := plugins.Services{Marker: func(label, digest string) string { return fmt.Sprintf("%s %x", label, digest) }}
	if got, want := marker(own, "a"), fmt.Sprintf("cut %x", sha256.Sum256([]byte("a"))); got != want {
		t.Errorf("got %s, want %s", got, want)
	}

	p = load(t, guest{Filter: denyingWith(i32().Then(theMessage).Then(i32(0, 0)), wasmtest.Marker, bufferSize)}, plugins.Options{})
	for _, label := range []string{"", "a]b", "Email", "a:b", "é", strings.Repeat("a", 33)} {
		_, err := p.Filter(t.Context(), call, []byte(label))
		mentions(t, err, "the label of a marker")
	}
}

func TestAnImportWritesOnlyWhatFits(t *testing.T) {
	p := load(t, guest{Filter: denyingWith(nil, wasmtest.Arguments, 7)}, plugins.Options{})
	for arguments, want := range map[string]string{`{"a":1}`: `{"a":1}`, `{"a":12}`: strings.Repeat("\x00", 8), ``: ``} {
		p.Reset()
		verdict, err := p.FilterWith(t.Context(), plugins.Services{Arguments: []byte(arguments)}, call, []byte("{}"))
		if err != nil || string(verdict.Output) != want {
			t.Errorf("%s: got %q and %v, want %q", arguments, verdict.Output, err, want)
		}
	}
	_, err := load(t, guest{Filter: denyingWith(nil, wasmtest.Arguments, -1)}, plugins.Options{}).Filter(t.Context(), call, nil)
	mentions(t, err, "mcphost_v1.arguments", "outside the plugin's memory")
	early := guest{Initialize: i32(0, 1, 0, 1).Op(wasm.Call, wasmtest.StateSet)}
	mentions(t, loadError(t, early.Encode(), plugins.Options{}), "state_set outside mcphost_v1_filter")
}

// counting makes the value of one key a byte longer, and answers with it. For a message
// that starts with "!", it traps after the write.
func counting() guest {
	get := func() wasm.Code { return i32(0, 1, buffer, bufferSize).Op(wasm.Call, wasmtest.StateGet) }
	return guest{Filter: i32(0, 1, buffer).Then(get()).I32(1).Op(wasm.I32Add).Op(wasm.Call, wasmtest.StateSet).
		Then(onBang(i32().Op(wasm.Unreachable))).Op(wasm.Drop).
		I32(buffer).Then(get()).Op(wasm.Call, wasmtest.Output).I32(replace)}
}

func TestStateOutlivesInstancesAndIgnoresAFailedCall(t *testing.T) {
	p := load(t, counting(), plugins.Options{})
	counts := []int{callsSeen(t, p)}
	p.Reset()
	counts = append(counts, callsSeen(t, p))
	_, err := p.Filter(t.Context(), call, []byte("!"))
	mentions(t, err, "crashed")
	clone, err := p.Clone(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	defer clone.Close()
	if counts = append(counts, callsSeen(t, p), callsSeen(t, clone)); fmt.Sprint(counts) != "[1 2 3 1]" {
		t.Errorf("counted %v, want [1 2 3 1]", counts)
	}
}

func TestPluginsThatShareAStateLoseNoWrite(t *testing.T) {
	const each = 500
	first := load(t, counting(), plugins.Options{})
	second, err := first.Clone(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	defer second.Close()
	shared := plugins.Services{State: new(plugins.State)}
	var calls sync.WaitGroup
	for _, p := range []*plugins.Plugin{first, second} {
		calls.Go(func() {
			for range each {
				if _, err := p.FilterWith(t.Context(), shared, call, []byte("{}")); err != nil {
					t.Error(err)
				}
			}
		})
	}
	calls.Wait()
	if verdict, err := first.FilterWith(t.Context(), shared, call, []byte("{}")); err != nil || len(verdict.Output) != 2*each+1 {
		t.Errorf("counted %d of %d calls, with error %v", len(verdict.Output), 2*each+1, err)
	}
}

func TestStateIsBounded(t *testing.T) {
	const memory, value = 1 << 20, 32<<10 - 64 - 1 // four entries fill an eighth
	// The key is the message's second byte, and "!" removes it.
	key := func() wasm.Code { return i32(1).Op(wasm.LocalGet, 2).Op(wasm.I32Add).I32(1) }
	p := load(t, guest{Filter: onBang(key().Then(i32(0, 0)).Op(wasm.Call, wasmtest.StateSet).I32(pass).Op(wasm.Return)).Op(wasm.Drop).
		Then(key()).Then(i32(0, value)).Op(wasm.Call, wasmtest.StateSet).I32(pass)}, plugins.Options{Memory: memory})
	for _, message := range []string{"+a", "+b", "+c", "+d", "+a"} {
		expect(t, p, message, plugins.Pass, "")
	}
	_, err := p.Filter(t.Context(), call, []byte("+e"))
	if mentions(t, err, "131072 bytes", "plugin_memory"); !errors.Is(err, plugins.ErrStateFull) {
		t.Errorf("got %v, want ErrStateFull", err)
	}
	expect(t, p, "!a", plugins.Pass, "")
	expect(t, p, "+e", plugins.Pass, "")
}
