package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mcphost/mcphost/internal/mcptest"
)

func buildPlugin(t *testing.T, source, wasm string) string {
	t.Helper()
	compile := exec.Command("go", "build", "-buildmode=c-shared", "-o", wasm, source)
	compile.Env = append(os.Environ(), "GOOS=wasip1", "GOARCH=wasm", "CGO_ENABLED=0")
	if out, err := compile.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return wasm
}

func TestPluginsInTheRelay(t *testing.T) {
	if testing.Short() {
		t.Skip("builds a plugin with the Go toolchain")
	}
	t.Parallel()
	dir := t.TempDir()
	wasm := buildPlugin(t, "./testdata/plugin", filepath.Join(dir, "test.wasm"))
	run := func(t *testing.T, flags ...string) *process {
		c := hosted(rogueServer(), append(flags, "--name=rogue")...)
		c.args[0] = binaries.plain           // compiling wasm under the race detector takes minutes
		return start(t, sharingHome(c, dir)) // so that it is compiled once
	}
	plugin := "--plugin=" + wasm
	token := mcptest.Token(1)

	t.Run("run in order, both ways, before policies", func(t *testing.T) {
		p := run(t, plugin+`={"Sign":" 1"}`, plugin+`={"Sign":" 2"}`,
			policyFlag(t, "package mcphost.call\nallow if input.arguments.text == \"a 1 2\""))
		p.call(1, "echo", rogueArguments{Text: "a"})
		p.wantLine(textReply(1, "a 1 2 1 2"))
		p.send(`{"jsonrpc":"2.0","id":2,"method":"x/y"}`)
		p.receive()
		for _, line := range []string{
			"call client request tools/call rogue echo", "result server response tools/call rogue echo",
			"message client request x/y rogue", "message server response x/y rogue", "message server response tools/list rogue",
		} {
			p.awaitLog("mcphost: test.wasm: saw " + line)
		}
		p.finish()
	})

	t.Run("cannot undo a redact rule", func(t *testing.T) {
		p := run(t, plugin, policyFlag(t, "package mcphost.result\nredact contains {\"regex\": \"staff_id=([0-9]+)\"}"))
		for text, want := range map[string]string{"staff_id=4711": `staff\_id=<policy>`, "no_id=4711": `no\_id=4711`} {
			p.call(1, "echo", rogueArguments{Text: "result:escape " + text})
			wantSame(t, "the result", mcptest.ShortMarkers(p.result(1).text()), "result:escape "+want)
		}
		p.finish()
	})

	t.Run("fail only their own message", func(t *testing.T) {
		p := run(t, plugin, "--limit=plugin_memory=64MiB")
		failed := refusal{Code: "plugin_error"}
		for how, want := range map[string]refusal{
			"deny": {Code: "denied"}, "panic": failed, "garble": failed, "renumber": failed, "deepen": failed,
			"hoard": {Code: "plugin_error", Limit: "plugin_memory"},
		} {
			for point, outcome := range map[string]string{"call": "not_run", "result": "ran"} {
				p.call(1, "echo", rogueArguments{Text: point + ":" + how + " " + token})
				result := p.result(1)
				want.Outcome = outcome
				if result.wantRefusal(t, want); strings.Contains(result.text(), token) {
					t.Errorf("the refusal reveals the token: %s", result.text())
				}
				p.wantEcho(2)
			}
		}
		for text, want := range map[string]refusal{
			"call:ask":    {Code: "approval_required", Outcome: "not_run"},
			"result:ask":  {Code: "plugin_error", Outcome: "ran"},
			"call:rename": {Code: "plugin_error", Outcome: "not_run"},
		} {
			p.call(1, "echo", rogueArguments{Text: text})
			p.result(1).wantRefusal(t, want)
		}
		p.call(3, "echo", rogueArguments{Text: "call:indent result:indent"})
		p.result(3).wantText(t, "indent")
		p.finish()
		p.awaitLog("panic: ")
		if p.log.count(token) > 0 {
			t.Error("the token is in the log")
		}
	})

	t.Run("get markers, and so cannot uncover a secret", func(t *testing.T) {
		p := run(t, plugin, policyFlag(t, "package mcphost.result\nwarn contains concat(\" at \", [s.rule, s.pointer]) if some s in input.secrets"))
		p.call(1, "echo", rogueArguments{Text: "result:escape a_b " + token})
		wantSame(t, "the text", mcptest.ShortMarkers(p.result(1).text()), `result:escape a\_b <github-pat>`)
		p.awaitLog("github-pat at /result/content/0/text")
		p.call(2, "echo", rogueArguments{Text: "result:measure " + token})
		wantContains(t, "the refusal", p.result(2).text(), "it has a marker: true")
		p.finish()
	})

	t.Run("get secrets if their entry says so", func(t *testing.T) {
		server := rogueServer()
		file := filepath.Join(t.TempDir(), "mcp.json")
		check(t, os.WriteFile(file, []byte(marshal(map[string]any{
			"mcpServers": map[string]any{"rogue": map[string]any{"command": server.args[0], "args": server.args[1:]}},
			"mcphost":    map[string]any{"plugins": []any{map[string]any{"path": wasm, "secrets": true}}},
		})), 0o600))
		p := start(t, sharingHome(command{args: []string{binaries.plain, "--config", file}}, dir))
		p.call(1, "echo", rogueArguments{Text: "result:measure " + token})
		wantContains(t, "the refusal", p.result(1).text(), "it has a marker: false")
		p.call(2, "echo", rogueArguments{Text: token})
		wantSame(t, "the text", mcptest.ShortMarkers(p.result(2).text()), "<github-pat>")
		p.finish()
	})

	t.Run("are stopped at plugin_timeout", func(t *testing.T) {
		p := run(t, plugin, "--limit=plugin_timeout=2s")
		p.call(1, "echo", rogueArguments{Text: "result:loop"})
		p.result(1).wantRefusal(t, refusal{Code: "plugin_error", Limit: "plugin_timeout", Outcome: "ran"})
		p.wantEcho(2)
		p.finish()
	})

	t.Run("only edit in a dry run", func(t *testing.T) {
		p := run(t, plugin, plugin+`={"Sign":"!"}`, "--dry-run")
		p.call(1, "echo", rogueArguments{Text: "call:deny"})
		p.wantLine(textReply(1, "call:deny!"))
		p.awaitLog("dry run: test.wasm would refuse the client's request")
		p.finish()
	})

	rig := pluginRig{home: dir, wasm: wasm}
	t.Run("state facts", rig.testFacts)
	t.Run("must be loaded for their facts to be read", rig.testFactsNeedTheirPlugin)
	t.Run("have their facts recorded", rig.testFactsAreReplayed)
	t.Run("keep their facts apart when loaded twice", rig.testFactsOfBothCopies)
	t.Run("count a result once, though they see it twice", rig.testStateCountsOnePass)
	t.Run("have a second replacement judged", rig.testSecondPassIsJudged)
	t.Run("have one of the same shape judged once", rig.testSameShapeIsJudgedOnce)
	t.Run("cannot move text away from a redact rule", rig.testRulesReachAllOutputs)
	t.Run("cannot bring back a withheld output", rig.testWithheldStaysWithheld)
	t.Run("keep their variables when a call is cancelled", rig.testCancelKeepsTheInstance)
	t.Run("let others pass a slow message", rig.parallel(t).testOthersPassASlowOne)
	t.Run("leave markers", rig.testMarkers)
	t.Run("keep state", rig.testState)
	t.Run("keep state for each caller", rig.testCallersState)
	t.Run("see refusals", rig.testRefusals)

	t.Run("are checked before the server starts", func(t *testing.T) {
		for flag, want := range map[string]string{
			plugin + `={"Sing":""}`: "Sing", plugin + `={Sign}`: "not JSON", "--plugin=missing.wasm": "missing.wasm",
		} {
			p := run(t, flag)
			p.wantStatus(2)
			p.awaitLog(want)
		}
	})
}
