// An mcphost plugin that hides a word in the results of tools, and tells policies how often it did.
//
//	go test
//	GOOS=wasip1 GOARCH=wasm go build -buildmode=c-shared -o plugin.wasm
//	mcphost --plugin 'plugin.wasm={"word": "Bluebird"}' -- COMMAND
package main

import (
	_ "embed"
	"strings"

	"github.com/mcphost/mcphost/plugins/guest"
)

//go:embed manifest.json
var manifest string

// mcphost checks the settings against manifest.json, and reads them over the defaults in init.
type settings struct {
	Word string `json:"word"`
}

// There may be several instances at once, so keep what must outlast a message with guest.SetState.
func filter(s settings, m guest.Message) guest.Verdict {
	// Unlike a word of your own, a marker cannot be written back over the real text.
	marker := guest.Marker("hidden", s.Word)
	count := 0
	verdict := m.Rewrite(func(text string) string {
		count += strings.Count(text, s.Word)
		return strings.ReplaceAll(text, s.Word, marker)
	})
	guest.Facts(map[string]int{"hidden": count})
	return verdict
}

func init() {
	guest.Describe(manifest)
	guest.Register(filter, settings{Word: "Bluebird"})
}

// main does not run in a plugin.
func main() {}
