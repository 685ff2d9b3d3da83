package policy_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mcphost/mcphost/policy"
)

// fakeToken has the form of a GitHub token.
func fakeToken() string { return "ghp" + "_" + "x7Kq2mVb9RtL4wZc8NpH3yDf6JsG1aUe5oXi" }

// fields is an input as text, in which TOKEN stands for a secret.
type fields map[string]string

func (f fields) input() policy.Input {
	in := policy.Input{}
	for name, text := range f {
		in[name] = []byte(strings.ReplaceAll(text, "TOKEN", fakeToken()))
	}
	return in
}

func load(t *testing.T, p policy.Point, rules string, timeout time.Duration) *policy.Set {
	t.Helper()
	path := filepath.Join(t.TempDir(), "p.rego")
	if err := os.WriteFile(path, []byte("package mcphost."+string(p)+"\n"+rules), 0o600); err != nil {
		t.Fatal(err)
	}
	set, err := policy.Load(policy.Options{Sources: []string{path}, Timeout: timeout})
	if err != nil {
		t.Fatal(err)
	}
	return set
}

func TestDecideChecksTheInput(t *testing.T) {
	const (
		onPath    = `input.arguments.path == "/etc"`
		onHint    = `input.tool.destructive`
		onSecrets = `count(input.secrets) > 0`
	)
	for _, c := range []struct {
		name   string
		point  policy.Point
		denyIf string
		in     fields
		want   string // part of the error, or "" if the input is allowed
	}{
		{"abbreviated field", policy.Call, onPath, fields{"args": `{}`}, "input.args does not exist; did you mean arguments?"},
		{"unknown and unread field", policy.Call, onPath, fields{"arguments": `{}`, "extra": `1`}, "input.extra does not exist; use one of arguments, caller, client,"},
		{"field of another point", policy.Call, onPath, fields{"arguments": `{}`, "result": `{}`}, "input.result does not exist"},
		{"unknown member", policy.Call, onPath, fields{"arguments": `{}`, "tool": `{"inputSchema":{}}`}, "input.tool.inputSchema does not exist; did you mean input_schema?"},
		{"unknown member of an element", policy.Call, onPath, fields{"arguments": `{}`, "session": `{"recent":[{"age":1}]}`}, "input.session.recent[0].age does not exist; did you mean age_ms?"},
		{"nil input", policy.Call, onPath, nil, "input.arguments is missing"},
		{"empty field", policy.Call, onPath, fields{"arguments": ``}, "input.arguments is missing"},
		{"missing member", policy.Call, onHint, fields{"tool": `{"name":"rm"}`}, "input.tool.destructive is missing, but a rule needs it; give it as a JSON boolean"},
		{"missing member of a parent that is read whole", policy.Call, `count(input.client) == 0`, fields{"client": `{"name":"c"}`}, "input.client.version is missing"},
		{"missing texts", policy.Tool, `"x" in input.texts`, fields{"tool": `{}`}, "input.texts is missing"},
		{"missing digest", policy.Launch, `input.executable.sha256 == ""`, fields{"executable": `{"path":"/bin/sh"}`}, "input.executable.sha256 is missing"},
		{"null field", policy.Call, onPath, fields{"arguments": `null`}, "input.arguments has the wrong type (null); give it as a JSON object"},
		{"arguments as a string", policy.Call, onPath, fields{"arguments": `"{}"`}, "input.arguments has the wrong type (string)"},
		{"count as a string", policy.Call, `input.session.calls.s.t == 1`, fields{"session": `{"calls":{"s":{"t":"1"}}}`}, `input.session.calls["s"]["t"] has the wrong type (string)`},
		{"misspelt constant", policy.Message, `input.from == "server"`, fields{"from": `"Server"`}, `input.from cannot be "Server"; did you mean server?`},
		{"broken JSON", policy.Call, onHint, fields{"tool": `{"destructive":`}, "input.tool is not valid JSON"},
		{"result with no outcome", policy.Result, `input.result.isError`, fields{}, "input.result and input.error are both missing"},
		{"response with no outcome", policy.Message, `input.result.isError`, fields{"kind": `"response"`}, "input.result and input.error are both missing"},
		{"no arguments to scan", policy.Call, onSecrets, fields{}, "input.arguments is missing"},
		{"no outcome to scan", policy.Result, onSecrets, fields{"arguments": `{}`}, "input.result and input.error are both missing"},
		{"text after the arguments", policy.Call, onSecrets, fields{"arguments": `{},"more":"TOKEN"`}, "input.arguments is not valid JSON"},
		{"missing facts", policy.Call, `input.facts.pii.found`, fields{"arguments": `{}`}, "input.facts is missing"},
		{"facts that are no object", policy.Call, `input.facts.pii.found`, fields{"facts": `{"pii":true}`}, `input.facts["pii"] has the wrong type (boolean)`},

		{"no facts stated", policy.Call, `input.facts.pii.found`, fields{"facts": `{}`}, ""},
		{"only what is read", policy.Call, onHint, fields{"tool": ` {"destructive": false}`}, ""},
		{"unread null", policy.Call, onPath, fields{"arguments": `{}`, "server": `{"command":null}`}, ""},
		{"any names in arguments", policy.Call, onPath, fields{"arguments": `{"args":1}`}, ""},
		{"error in place of a result", policy.Result, `input.result.isError`, fields{"error": `{"message":"failed"}`}, ""},
		{"error with no code", policy.Result, `input.error.code == 1`, fields{"error": `{"message":"failed","stack":""}`}, ""},
		{"request with no params", policy.Message, `input.params.x`, fields{"kind": `"request"`}, ""},
		{"whole input at a point with no secrets", policy.Launch, `count(input) == 0`, fields{
			"server": `{"name":"s","command":["sh"],"url":""}`, "executable": `{"path":"/bin/sh","sha256":""}`,
			"cwd": `"/"`, "env_names": `[]`, "source": `"flags"`, "sandbox": `{"mode":"off","boundaries":[]}`,
			"caller": `{"id":"ana","issuer":"","method":"local","groups":[],"scopes":[],"claims":{}}`,
		}, ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			set := load(t, c.point, `deny contains "no" if `+c.denyIf, 0)
			decision, err := set.Decide(t.Context(), c.point, c.in.input())
			if c.want == "" && (err != nil || !decision.Allowed) {
				t.Errorf("got %+v, %v; want it allowed", decision, err)
			}
			if c.want != "" && (err == nil || decision.Allowed || !strings.Contains(err.Error(), c.want)) {
				t.Errorf("got %+v, %v; want an error with %q", decision, err, c.want)
			}
		})
	}
}

