package plugins_test

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"testing"

	"github.com/mcphost/mcphost/plugins"
	"github.com/mcphost/mcphost/plugins/internal/wasm"
	"github.com/mcphost/mcphost/plugins/internal/wasmtest"
)

func exporting(name string, export *wasm.Export) []byte {
	return guest{Exports: map[string]*wasm.Export{name: export}}.Encode()
}

func importing(module, name string) []byte {
	s := guest{}.Sections()
	wasmtest.AddImport(s, wasm.Import{Module: module, Name: name})
	return s.Encode()
}

func withSection(id wasm.SectionID, content string) []byte {
	s := guest{}.Sections()
	s[id] = []byte(content)
	return s.Encode()
}

func running(code wasm.Code) []byte { return guest{Filter: code.I32(pass)}.Encode() }

func TestLoadErrorsNameCauseAndRemedy(t *testing.T) {
	whole := guest{}.Encode()
	const billions = "\xff\xff\xff\xff\x0f"
	for name, c := range map[string]struct {
		module        []byte
		cause, remedy string
	}{
		"empty":     {nil, "empty", "build it again"},
		"text":      {[]byte("\n(module)"), "text", "wat2wasm"},
		"native":    {[]byte("\x7fELF\x02\x01\x01\x00"), "not a WebAssembly module", "GOOS=wasip1"},
		"archive":   {[]byte("!<arch>\n"), "archive", "main package"},
		"component": {[]byte("\x00asm\x0d\x00\x01\x00"), "component", "wasm32-wasip1"},
		"truncated": {whole[:len(whole)-3], "ends too early", "download it again"},

		"command":         {exporting("_start", &wasm.Export{Index: wasmtest.Start}), "_start", "-buildmode=c-shared"},
		"no filter":       {exporting("mcphost_v1_filter", nil), "does not export mcphost_v1_filter", "(i32, i32, i32, i32) -> (i32)"},
		"no alloc":        {exporting("mcphost_v1_alloc", nil), "does not export mcphost_v1_alloc", "(i32) -> (i32)"},
		"no memory":       {exporting("memory", nil), "its memory", `"memory"`},
		"wrong signature": {exporting("mcphost_v1_configure", &wasm.Export{Index: wasmtest.Helper}), "mcphost_v1_configure as (i32) -> ()", "(i32, i32) -> (i32)"},
		"wrong kind":      {exporting("_initialize", &wasm.Export{Kind: wasm.KindGlobal}), "_initialize is not a function", "define it"},
		"import exported": {exporting("mcphost_v1_filter", &wasm.Export{Index: wasmtest.FdWrite}), "not a function of its own", "define it"},

		"foreign import": {importing("env", "system"), `"env.system"`, "may import only"},
		"unknown WASI":   {importing("wasi_snapshot_preview1", "sock_open"), "sock_open", "may import only"},
		"wrong import":   {importing("mcphost_v1", "log"), "mcphost_v1.log as () -> ()", "(i32, i32) -> ()"},
		"browser":        {importing("gojs", "runtime.wasmExit"), "browser", "GOOS=wasip1"},
		"newer ABI":      {importing("mcphost_v2", "output"), "mcphost_v2", "upgrade"},
		"memory import":  {withSection(wasm.ImportSection, "\x01\x03env\x06memory\x02\x00\x01"), "env.memory", "--import-memory"},

		"threads":      {withSection(wasm.MemorySection, "\x01\x03\x01\x01"), "threads", "without that feature"},
		"tail call":    {running(wasm.Code{0x12, 0}), "tail calls", "without that feature"},
		"exceptions":   {running(wasm.Code{0x08, 0}), "exception handling", "without that feature"},
		"relaxed SIMD": {running(wasm.Code{0xfd, 0x80, 0x02}), "relaxed SIMD", "without that feature"},
		"ill typed":    {running(i32().Op(wasm.I32Add)), "not valid", "build it again"},
		"wild data":    {guest{Data: string(make([]byte, wasm.PageSize+1))}.Encode(), "cannot be instantiated", "build it again"},

		"billions of types":    {withSection(wasm.TypeSection, billions+"\x60\x00\x00"), "ends too early", "build"},
		"billions of elements": {withSection(wasm.ElementSection, "\x01\x01\x00"+billions), "ends too early", "build"},
		"billions of bytes":    {withSection(wasm.DataSection, "\x01\x01"+billions), "ends too early", "build"},
		"billions of locals":   {withSection(wasm.CodeSection, "\x06\x08\x01"+billions+"\x7f\x0b"), "locals", "smaller"},
		"huge table":           {guest{Elements: 1 << 26}.Encode(), "elements in a table", "smaller"},
	} {
		t.Run(name, func(t *testing.T) { mentions(t, loadError(t, c.module, plugins.Options{}), c.cause, c.remedy) })
	}
}

