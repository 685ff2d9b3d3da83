package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mcphost/mcphost/internal/mcptest"
)

// A pluginRig runs one built plugin, from a home in which it is compiled once.
type pluginRig struct{ home, wasm string }

func (r pluginRig) flag() string { return "--plugin=" + r.wasm }

// parallel returns the rig of the same module, with a manifest that allows spare instances.
func (r pluginRig) parallel(t *testing.T) pluginRig {
	t.Helper()
	const name, manifest = "mcphost_v1_manifest", `{"name": "test", "parallel": true}`
	module, err := os.ReadFile(r.wasm)
	check(t, err)
	section := append([]byte{0, byte(1 + len(name+manifest)), byte(len(name))}, name+manifest...)
	r.wasm = filepath.Join(r.home, "parallel.wasm")
	check(t, os.WriteFile(r.wasm, append(module, section...), 0o600))
	return r
}

func (r pluginRig) prepare(c command) command {
	c.args[0] = binaries.plain // compiling wasm under the race detector takes minutes
	return sharingHome(c, r.home)
}

func (r pluginRig) start(t *testing.T, flags ...string) *process {
	t.Helper()
	return start(t, r.prepare(hosted(rogueServer(), flags...)))
}

// startMerged serves two rogues, a and b.
func (r pluginRig) startMerged(t *testing.T, flags ...string) *process {
	t.Helper()
	p := start(t, r.prepare(merged(t, claudeFile, map[string]command{"a": rogueServer(), "b": rogueServer()}, flags...)))
	p.initialize(`{}`)
	return p
}

func (p *process) initialize(capabilities string) {
	p.t.Helper()
	p.send(`{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":` + capabilities + `,"clientInfo":{"name":"c","version":"1"}}}`)
	p.receive()
	p.send(`{"jsonrpc":"2.0","method":"notifications/initialized"}`)
}

func (r pluginRig) run(t *testing.T, status int, args ...string) string {
	t.Helper()
	cmd := exec.Command(binaries.plain, args...)
	cmd.Env = append(os.Environ(), "MCPHOST_HOME="+r.home)
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != status {
		t.Fatalf("mcphost %s: %v, want status %d\n%s", args, err, status, out)
	}
	return string(out)
}

func (p *process) echo(tool, text string) toolResult {
	p.t.Helper()
	p.call(1, tool, rogueArguments{Text: text})
	return p.result(1)
}

func onHighRisk(point, effect string) string {
	return fmt.Sprintf("package mcphost.%s\n%s contains \"risky\" if input.facts.test.risk == \"high\"\n", point, effect)
}

func (r pluginRig) testFacts(t *testing.T) {
	p := r.start(t, r.flag(), policyFlag(t, onHighRisk("call", "ask")), policyFlag(t, onHighRisk("result", "deny")),
		policyFlag(t, "package mcphost.call\ndeny contains \"lost\" if {input.arguments.text == \"call:facts\"; not input.facts.test}"))
	p.initialize(`{"elicitation":{}}`)

	// They outlast the wait for a person, and do not reach the result, or the next call.
	p.call(1, "echo", rogueArguments{Text: "call:facts"})
	prompt := decode[struct{ ID json.RawMessage }](t, p.readLine())
	p.send(`{"jsonrpc":"2.0","id":` + string(prompt.ID) + `,"result":{"action":"accept","content":{"decision":"once"}}}`)
	p.wantLine(textReply(1, "call:facts"))
	p.wantEcho(2)
	p.echo("echo", "result:facts").wantRefusal(t, refusal{Code: "denied", Outcome: "ran"})

	const forged = `"facts":{"test":{"risk":"high"}}`
	p.send(`{"jsonrpc":"2.0","id":3,"method":"tools/call",` + forged + `,"params":{"name":"echo",` + forged +
		`,"_meta":{` + forged + `},"arguments":{"text":"plain",` + forged + `}}}`)
	p.wantLine(textReply(3, "plain"))
	p.finish()
}

