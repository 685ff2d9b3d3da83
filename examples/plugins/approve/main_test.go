package main

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/mcphost/mcphost/plugins/guest"
)

func parse(t *testing.T, text string) (s settings) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &s); err != nil {
		t.Fatal(err)
	}
	return s
}

func TestRules(t *testing.T) {
	s := parse(t, `{
		"deny": [{"matches": "\\.ssh/", "reason": "keys are private"}],
		"ask": [
			{"tools": ["run"], "argument": "command", "matches": "^sudo\\b"},
			{"argument": "force", "matches": "^true$"},
			{"argument": "account", "matches": "^9007199254740993$"},
			{"argument": "env"},
			{"tools": ["deploy"]}
		]}`)
	if err := s.Validate(); err != nil {
		t.Fatal(err)
	}
	sudo := guest.Ask(`command matches ^sudo\b`)
	for _, c := range []struct {
		tool, params string
		want         guest.Verdict
	}{
		{"run", `{"arguments":{"command":"ls","note":"sudo"}}`, guest.Pass()},
		{"other", `{"arguments":{"command":"sudo ls"}}`, guest.Pass()},
		{"run", `{"arguments":{"command":"sudo ls"}}`, sudo},
		{"run", `{"arguments":{"C\u006fmmand":"\u0073udo ls"}}`, sudo},
		{"run", `{"arguments":{"steps":[{"command":["sudo","ls"]}]}}`, sudo},
		{"run", `{"arguments":{"command":"sudo cat .ssh/id"}}`, guest.Deny("keys are private")},
		{"t", `{"arguments":{"force":false,"account":9007199254740992}}`, guest.Pass()},
		{"t", `{"arguments":{"account":9007199254740993}}`, guest.Ask("account matches ^9007199254740993$")},
		{"t", `{"arguments":{"force":true,"env":{}}}`, guest.Ask("force matches ^true$; env is given")},
		{"t", `{"arguments":null,"_meta":{"env":".ssh/"}}`, guest.Pass()},
		{"deploy", `{}`, guest.Ask("this tool is restricted")},
	} {
		if got := filter(s, guest.Message{Tool: c.tool, Raw: `{"params":` + c.params + `}`}); got != c.want {
			t.Errorf("%s %s: got %v, want %v", c.tool, c.params, got, c.want)
		}
	}
}

func TestBadSettings(t *testing.T) {
	for text, want := range map[string]string{
		`{"ask": []}`:                                  "no rule is set",
		`{"ask": [{"reason": "why"}]}`:                 "ask rule 1: it sets none",
		`{"ask": [{"tools": ["write_*"]}]}`:            "plain names",
		`{"ask": [{"argument": "/path"}]}`:             "plain names",
		`{"deny": [{"argument": "a"}, {"tools": []}]}`: "deny rule 2: tools is empty",
	} {
		if err := parse(t, text).Validate(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", text, err, want)
		}
	}
}