// Each of these would be valid after metering, and would name what that adds.
func TestGuestCannotReachTheMeter(t *testing.T) {
	const addedGlobal, addedLocal, addedFunction = wasmtest.Counter + 1, 4, wasmtest.Start + 1
	for name, module := range map[string][]byte{
		"global":          running(i32(1<<30).Op(wasm.GlobalSet, addedGlobal)),
		"local":           running(i32(1<<30).Op(wasm.LocalSet, addedLocal)),
		"function":        running(i32().Op(wasm.Call, addedFunction)),
		"element":         withSection(wasm.ElementSection, "\x01\x00\x41\x00\x0b\x01"+string(rune(addedFunction))),
		"exported global": exporting("fuel", &wasm.Export{Kind: wasm.KindGlobal, Index: addedGlobal}),
	} {
		t.Run(name, func(t *testing.T) { mentions(t, loadError(t, module, plugins.Options{}), "not valid") })
	}
	shadow := exporting("mcphost:stop", &wasm.Export{Kind: wasm.KindGlobal, Index: wasmtest.Counter})
	mentions(t, loadError(t, shadow, plugins.Options{}), "mcphost:stop", "rename")

	// By the specification this is one v128.const; the engine would run its
	// sixteen bytes as code, and they are an endless loop.
	hidden := i32().Op(wasm.Block).Op(wasm.Br, 0).Then(wasm.Code{0xfd, 0x8c, 0x00}).
		Op(wasm.End).Then(forever(nil)).Then(slices.Repeat(wasm.Code{0x01}, 10))
	mentions(t, loadError(t, running(hidden), plugins.Options{}), "padded opcode")
}

func TestPathMustBeAFile(t *testing.T) {
	_, err := plugins.Load(t.Context(), plugins.Options{Path: t.TempDir()})
	mentions(t, err, "folder", ".wasm")
	_, err = plugins.Load(t.Context(), plugins.Options{Path: filepath.Join(t.TempDir(), "absent.wasm")})
	if mentions(t, err, "absent.wasm", "check the path"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v, want ErrNotExist", err)
	}
}

func TestDeclaredMinimumsCount(t *testing.T) {
	for _, g := range []guest{{Pages: 1025}, {Pages: 800, Elements: 1 << 20}} {
		err := loadError(t, g.Encode(), plugins.Options{Memory: memoryLimit})
		if mentions(t, err, "64 MiB", "plugin_memory"); !errors.Is(err, plugins.ErrMemory) {
			t.Errorf("got %v, want ErrMemory", err)
		}
	}
}

func TestDigestIsOfTheFile(t *testing.T) {
	if got, want := load(t, guest{}, plugins.Options{}).SHA256(), fmt.Sprintf("%x", sha256.Sum256(guest{}.Encode())); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestEachInstanceStartsInOrderWithItsSettings(t *testing.T) {
	logs := func(at int32) wasm.Code { return i32(at, 1).Op(wasm.Call, wasmtest.Log) }
	g := guest{Data: "si", Start: logs(0), Initialize: logs(1), Configure: i32().Op(wasm.LocalGet, 0).Op(wasm.LocalGet, 1).Op(wasm.Call, wasmtest.Log).I32(0)}
	for settings, want := range map[string]string{"": "{}\n", `{"a": 1}`: "{\"a\": 1}\n"} {
		var log recorder
		buffer := []byte(settings)
		p := load(t, g, plugins.Options{Settings: buffer, Log: &log})
		clear(buffer)
		p.Reset()
		expect(t, p, "{}", plugins.Pass, "")
		if got := log.take(); !slices.Equal(got, []string{"s\n", "i\n", want, "s\n", "i\n", want}) {
			t.Errorf("with settings %q the guest logged %q", settings, got)
		}
	}
}

func configuring(output string, status int32) guest {
	return guest{Data: output, Configure: outputs(len(output)).I32(status)}
}

func TestPoints(t *testing.T) {
	all := []string{"call", "result", "message"}
	for output, want := range map[string][]string{"": all, "{}": all, `{"on":["result","call","call"]}`: {"call", "result"}} {
		if got := load(t, configuring(output, 0), plugins.Options{MaxOutput: 1}).Points(); !slices.Equal(got, want) {
			t.Errorf("%q gave %v, want %v", output, got, want)
		}
	}
	if got := load(t, guest{}, plugins.Options{Settings: []byte("{ }")}).Points(); !slices.Equal(got, all) {
		t.Errorf("a guest without configure gave %v", got)
	}
}

func TestBadConfiguration(t *testing.T) {
	for want, g := range map[string]guest{
		"no points":                    configuring(`{"on":[]}`, 0),
		`unknown point "calls"`:        configuring(`{"on":["calls"]}`, 0),
		"not understood":               configuring(`{"on":"call"}`, 0),
		"settings: depth  [1mis wrong": configuring("depth\n\x1b[1mis wrong", 1),
		"status 7":                     configuring("", 7),
		"takes no settings":            {},
	} {
		mentions(t, loadError(t, g.Encode(), plugins.Options{Settings: []byte(`{"a":1}`)}), want)
	}
	mentions(t, loadError(t, configuring("", 0).Encode(), plugins.Options{Settings: []byte("{a}")}), "not JSON")
	mentions(t, loadError(t, guest{}.Encode(), plugins.Options{Memory: -1}), "negative")
}
