package main

import (
	_ "embed"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/mcphost/mcphost/plugins/guest"
)

//go:embed manifest.json
var manifest string

type settings struct {
	With *string `json:"with"`
}

func (s settings) Validate() error {
	if s.With == nil {
		return errors.New("with is missing")
	}
	return nil
}

func filter(s settings, m guest.Message) guest.Verdict {
	var text string
	var found json.RawMessage
	_ = m.Decode("/params/arguments/text", &text) // it stays empty
	edit := func(text string) string { return strings.ReplaceAll(text, "yes", *s.With) }
	if m.Point == guest.OnCall && slices.Contains([]string{"meta", "arguments", "pointers", "everywhere"}, m.Tool) {
		return guest.Pass()
	}
	if m.Point == guest.OnResult && slices.Contains([]string{"ask", "get", "swap", "trap", "marker", "facts"}, m.Tool) {
		return guest.Pass()
	}
	switch m.Tool {
	case "meta":
		return guest.Deny(strings.Join([]string{string(m.Point), m.From, m.Kind, m.Method, m.Server, m.Tool}, " "))
	case "arguments":
		_ = m.Arguments(&found) // any JSON fits
		return guest.Deny(string(found))
	case "pointers":
		return m.Rewrite(edit, "/result/a~1b/1", "/result/~0", "/result/list/*/name", "/result/contents")
	case "everywhere":
		return m.Rewrite(edit, "")
	case "ask":
		return guest.Ask(text)
	case "get":
		_ = m.Decode(text, &found) // any JSON fits
		return guest.Deny("found " + string(found))
	case "swap", "trap":
		old := guest.State("k")
		guest.SetState("k", text)
		if m.Tool == "trap" {
			panic("as asked")
		}
		return guest.Deny("had " + old)
	case "marker":
		return guest.Deny(guest.Marker("test", text))
	case "facts":
		println(text)
		guest.Facts(map[string]string{"text": text})
		return guest.Pass()
	}
	return m.Rewrite(edit)
}

func init() {
	guest.Describe(manifest)
	guest.Register(filter, settings{}, guest.OnCall, guest.OnResult, guest.OnMessage)
}

func main() {}
