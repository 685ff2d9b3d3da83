package engine

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mcphost/mcphost/internal/mcptest"
	"github.com/mcphost/mcphost/internal/state/audit"
)

// shadowTest runs test with a candidate beside the enforced modules, and returns the differences
// as lines, and the traffic that they are out of.
func shadowTest(t *testing.T, flags Flags, candidate string, test func(*rig), enforced ...string) (differences []string, traffic audit.Traffic) {
	t.Helper()
	flags.Audit, flags.Shadow = filepath.Join(t.TempDir(), "audit.jsonl"), []string{writeTemp(t, "next.rego", candidate)}
	relayTest(t, flags, test, enforced...)
	for _, e := range auditEntries(t, flags.Audit, audit.EventShadow) {
		s := e.Shadow
		traffic.Messages, traffic.Calls, traffic.Dropped = traffic.Messages+s.Messages, traffic.Calls+s.Calls, traffic.Dropped+s.Dropped
		if e.Verdict == audit.VerdictChanged {
			words := slices.Concat([]string{e.Method, e.Tool, string(s.Enforced.Action), "->", string(s.Candidate.Action)},
				s.Candidate.Reasons, s.Candidate.Hidden, s.Candidate.Labels, s.Candidate.Redactions)
			differences = append(differences, strings.Join(strings.Fields(strings.Join(words, " ")), " "))
		}
	}
	return differences, traffic
}

func wantDifferences(t *testing.T, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("the differences are\n%q, want\n%q", got, want)
	}
}

// roundTrip checks that a call and its result pass unchanged.
func (g *rig) roundTrip(id int, tool, arguments string) {
	g.t.Helper()
	g.toServer(callTool(fmt.Sprint(id), tool, arguments))
	g.toClient(reply(fmt.Sprint(id), textResult("done")))
}

func TestShadowTakesThePlaceOfTheEnforcedPolicies(t *testing.T) {
	secret := mcptest.Token(1)
	got, traffic := shadowTest(t, Flags{}, `package mcphost.call
		deny contains sprintf("no %s", [input.arguments.text]) if input.tool.name == "b"`, func(g *rig) {
		g.list(tool("a"), tool("b"), tool("c"))
		g.client.send(callTool("1", "a", `{}`))
		g.client.expectRefusal("1", "result denied not_run")
		g.roundTrip(2, "b", `{"text":"`+secret+`"}`)
		g.roundTrip(3, "c", `{}`)
	}, `package mcphost.call
		deny contains "no a" if input.tool.name == "a"`)
	for i := range got {
		got[i] = mcptest.ShortMarkers(got[i])
	}
	wantDifferences(t, got, "tools/call a deny -> allow", "tools/call b allow -> deny no <github-pat>")
	// The list and its answer, three calls, and the one result that both would have seen.
	if want := (audit.Traffic{Messages: 6, Calls: 3}); traffic != want {
		t.Errorf("out of %+v, want %+v", traffic, want)
	}
}

func TestShadowHasItsOwnLabelsAndCounts(t *testing.T) {
	const taints = `package mcphost.call
		label contains %q if input.tool.name == "a"
		deny contains "tainted" if { "theirs" in input.session.labels; input.tool.name == "b" }
		deny contains "leaked" if %q in input.session.labels
		deny contains "quota" if { input.tool.name == "c"; input.session.calls.s.c >= %d }`
	for _, session := range []string{"", "shared"} {
		got, _ := shadowTest(t, Flags{Session: session}, fmt.Sprintf(taints, "theirs", "ours", 1), func(g *rig) {
			g.list(tool("a"), tool("b"), tool("c"))
			for i, name := range []string{"b", "a", "b", "c", "c"} {
				g.roundTrip(i, name, `{}`)
				time.Sleep(time.Second) // the candidate catches up
			}
		}, fmt.Sprintf(taints, "ours", "theirs", 9))
		wantDifferences(t, got, "tools/call a allow -> allow theirs", "tools/call b allow -> deny tainted", "tools/call c allow -> deny quota")
	}
}

func TestShadowJudgesListsAndResults(t *testing.T) {
	calls := func(g *rig) {
		g.list(tool("a"), tool("b"))
		g.roundTrip(1, "a", `{}`)
	}
	got, _ := shadowTest(t, Flags{}, "package mcphost.tool\ndeny contains \"x\" if input.tool.name == \"b\"", calls)
	wantDifferences(t, got, "tools/list allow -> allow b")
	got, _ = shadowTest(t, Flags{}, "package mcphost.result\nredact contains {\"key\": \"text\"}", calls)
	wantDifferences(t, got, "tools/call a allow -> allow key text")
	got, _ = shadowTest(t, Flags{}, "package mcphost.call\nask contains \"sure?\" if input.tool.name == \"a\"", calls)
	wantDifferences(t, got, "tools/call a allow -> ask sure?")
}

