package plugins_test

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mcphost/mcphost/plugins"
)

const prose = `On 2026-12-25, version 1.4.2 of the \"relay\" shipped to 310 users.\n`

func TestBudget(t *testing.T) {
	t.Parallel()
	m := buildGo(t, "budget")
	p := m.start(t, `{"calls": {"run": {"depth": 3}}, "results": {"*": {"bytes": 100}}}`, "call", "result")
	wantVerdict(t, p, onCall, call(`{"a":1}`), plugins.Pass, "")
	wantVerdict(t, p, onCall, call(`{"a":[]}`), plugins.Deny, "the call has 4 levels, over this tool's budget of 3")
	wantVerdict(t, p, onResult, result(fill("a", 50)), plugins.Deny, "the result has 123 bytes, over this tool's budget of 100")
	m.wantRefused(t, `{"results": {"*": {"byte": 1}}}`, `unknown key "byte" in results.*; the known keys are: bytes, depth, nodes`)
}

func TestApprove(t *testing.T) {
	t.Parallel()
	m := buildGo(t, "approve")
	p := m.start(t, `{"ask": [{"matches": "^sudo"}], "deny": [{"matches": "rm -rf", "reason": "never"}]}`, "call")
	wantVerdict(t, p, onCall, call(`{"command":"ls"}`), plugins.Pass, "")
	wantVerdict(t, p, onCall, call(`{"command":"sudo ls"}`), plugins.Ask, "an argument matches ^sudo")
	wantVerdict(t, p, onCall, call(`{"command":"sudo rm -rf"}`), plugins.Deny, "never")
	m.wantRefused(t, `{"ask": [{"matches": "("}]}`, "missing closing )")
}

func TestRedact(t *testing.T) {
	t.Parallel()
	m := buildGo(t, "redact")
	p := m.start(t, `{}`, "result")
	wantVerdict(t, p, onResult, result(prose), plugins.Pass, "")
	wantVerdict(t, p, onResult, result("Call +44 20 7946 0958"), plugins.Replace, result("Call <phone>"))
	// Together these allocate more than the plugin may hold, so its collector must run.
	long := fill("nothing to hide ", 1<<20) + `\n`
	for range 24 {
		wantVerdict(t, p, onResult, result(long+"ada@example.com"), plugins.Replace, result(long+"<email>"))
	}
	m.wantRefused(t, `{"kinds": ["mail"]}`, `kinds[*] must be one of ["email","phone","card","iban"]`)
}

func TestPseudonymsOutliveTheInstance(t *testing.T) {
	t.Parallel()
	m := buildGo(t, "pseudonym")
	synctest.Test(t, func(t *testing.T) {
		p := m.start(t, `{}`, "call", "result", "message")
		pseudonyms := map[string]string{}
		meet := func(address string) {
			t.Helper()
			got, err := p.Filter(t.Context(), onResult, []byte(result(address)))
			if pseudonyms[address] = pseudonym.FindString(string(got.Output)); err != nil || pseudonyms[address] == "" {
				t.Fatalf("%s became %s, with error %v", address, got.Output, err)
			}
			for address, pseudonym := range pseudonyms {
				wantVerdict(t, p, onCall, call(`{"to":"`+pseudonym+`"}`), plugins.Replace, call(`{"to":"`+address+`"}`))
			}
		}
		meet("ada@example.com")

		// An instance that has grown by this much is discarded when it has been idle.
		wantVerdict(t, p, onResult, result(fill("a", 40<<20)), plugins.Pass, "")
		time.Sleep(33 * time.Second)
		meet("bob@example.com")

		if _, err := p.Filter(t.Context(), onResult, []byte(result("eve@example.com "+fill("a", 70<<20)))); !errors.Is(err, plugins.ErrMemory) {
			t.Fatalf("got %v, want the plugin to run out of memory", err)
		}
		meet("cy@example.com")
	})
}

var pseudonym = regexp.MustCompile(`[\w%.]+@pseudonym\.invalid`)

func TestRegisteringInMainFailsTheLoad(t *testing.T) {
	t.Parallel()
	buildGo(t, "testdata/unregistered").wantRefused(t, `{}`, "call guest.Register from func init, since main does not run")
}

func BenchmarkGo(b *testing.B) {
	small, large := result(fill(prose, 140)), result(fill(prose, 1<<20))
	budget := buildGo(b, "budget").start(b, `{"results": {"*": {"depth": 10}}}`, "call", "result")
	benchmark(b, "budget/200B", budget, onResult, small)
	benchmark(b, "budget/1MiB", budget, onResult, large)

	m := buildGo(b, "approve")
	approve := m.start(b, `{"ask": [{"matches": "\\bsudo\\b"}]}`, "call")
	benchmark(b, "approve/200B", approve, onCall, call(`{"command":"`+fill(prose, 140)+`"}`))
	benchmark(b, "approve/1MiB", approve, onCall, call(`{"command":"`+fill(prose, 1<<20)+`"}`))
	several := m.start(b, `{"ask": [{"matches": "(?i)(drop|delete)\\s+\\w+|[0-9a-f]{40}"}]}`, "call")
	benchmark(b, "approve/1MiB-no-literal", several, onCall, call(`{"command":"`+fill(prose, 1<<20)+`"}`))

	pseudonym := buildGo(b, "pseudonym").start(b, `{}`, "call", "result", "message")
	benchmark(b, "pseudonym/200B", pseudonym, onResult, small)
	benchmark(b, "pseudonym/1MiB-a-hit-per-KiB", pseudonym, onResult, result(fill(strings.Repeat(prose, 15)+"ada@example.com ", 1<<20)))
	var distinct strings.Builder
	for i := 0; distinct.Len() < 1<<20; i++ {
		fmt.Fprintf(&distinct, "user%d@example.com ", i)
	}
	benchmark(b, "pseudonym/1MiB-all-hits", pseudonym, onResult, result(distinct.String()))

	redact := buildGo(b, "redact").start(b, `{}`, "result")
	benchmark(b, "redact/200B", redact, onResult, small)
	benchmark(b, "redact/1MiB", redact, onResult, large)
	benchmark(b, "redact/1MiB-a-hit-per-KiB", redact, onResult, result(fill(strings.Repeat(prose, 15)+"ada@example.com ", 1<<20)))
	benchmark(b, "redact/1MiB-all-hits", redact, onResult, result(fill("ada@example.com ", 1<<20)))
	benchmark(b, "redact/1MiB-of-rows", redact, onResult, `{"jsonrpc":"2.0","id":1,"result":{"structuredContent":[`+
		fill(`{"id":1042,"name":"Ada Lovelace","joined":"2026-12-25","mail":"ada@example.com"},`, 1<<20)+`{}]}}`)
}
