package e2e

import (
	"net/http"
	"strings"
	"testing"
)

// The filesystem server, for one, would give a caller whichever folder they name.
func TestServeShowsServersOnlyTheOperatorsRoots(t *testing.T) {
	t.Parallel()
	const tool, roots = "test_input_required_result_list_roots", `{"roots":[{"uri":"file:///srv"}]}`
	e := startEndpoint(t, hosted(referenceServer()))
	for key, want := range map[string]string{e.key: "exposed 1 root(s): file:///srv", e.newKey("bob"): "exposed 0 root(s)"} {
		now := e.as(key, statelessEra)
		now.post(now.request("tools/call", `"name":"`+tool+`","inputResponses":{"client_roots":`+roots+`}`)).want(http.StatusOK, want)

		old := e.stranger(key, "2025-03-26")
		greeting := strings.NewReplacer("2025-11-25", "2025-03-26", `{}`, `{"roots":{}}`).Replace(initializeParams)
		old.header.Set("Mcp-Session-Id", old.post(old.request("initialize", greeting)).want(http.StatusOK).Header.Get("Mcp-Session-Id"))
		old.post(`{"jsonrpc":"2.0","method":"notifications/initialized"}`).want(http.StatusAccepted)
		for _, form := range []string{"ANSWER", "[ANSWER]"} {
			call := old.call(tool, "")
			question := call.event()
			for !strings.Contains(question, "roots/list") {
				question = call.event()
			}
			id := marshal(decode[struct{ ID any }](t, question).ID)
			old.post(strings.Replace(form, "ANSWER", `{"jsonrpc":"2.0","id":`+id+`,"result":`+roots+`}`, 1)).want(http.StatusAccepted)
			call.want(http.StatusOK, want)
		}
	}
	e.awaitLog("callers have no roots")
}