func TestShadowOfTheSamePolicyChangesNothing(t *testing.T) {
	const quota = `package mcphost.call
		label contains "seen" if input.tool.name == "a"
		redact contains {"key": "absent"}
		deny contains "quota" if input.session.calls.s.a >= 2`
	for _, dryRun := range []bool{false, true} {
		got, traffic := shadowTest(t, Flags{DryRun: dryRun}, quota, func(g *rig) {
			g.list(tool("a"))
			for i := range 4 {
				g.client.send(callTool(fmt.Sprint(i), "a", `{}`))
				if i < 2 || dryRun {
					g.server.next()
					g.server.send(reply(fmt.Sprint(i), textResult("done")))
				}
				g.client.next()
			}
		}, quota)
		wantDifferences(t, got)
		if traffic.Calls != 4 {
			t.Errorf("judged %+v", traffic)
		}
	}
}

func TestShadowAsksTheServerForNothing(t *testing.T) {
	got, _ := shadowTest(t, Flags{}, "package mcphost.call\ndeny contains \"no\" if input.tool.name == \"a\"", func(g *rig) { g.roundTrip(1, "a", `{}`) })
	wantDifferences(t, got, "tools/call a allow -> deny no")
}

func TestBrokenShadowStopsNothing(t *testing.T) {
	got, traffic := shadowTest(t, Flags{}, "package mcphost.call\ndeny contains", func(g *rig) {
		g.roundTrip(1, "a", `{}`)
		g.expectLog("the shadow policies judge nothing until they load")
	})
	if got != nil || traffic != (audit.Traffic{Dropped: 2}) {
		t.Errorf("got %q out of %+v", got, traffic)
	}
	got, _ = shadowTest(t, Flags{}, `package mcphost.call
		x := 1 if input.arguments.n
		x := 2 if input.arguments.n
		deny contains "no" if x == 3`, func(g *rig) { g.roundTrip(1, "a", `{"n":1}`) })
	if len(got) != 1 || !strings.HasPrefix(got[0], "tools/call a allow -> error") {
		t.Errorf("got %q", got)
	}
}

func TestShadowOverflowIsCounted(t *testing.T) {
	const sent = 4096 + 50
	_, traffic := shadowTest(t, Flags{}, "package mcphost.call\ndeny contains \"no\" if input.tool.name == \"a\"", func(g *rig) {
		for range sent { // no time passes, so the candidate gets no turn
			g.client.send(notify("notifications/roots/list_changed", `{}`))
		}
		synctest.Wait()
		if len(g.server.lines) != sent {
			t.Errorf("%d arrived", len(g.server.lines))
		}
	})
	if want := (audit.Traffic{Messages: 4096, Dropped: 50}); traffic != want {
		t.Errorf("counted %+v, want %+v", traffic, want)
	}
}

func TestShadowStandsInForThePoliciesBesideIt(t *testing.T) {
	denies := func(name string) string {
		return writeTemp(t, name+".rego", fmt.Sprintf("package mcphost.call\ndeny contains %q if input.tool.name == %[1]q", name))
	}
	log := filepath.Join(t.TempDir(), "audit.jsonl")
	next := writeTemp(t, "next.rego", "package mcphost.call\ndeny contains \"x\" if input.tool.name == data.settings.only_next")
	file := fmt.Sprintf(`{"mcphost": {"policies": [%q], "shadow": [%q], "audit": %q},
		"mcpServers": {"s": {"command": "fake", "mcphost": {"policies": [%q], "settings": {"only_next": "c"}}}}}`, denies("a"), next, log, denies("b"))
	runRig(t, loadPlan(t, Flags{File: writeTemp(t, "config.jsonc", file)}), Options{}, func(g *rig) {
		g.list(tool("a"), tool("b"), tool("c"))
		for _, name := range []string{"a", "b"} {
			g.client.send(callTool("1", name, `{}`))
			g.client.expectRefusal("1", "result denied not_run")
		}
		g.roundTrip(2, "c", `{}`)
	})
	var got []string
	for _, e := range auditEntries(t, log, audit.EventShadow) {
		if e.Verdict == audit.VerdictChanged {
			got = append(got, e.Tool+" "+strings.TrimPrefix(e.Sources[0], filepath.Dir(e.Sources[0])+string(os.PathSeparator)))
		}
	}
	wantDifferences(t, got, "a a.rego", "c next.rego")
}
