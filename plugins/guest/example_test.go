package guest_test

import (
	"fmt"
	"strings"

	"github.com/mcphost/mcphost/plugins/guest"
)

type settings struct {
	Word string `json:"word"`
}

// hide is a whole plugin.
func hide(s settings, m guest.Message) guest.Verdict {
	return m.Rewrite(func(text string) string { return strings.ReplaceAll(text, s.Word, "[hidden]") })
}

func init() { guest.Register(hide, settings{Word: "Bluebird"}, guest.OnResult) }

func Example() {
	// A test calls the function as mcphost would.
	verdict := hide(settings{Word: "Bluebird"}, guest.Message{
		Raw: `{"jsonrpc":"2.0","id":9007199254740993,"result":{"content":[{"type":"text","text":"Bluebird ships in May"}]}}`,
	})
	fmt.Println(verdict.Action)
	fmt.Println(verdict.Output)
	// Output:
	// replace
	// {"jsonrpc":"2.0","id":9007199254740993,"result":{"content":[{"type":"text","text":"[hidden] ships in May"}]}}
}

func ExampleMessage_Decode() {
	m := guest.Message{Raw: `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"pay","arguments":{"cents":125000}}}`}
	var cents int64
	err := m.Decode("/params/arguments/cents", &cents)
	fmt.Println(cents, err)
	// Output: 125000 <nil>
}
