package scaffold

import (
	"embed"
	"fmt"
	"io/fs"
	"path"
	"strings"
	_ "unsafe" // for go:linkname

	_ "github.com/mcphost/mcphost/plugins/guest" // for goSDK
	_ "github.com/mcphost/mcphost/sdk"           // for otherSDKs
)

// starter holds the plugin in Go and the files that all languages share, and a folder for each other language.
//
//go:embed starter
var starter embed.FS

//go:linkname goSDK github.com/mcphost/mcphost/plugins/guest.source
func goSDK() embed.FS

//go:linkname otherSDKs github.com/mcphost/mcphost/sdk.source
func otherSDKs() embed.FS

// A Language is one that a project can be written in.
type Language struct {
	Name   string
	Source string   // the file to edit
	Steps  []string // the commands that test and build the project
	Module string   // what they build

	ignored string // its .gitignore
	shared  []string
}

// Languages returns all of them, with the default first.
func Languages() []Language {
	script := []string{"messages.jsonl", "expected.txt"}
	return []Language{
		{
			Name: "go", Source: "main.go", Module: "plugin.wasm", ignored: "*.wasm\n", shared: []string{"main.go", "main_test.go"},
			Steps: []string{"go test", "GOOS=wasip1 GOARCH=wasm go build -buildmode=c-shared -o plugin.wasm"},
		},
		{
			Name: "rust", Source: "src/lib.rs", Module: "target/wasm32-unknown-unknown/release/plugin.wasm", ignored: "*.wasm\n/target/\n",
			Steps: []string{"cargo test", "cargo build --release --target wasm32-unknown-unknown"},
		},
		{
			Name: "assemblyscript", Source: "assembly/index.ts", Module: "plugin.wasm", ignored: "*.wasm\n/node_modules/\n", shared: script,
			Steps: []string{"npm install", "npm test"},
		},
		{Name: "c", Source: "plugin.c", Module: "plugin.wasm", ignored: "*.wasm\n", shared: script, Steps: []string{"make test"}},
	}
}

// LanguageNamed takes a name in any case.
func LanguageNamed(name string) (Language, error) {
	for _, l := range Languages() {
		if strings.EqualFold(l.Name, name) {
			return l, nil
		}
	}
	return Language{}, fmt.Errorf("--lang takes go, rust, assemblyscript or c, not %q", name)
}

const (
	sdkModule = "github.com/mcphost/mcphost"
	goVersion = "go 1.26.0\n"
)

// The SDK keeps its import path, so code from the docs and examples works unchanged.
const goMod = "module mcphost-plugin\n\n" + goVersion + `
require ` + sdkModule + ` v0.0.0

// A copy of the SDK, so that building needs no network.
replace ` + sdkModule + ` => ./sdk
`

// project returns each file's content by its path.
func (l Language) project(name string) (files, error) {
	f := files{".gitignore": []byte(l.ignored)}
	for _, file := range append([]string{"manifest.json"}, l.shared...) {
		content, err := starter.ReadFile("starter/" + file)
		if err != nil {
			return nil, err
		}
		f[file] = []byte(strings.ReplaceAll(string(content), "starter", name))
	}
	if l.Name == "go" {
		f["go.mod"], f["sdk/go.mod"] = []byte(goMod), []byte("module "+sdkModule+"\n\n"+goVersion)
		return f, f.add("sdk/plugins/guest", goSDK(), ".")
	}
	if err := f.add(".", starter, "starter/"+l.Name); err != nil {
		return nil, err
	}
	return f, f.add("sdk", otherSDKs(), l.Name)
}

type files map[string][]byte

// add copies a folder, without the Go files that only this repository needs.
func (f files) add(to string, source fs.FS, from string) error {
	return fs.WalkDir(source, from, func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && name != "source.go" && !strings.HasSuffix(name, "_test.go") {
			f[path.Join(to, strings.TrimPrefix(name, from+"/"))], err = fs.ReadFile(source, name)
		}
		return err
	})
}
