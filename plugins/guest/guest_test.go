package guest

import (
	"errors"
	"regexp"
	"strings"
	"testing"
)

type sample struct {
	Limit int `json:"limit"`
	Rules []struct {
		Pattern *regexp.Regexp `json:"pattern"`
		Strict  bool           `json:"strict,omitempty"`
	} `json:"rules"`
	Name   string
	Hidden string `json:"-"`
}

func (s *sample) Validate() error {
	if s.Limit < 0 {
		return errors.New("limit is negative")
	}
	return nil
}

func unregister(t *testing.T) {
	before := registered
	registered = nil
	t.Cleanup(func() { registered = before })
}

func TestSettingsAreDecodedOverDefaults(t *testing.T) {
	unregister(t)
	var gotSettings sample
	var got Message
	Register(func(s sample, m Message) Verdict {
		gotSettings, got = s, m
		return Ask("sure?")
	}, sample{Limit: 5, Name: "default"}, OnCall, OnResult)

	if wish, err := registered.configure(`{"limit":7}`); err != nil || wish != `{"on":["call","result"]}` {
		t.Fatalf("configure = %q, %v", wish, err)
	}
	status, output := registered.answer(`{"point":"call","from":"client","kind":"request","method":"tools/call","server":"s","tool":"t","later":"x"}`, "{}")
	if status != 3 || output != "sure?" || gotSettings.Limit != 7 || gotSettings.Name != "default" {
		t.Errorf("answered %d %q with settings %+v", status, output, gotSettings)
	}
	if want := (Message{OnCall, "client", "request", "tools/call", "s", "t", "{}"}); got != want {
		t.Errorf("the filter got %+v, want %+v", got, want)
	}
}

func TestBadSettingsAreRefusedWithTheCause(t *testing.T) {
	for text, want := range map[string]string{
		`{"limt":1}`:                  `unknown key "limt"; the known keys are: Name, limit, pattern, rules, strict`,
		`{"rules":[{"patern":"a"}]}`:  `unknown key "patern"`,
		`{"limit":"5"}`:               "limit must be a number that fits int; got string",
		`{"rules":{}}`:                "rules must be an array; got object",
		`{"rules":[{"strict":1}]}`:    "rules.strict must be true or false; got number",
		`{"rules":[{"pattern":1}]}`:   "rules.pattern must be a string; got number",
		`{"rules":[{"pattern":"("}]}`: "missing closing )",
		`[]`:                          "the settings must be an object; got array",
		`{"limit":-1}`:                "limit is negative",
	} {
		pointer := new(sample)
		for _, settings := range []any{new(sample), &pointer} {
			if err := decodeSettings(text, settings); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%s into %T: got %v, want %s", text, settings, err, want)
			}
		}
	}
}

func TestAPluginWithoutSettingsOrPoints(t *testing.T) {
	unregister(t)
	Register(func(struct{}, Message) Verdict { return Pass() }, struct{}{})
	if wish, err := registered.configure(`{}`); wish != "" || err != nil {
		t.Errorf("configure = %q, %v", wish, err)
	}
	if _, err := registered.configure(`{"a":1}`); err == nil || !strings.HasSuffix(err.Error(), "none") {
		t.Errorf("got %v", err)
	}
}

func TestForgettingToRegisterFailsTheLoad(t *testing.T) {
	unregister(t)
	if _, err := registered.configure(`{}`); !errors.Is(err, errUnregistered) {
		t.Errorf("got %v", err)
	}
}

func TestMistakesThatWouldLetMessagesPassPanic(t *testing.T) {
	for name, mistake := range map[string]func(){
		"a second filter":    func() { Register(func(int, Message) Verdict { return Pass() }, 0) },
		"a relative pointer": func() { Message{Raw: "{}"}.Rewrite(strings.ToUpper, "result") },
	} {
		t.Run(name, func(t *testing.T) {
			defer func() {
				if recover() == nil {
					t.Error("no panic")
				}
			}()
			mistake()
		})
	}
}

func TestVerdictsHaveTheirNumbersInTheABI(t *testing.T) {
	for verdict, want := range map[Verdict]int32{Pass(): 0, Replace("{}"): 1, Deny("no"): 2, Ask("?"): 3, {}: 2, {Action: "Pass"}: 2} {
		if got := verdict.status(); got != want {
			t.Errorf("%v is %d, want %d", verdict, got, want)
		}
	}
}
