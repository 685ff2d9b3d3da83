package main

import (
	"testing"

	"github.com/mcphost/mcphost/plugins/guest"
)

func result(text string) string {
	return `{"jsonrpc":"2.0","id":1,"result":{"content":[{"type":"text","text":"` + text + `"}]}}`
}

func TestFilter(t *testing.T) {
	for text, want := range map[string]guest.Verdict{
		"Bluebird ships in May": guest.Replace(result(guest.Marker("hidden", "Bluebird") + " ships in May")),
		"Nothing to see":        guest.Pass(),
	} {
		got := filter(settings{Word: "Bluebird"}, guest.Message{Point: guest.OnResult, Raw: result(text)})
		if got != want {
			t.Errorf("%s: got %v, want %v", text, got, want)
		}
	}
}
