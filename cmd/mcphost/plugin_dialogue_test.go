package main

import (
	"strings"
	"testing"

	"github.com/mcphost/mcphost/internal/wire"
)

func TestDialoguePlacesEachLine(t *testing.T) {
	d := newDialogue("s")
	for _, c := range []struct{ line, want string }{
		{`{"id":1,"method":"tools/call","params":{"name":"a"}}`, "call client tools/call a"},
		{`{"id":1,"method":"roots/list"}`, "message server roots/list"},
		{`{"id":1,"result":{}}`, "message client roots/list"}, // the latest request with that id
		{`server: {"id":1,"method":"ping"}`, "message server ping"},
		{`server: {"id":1,"result":{"content":[]}}`, "result server tools/call a"},
		{`{"id":1,"result":{}}`, "message client ping"},
		{`{"method":"notifications/progress"}`, "message server notifications/progress"},
		{`client:{"method":"notifications/progress"}`, "message client notifications/progress"},
		{`{"method":"notifications/initialized"}`, "message client notifications/initialized"},

		{`{"id":2,"method":"tools/call","params":{"name":"slow"}}`, "call client tools/call slow"},
		{`{"id":2,"result":{"task":{"taskId":"T"}}}`, "message server tools/call slow"},
		{`{"method":"notifications/tasks","params":{"taskId":"T","result":{"content":[]}}}`, "result server notifications/tasks slow"},
		{`{"id":3,"method":"tasks/result","params":{"taskId":"T"}}`, "message client tasks/result"},
		{`{"id":3,"result":{"content":[]}}`, "result server tasks/result slow"},
	} {
		from, text := cutSender([]byte(strings.Replace(c.line, "{", `{"jsonrpc":"2.0",`, 1)))
		m := wire.Parse(text, wire.Stats{}).Messages[0]
		placed, err := d.place(from, m)
		got := strings.TrimSpace(strings.Join([]string{placed.Point(m), placed.From, placed.Method, placed.Tool}, " "))
		if err != nil || got != c.want || placed.Server != "s" {
			t.Errorf("%s: got %s, %v; want %s", c.line, got, err, c.want)
		}
	}
}
