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

func TestBudgets(t *testing.T) {
	s := parse(t, `{"calls": {"*": {"depth": 1}}, "results": {"*": {"bytes": 10, "nodes": 3}, "big": {"bytes": 20}}}`)
	for _, c := range []struct {
		point     guest.Point
		tool, raw string
		want      guest.Verdict
	}{
		{guest.OnResult, "t", `["123456"]`, guest.Pass()},
		{guest.OnResult, "t", `["1234567"]`, guest.Deny("the result has 11 bytes, over this tool's budget of 10")},
		{guest.OnResult, "big", `["1234567"]`, guest.Pass()},
		{guest.OnResult, "big", `[[[]]]`, guest.Pass()},
		{guest.OnResult, "big", `[1,2,3]`, guest.Deny("the result has 4 values and keys, over this tool's budget of 3")},
		{guest.OnCall, "t", `[1,2,3,4,5,6,7]`, guest.Pass()},
		{guest.OnCall, "big", `[{}]`, guest.Deny("the call has 2 levels, over this tool's budget of 1")},
	} {
		if got := filter(s, guest.Message{Point: c.point, Tool: c.tool, Raw: c.raw}); got != c.want {
			t.Errorf("%s of %s, %s: got %v, want %v", c.point, c.tool, c.raw, got, c.want)
		}
	}
}

func TestBadSettings(t *testing.T) {
	for text, want := range map[string]string{
		`{}`:                                   "no budget is set",
		`{"calls": {"t": {}}}`:                 `calls: "t" sets none`,
		`{"results": {"t": {"nodes": 0}}}`:     `results: "t" has a budget below 1`,
		`{"results": {"get_*": {"nodes": 1}}}`: "can only stand alone",
	} {
		if err := parse(t, text).Validate(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", text, err, want)
		}
	}
}

func FuzzMeasureAgreesWithTheStandardDecoder(f *testing.F) {
	f.Add(`{"a\"[":[true, null,-1.5e3 ,{"":"\\"},[]],"b":0}`)
	f.Fuzz(func(t *testing.T, raw string) {
		if !json.Valid([]byte(raw)) {
			t.Skip()
		}
		decoder := json.NewDecoder(strings.NewReader(raw))
		decoder.UseNumber()
		var level, wantDepth, wantNodes int
		for token, err := decoder.Token(); err == nil; token, err = decoder.Token() {
			switch token {
			case json.Delim('}'), json.Delim(']'):
				level--
				continue
			case json.Delim('{'), json.Delim('['):
				level++
			}
			wantDepth, wantNodes = max(wantDepth, level), wantNodes+1
		}
		if depth, nodes := measure(raw); depth != wantDepth || nodes != wantNodes {
			t.Errorf("got depth %d and %d nodes, want %d and %d", depth, nodes, wantDepth, wantNodes)
		}
	})
}
