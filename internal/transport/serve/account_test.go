package serve

import (
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mcphost/mcphost/internal/config"
)

func TestACallerHoldsNoMoreThanTheirBudget(t *testing.T) {
	const third = 100 << 10 // of the budget, nearly
	c := config.Serve{Keys: filepath.Join(t.TempDir(), "keys.json")}
	alice, err := AddKey(c, Key{ID: "alice"}, quiet)
	must(t, err)
	bob, err := AddKey(c, Key{ID: "bob"}, quiet)
	must(t, err)
	r := newRig(t, c)
	id := r.ask("initialize", alice).want(t, 200).header.Get(sessionHeader)
	who, err := r.keys.verify(alice)
	must(t, err)
	session := r.sessions.find(id, who)
	session.leave()
	session.account.held.used.Add(budgetBytes - 3*third)

	number := 1
	padded := func(method, key, uri string) reply {
		number++
		body := fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":%q,"params":{"uri":%q,"padding":%q}}`, number, method, uri, strings.Repeat("x", third))
		return r.do(http.MethodPost, endpointPath, body, "Authorization", "Bearer "+key, sessionHeader, id)
	}
	for range 4 { // an answered request holds nothing, and a repeated setting no more
		padded("tools/call", alice, "").want(t, 200)
	}
	padded("resources/subscribe", alice, "a").want(t, 200)
	padded("resources/subscribe", alice, "a").want(t, 200)
	padded("initialize", alice, "").want(t, 429, `"limit":"pending"`, `"outcome":"not_run"`)
	padded("initialize", bob, "").want(t, 200)
	padded("resources/unsubscribe", alice, "a").want(t, 200)
	padded("initialize", alice, "").want(t, 200)
}