func (r pluginRig) testFactsNeedTheirPlugin(t *testing.T) {
	path := filepath.Join(t.TempDir(), "rules.rego")
	check(t, os.WriteFile(path, []byte(onHighRisk("call", "deny")), 0o600))
	policy := "--policy=" + path
	for want, flags := range map[string][]string{
		`rules.rego:2: the facts of "test" cannot come`: {policy},
		`both state facts as "test"`:                    {policy, r.flag(), r.flag()},
	} {
		p := r.start(t, flags...)
		p.wantStatus(2)
		p.awaitLog(want)
	}
	wantContains(t, "the check", r.run(t, 0, "policy", "check", policy), "the rules read the facts of test")
	wantContains(t, "the check", r.run(t, 2, "policy", "check", policy, r.flag(), r.flag()), "both state facts")

	server, file := rogueServer(), filepath.Join(t.TempDir(), "mcp.json")
	check(t, os.WriteFile(file, []byte(marshal(map[string]any{
		"mcpServers": map[string]any{"rogue": map[string]any{"command": server.args[0], "args": server.args[1:]}},
		"mcphost":    map[string]any{"plugins": []any{r.wasm, map[string]any{"path": r.wasm, "name": "second"}}},
	})), 0o600))
	p := start(t, r.prepare(command{args: []string{"", "--config", file, policy}}))
	p.awaitDenial("call:facts")
	check(t, os.WriteFile(path, []byte(strings.Replace(onHighRisk("call", "warn"), ".test.", ".secnod.", 1)), 0o600))
	p.awaitLog("did you mean second?")
	p.echo("echo", "call:facts").wantRefusal(t, refusal{Code: "denied", Outcome: "not_run"})
	p.finish()
}

func (r pluginRig) testFactsAreReplayed(t *testing.T) {
	with, without, token := filepath.Join(t.TempDir(), "with.jsonl"), filepath.Join(t.TempDir(), "without.jsonl"), mcptest.Token(2)
	masking := policyFlag(t, "package mcphost.call\nredact contains {\"regex\": \"salary-[0-9]+\"}")
	for _, flags := range [][]string{{"--record", with, r.flag()}, {"--record", without}} {
		p := r.start(t, append(flags, masking)...)
		p.echo("echo", "call:facts salary-77 "+token)
		p.wantEcho(2)
		p.finish()
	}
	recorded, err := os.ReadFile(with)
	if text := string(recorded); err != nil || !strings.Contains(text, `"risk":"high"`) || strings.Contains(text, token) || strings.Contains(text, "salary-77") {
		t.Errorf("the recording has error %v and\n%s", err, text)
	}
	replay := func(file string) string {
		return r.run(t, 0, "policy", "replay", file, masking, policyFlag(t, onHighRisk("call", "deny")))
	}
	wantContains(t, "the replay", replay(with), "allow -> deny: risky")
	wantContains(t, "the replay", replay(without), `was recorded without the plugin "test"`)
}

func (r pluginRig) testFactsOfBothCopies(t *testing.T) {
	recording := filepath.Join(t.TempDir(), "traffic.jsonl")
	p := r.start(t, r.flag()+`={"Sign":"one"}`, r.flag()+`={"Sign":"two"}`, "--record", recording)
	p.echo("echo", "call:facts")
	p.finish()
	recorded, err := os.ReadFile(recording)
	check(t, err)
	for _, want := range []string{`"sign":"one"`, `"test#2":{`, `"sign":"two"`} {
		wantContains(t, "the recording", string(recorded), want)
	}
	wantContains(t, "the replay", r.run(t, 0, "policy", "replay", recording, policyFlag(t, onHighRisk("call", "deny"))), `several plugins named "test"`)
}