func TestDecideChecksNamesWhereNoRuleApplies(t *testing.T) {
	set, err := policy.Load(policy.Options{})
	if err != nil {
		t.Fatal(err)
	}
	if decision, err := set.Decide(t.Context(), policy.Call, nil); err != nil || !decision.Allowed {
		t.Errorf("an empty input gave %+v, %v", decision, err)
	}
	if decision, err := set.Decide(t.Context(), policy.Call, fields{"args": `{}`}.input()); err == nil || decision.Allowed {
		t.Errorf("an unknown field gave %+v, %v", decision, err)
	}
	if decision, err := set.Decide(t.Context(), "calls", nil); err == nil || decision.Allowed {
		t.Errorf("an unknown point gave %+v, %v", decision, err)
	}
}

const listSecrets = `deny contains $"{s.rule} at {s.pointer}" if some s in input.secrets`

func TestDecideComputesSecrets(t *testing.T) {
	for _, c := range []struct {
		name  string
		point policy.Point
		in    fields
		want  []string
	}{
		{"none", policy.Call, fields{"arguments": `{"a":"hello"}`}, nil},
		{"arguments", policy.Call, fields{"arguments": "{\n\"a\": [1, \"TOKEN\"]}"}, []string{"github-pat at /arguments/a/1"}},
		{"result", policy.Result, fields{"result": `{"content":[{"type":"text","text":"TOKEN"}]}`}, []string{"github-pat at /result/content/0/text"}},
		{"error", policy.Result, fields{"error": `{"code":1,"message":"bad TOKEN"}`}, []string{"github-pat at /error/message"}},
		{"arguments of a result", policy.Result, fields{"arguments": `{"a":"TOKEN"}`, "result": `{}`}, nil},
		{"the caller's own", policy.Call, fields{"secrets": `[{"rule":"mine","pointer":"/arguments/a"}]`}, []string{"mine at /arguments/a"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			in := c.in.input()
			decision, err := load(t, c.point, listSecrets, time.Minute).Decide(t.Context(), c.point, in)
			if err != nil || decision.Allowed != (c.want == nil) || !slices.Equal(decision.Reasons, c.want) {
				t.Errorf("got %+v, %v; want the reasons %q", decision, err, c.want)
			}
			if len(in) != len(c.in) {
				t.Errorf("Decide changed the input to %s", in)
			}
		})
	}
}

func TestDecideRefusesAnUnfinishedScan(t *testing.T) {
	in := fields{"arguments": `{"a":"` + strings.Repeat("TOKEN ", 10_000) + `"}`}.input()
	decision, err := load(t, policy.Call, listSecrets, time.Nanosecond).Decide(t.Context(), policy.Call, in)
	if decision.Allowed || !errors.Is(err, context.DeadlineExceeded) || !strings.Contains(err.Error(), "computing input.secrets") {
		t.Errorf("got %+v, %v; want the scan to time out", decision, err)
	}
}