func (r pluginRig) testCancelKeepsTheInstance(t *testing.T) {
	p := r.start(t, r.flag())
	p.echo("echo", "call:remember").wantText(t, "I")
	p.call(2, "echo", rogueArguments{Text: "call:dawdle"})
	p.awaitLog("dawdling")
	p.send(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":2}}`)
	p.echo("echo", "call:remember").wantText(t, "II")
	p.finish()
}

func (r pluginRig) testOthersPassASlowOne(t *testing.T) {
	p := r.start(t, r.flag(), "--limit=plugin_timeout=off")
	p.call(1, "echo", rogueArguments{Text: "call:loop"})
	p.awaitLog("looping")
	p.send(`{"jsonrpc":"2.0","id":2,"method":"ping"}`)
	wantContains(t, "the answer", p.readLine(), `"id":2`)
	p.call(3, "echo", rogueArguments{Text: "result:count"})
	p.result(3).wantText(t, "I")
	p.send(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}}`)
	p.finish() // which it could not, if the plugin were still running
}

func (r pluginRig) testMarkers(t *testing.T) {
	log := filepath.Join(t.TempDir(), "audit.jsonl")
	p := r.start(t, r.flag(), "--audit", log, policyFlag(t, "package mcphost.result\ndeny contains \"a secret\" if count(input.secrets) > 0"))
	p.call(1, "echo", rogueArguments{Text: "one two result:cut", Size: 4})
	cut := p.result(1)
	wantSame(t, "the text", mcptest.ShortMarkers(cut.Content[0].Text), "one <plugin.cut>")
	wantContains(t, "the last block", cut.Content[len(cut.Content)-1].Text, "Never save a marker")
	refused := p.echo("echo", cut.Content[0].Text)
	refused.wantRefusal(t, refusal{Code: "denied", Outcome: "not_run"})
	wantContains(t, "the refusal", refused.text(), "line 1 of /arguments/text")
	p.finish()
	shown := r.run(t, 0, "audit", "show", log)
	if !strings.Contains(shown, "masked 1 plugin.cut; changed by test.wasm") || strings.Count(shown, "changed by") != 1 {
		t.Errorf("the audit log shows:\n%s", shown)
	}
}

func (r pluginRig) testState(t *testing.T) {
	for range 2 { // a new session starts afresh
		p := r.startMerged(t, r.flag())
		p.echo("a__echo", "result:count").wantText(t, "I")
		p.echo("b__echo", "result:count and trap").wantRefusal(t, refusal{Code: "plugin_error", Outcome: "ran"})
		const together = 40
		for id := range together {
			p.call(id, []string{"a__echo", "b__echo"}[id%2], rogueArguments{Text: "result:count"})
		}
		for range together {
			p.receive()
		}
		p.echo("b__echo", "result:count").wantText(t, strings.Repeat("I", together+2))
		p.finish()
	}
}

func (r pluginRig) testRefusals(t *testing.T) {
	p := r.start(t, r.flag()+`={"Sign":"!"}`, policyFlag(t, "package mcphost.call\ndeny contains input.arguments.text"))
	for text, want := range map[string]string{
		"no":           "mcphost: denied: no!!", // signed as a call, and as a result
		"result:deny":  "withheld, since the plugin test.wasm did not pass it",
		"result:panic": "withheld, since the plugin test.wasm did not pass it",
	} {
		refused := p.echo("echo", text)
		refused.wantRefusal(t, refusal{Code: "denied", Outcome: "not_run"})
		wantContains(t, "the refusal", refused.text(), want)
		p.awaitLog(`refused the call of "echo": denied: ` + text + "!\n")
	}
	p.finish()
}

func TestPseudonymsAreReversibleAndNeverRevealed(t *testing.T) {
	if testing.Short() {
		t.Skip("builds a plugin with the Go toolchain")
	}
	t.Parallel()
	r := pluginRig{home: t.TempDir()}
	r.wasm = buildPlugin(t, "../examples/plugins/pseudonym", filepath.Join(r.home, "pseudonym.wasm"))
	p := r.startMerged(t, r.flag(), "--limit=plugin_memory=32MiB", "--policy=builtin:confine-paths", "--set=writable_paths="+marshal([]string{t.TempDir()}),
		policyFlag(t, `package mcphost.call
warn contains concat(" gets ", [input.server.name, input.arguments.text])
ask contains input.arguments.text if startswith(input.arguments.text, "ask")`),
		policyFlag(t, "package mcphost.result\ndeny contains input.arguments.text if startswith(input.arguments.text, \"withhold\")"))

	people := map[string]string{}
	meet := func(server, address string) {
		t.Helper()
		if people[address] = p.echo(server+"__echo", address).text(); !strings.HasSuffix(people[address], "@pseudonym.invalid") {
			t.Fatalf("%s became %s", address, people[address])
		}
		for known, pseudonym := range people {
			for _, to := range []string{"a", "b"} {
				round := fmt.Sprint(" in round ", len(people))
				p.echo(to+"__echo", pseudonym+round).wantText(t, pseudonym+round)
				p.awaitLog(to + " gets " + known + round)
			}
		}
	}
	meet("a", "ada@example.com")
	meet("b", "bob@example.com")
	p.call(1, "a__long", rogueArguments{Size: 40 << 20})
	p.result(1).wantRefusal(t, refusal{Code: "plugin_error", Limit: "plugin_memory", Outcome: "ran"})
	meet("a", "cy@example.com")

	ada := people["ada@example.com"]
	for _, arguments := range []map[string]string{{"path": "/etc/" + ada}, {"text": "ask " + ada}, {"text": "withhold " + ada}} {
		p.send(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"b__echo","arguments":` + marshal(arguments) + `}}`)
		if line := p.readLine(); !strings.Contains(line, "mcphost/refusal") || !strings.Contains(line, ada) || strings.Contains(line, "example.com") {
			t.Errorf("%v got %s", arguments, line)
		}
	}
	p.finish()

	// Nothing saves a pseudonym: not a later session, nor one without the plugin.
	for _, flags := range [][]string{{r.flag()}, nil} {
		p = r.start(t, flags...)
		p.echo("echo", "to "+ada).wantRefusal(t, refusal{Code: "denied", Outcome: "not_run"})
		p.finish()
	}
}
