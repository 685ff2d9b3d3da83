package opa

import (
	"context"
	"errors"
	"reflect"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// wantDecision does not compare Sources unless want has some, since most are temporary paths.
func wantDecision(t *testing.T, got, want Decision) {
	t.Helper()
	if want.Sources == nil && !got.Allowed {
		want.Sources = got.Sources
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestEmptySetAllows(t *testing.T) {
	set := mustLoad(t, Options{})
	for _, p := range points {
		if set.Has(p) || set.Reads(p) {
			t.Errorf("an empty set has rules at %s", p)
		}
		wantDecision(t, mustDecide(t, set, p, nil), Decision{Allowed: true})
	}
	_, err := set.Decide(t.Context(), "calls", nil)
	wantError(t, err, "unknown policy point")
}

func TestEachPackageDecidesAtItsOwnPoint(t *testing.T) {
	for _, p := range points {
		rule, labels := `label contains "l"`, []string{"l"}
		if p == Approval {
			rule, labels = "", nil
		}
		set := loadRules(t, "package "+p.packageName()+"\ndeny contains input.server.name\n"+rule)
		for _, other := range points {
			want := Decision{Allowed: true}
			if other == p {
				want = Decision{Reasons: []string{"fs"}, Labels: labels}
			}
			wantDecision(t, mustDecide(t, set, other, fields{"server": `{"name":"fs"}`}), want)
			if set.Has(other) != (other == p) {
				t.Errorf("with rules at %s, Has(%s) = %v", p, other, set.Has(other))
			}
		}
	}
}

func TestSourcesMustAllAgree(t *testing.T) {
	t.Chdir(writeFiles(t, map[string]string{
		"a.rego": `package mcphost.call
			allow if input.arguments.a
			deny contains r if some r in input.arguments.reasons
			warn contains "w2"
			label contains "l"`,
		"b.rego": `package mcphost.call
			allow if input.arguments.b
			warn := {"w2", "w1"}
			label contains "l"`,
	}))
	set := mustLoad(t, Options{Sources: []string{"a.rego", "b.rego"}})
	for arguments, reasons := range map[string][]string{
		`{"a":true,"b":true}`: nil,
		`{"a":true}`:          {"not allowed by b.rego (mcphost.call)"},
		`{"a":true,"b":true,"reasons":["z","y"]}`: {"y", "z"},
		`{"a":true,"b":true,"reasons":[""]}`:      {"not allowed by a.rego (mcphost.call)"},
	} {
		wantDecision(t, mustDecide(t, set, Call, fields{"arguments": arguments}),
			Decision{Allowed: reasons == nil, Reasons: reasons, Warnings: []string{"w1", "w2"}, Labels: []string{"l"}})
	}
}

func TestNotFiresOnAMissingOperand(t *testing.T) {
	for _, imports := range []string{"", "import rego.v1\n", "import future.keywords\n", "import future.keywords.not\n"} {
		set := loadRules(t, imports+deny(`not startswith(input.arguments.path, "/srv")`))
		wantDecision(t, mustDecide(t, set, Call, fields{"arguments": "{}"}), Decision{Reasons: []string{"no"}})
	}
}

func TestFailuresAreErrors(t *testing.T) {
	for _, c := range []struct{ rules, arguments, want string }{
		{deny(`startswith(input.arguments.x, "a")`), `{"x":1}`, "p.rego:2: eval_type_error"},
		{deny(`endswith(input.arguments.x, "a")`), `{"x":["a"]}`, "p.rego:2: eval_type_error"},
		{deny(`glob.match("/etc/*", ["/"], input.arguments.x)`), `{"x":["/etc/a"]}`, "p.rego:2: eval_type_error"},
		{deny(`strings.any_prefix_match(input.arguments.x, ["a"])`), `{"x":{}}`, "p.rego:2: eval_type_error"},
		{deny(`strings.any_suffix_match(input.arguments.x, ["a"])`), `{"x":1}`, "p.rego:2: eval_type_error"},
		{deny("bad(input.arguments.x)") + `bad(x) if startswith(x, "a")`, `{"x":1}`, "p.rego:3: eval_type_error"},
		{deny(`not startswith(input.arguments.x, "a")`), `{"x":1}`, "p.rego:2: eval_type_error"},
		{deny("input.arguments.x > 1"), `{"x":"0"}`, "cannot order a string and a number"},
		{deny("over := input.arguments.x <= input.arguments.y; over"), `{"x":1,"y":[]}`, "cannot order a number and"},
		{"allow := x if some x in input.arguments.x", `{"x":[true,false]}`, "p.rego:2: eval_conflict_error"},
		{"allow := input.arguments.x", `{"x":"yes"}`, "p.rego:2: allow must be a boolean"},
		{"deny := input.arguments.x", `{"x":["no"]}`, "p.rego:2: deny must be a set of strings"},
		{"ask contains input.arguments.x", `{"x":1}`, "p.rego:2: ask must be a set of strings"},
		{"label contains input.arguments.x", `{"x":1}`, "p.rego:2: label must be a set of strings"},
		{deny("input.arguments.x"), `{"x":`, "input.arguments"},
		{deny("input.arguments.x"), `{"x":[1}`, "input.arguments"},
		{deny("input.arguments.x"), `{"x":true,"x":false}`, "duplicate"},
		{deny("input.arguments.x > 1"), `{"x":1e999999999}`, "exponent"},
		{deny("input.arguments.x > 1"), `{"x":1E-99999999999999999999}`, "exponent"},
		{deny("input.arguments.x > 1"), `{"x":` + strings.Repeat("9", 5000) + `}`, "digits"},
		{deny("json.unmarshal(input.arguments.x) > 1"), `{"x":"1e999999999"}`, "p.rego"},
		{deny("to_number(input.arguments.x) > 1"), `{"x":"1e999999999"}`, "p.rego"},
	} {
		t.Run(c.rules, func(t *testing.T) {
			got, err := loadRules(t, c.rules).Decide(t.Context(), Call, fields{"arguments": c.arguments}.raw())
			wantError(t, err, c.want)
			wantDecision(t, got, Decision{})
		})
	}
}

func TestNumbersCompareExactly(t *testing.T) {
	for _, c := range []struct {
		test, x string
		holds   bool
	}{
		{"== 9007199254740993", "9007199254740992", false},
		{"== 1234567890123456789", "1234567890123456789", true},
		{"== 1234567890123456789", "1234567890123456788", false},
		{"in {9999999999999999999}", "9999999999999999998", false},
		{"in {9999999999999999999}", "9999999999999999999", true},
		{"> 9999999999999999998", "9999999999999999999", true},
		{"> 123456789012345678901234567890", "123456789012345678901234567891", true},
		{"== 100", "1e2", true},
		{"== 100", "100.0", true},
		{"in {100, 2}", "1.0E+2", true},
		{"== 0", "-0.0", true},
		{"> 1", "1e4096", true},
	} {
		set := loadRules(t, deny("input.arguments.x "+c.test))
		if got := mustDecide(t, set, Call, fields{"arguments": `{"x":` + c.x + `}`}); got.Allowed == c.holds {
			t.Errorf("%s %s: got %v", c.x, c.test, !got.Allowed)
		}
	}
}

func TestTimeoutEndsTheEvaluation(t *testing.T) {
	endless := writePolicy(t, deny("r := numbers.range(1, 9999); some a in r; some b in r; some c in r; a + b + c < 0"))
	set := mustLoad(t, Options{Sources: []string{endless}, Timeout: 20 * time.Millisecond})
	_, err := set.Decide(t.Context(), Call, nil)
	wantError(t, err, "p.rego")
	if !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v, want a deadline error", err)
	}
	// Not goleak, which panics on a stack as deep as that of a running evaluation.
	stacks := make([]byte, 1<<20)
	for deadline := time.Now().Add(10 * time.Second); ; time.Sleep(time.Millisecond) {
		if !strings.Contains(string(stacks[:runtime.Stack(stacks, true)]), "/topdown.") {
			break
		}
		if time.Now().After(deadline) {
			t.Fatal("the evaluation is still running")
		}
	}
}

func TestCancelledContextIsAnError(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	set := loadRules(t, deny("input.arguments.x"))
	for _, x := range []string{"1", "[" + strings.Repeat("0,", 2*valuesPerDeadlineCheck) + "0]"} {
		if _, err := set.Decide(ctx, Call, fields{"arguments": `{"x":` + x + `}`}.raw()); !errors.Is(err, context.Canceled) {
			t.Errorf("got %v, want a cancellation", err)
		}
	}
}

type writes []string

func (w *writes) Write(line []byte) (int, error) {
	*w = append(*w, string(line))
	return len(line), nil
}

func TestPrintWritesLineByLine(t *testing.T) {
	var got writes
	path := writePolicy(t, `allow if print("a\nb", input.tool.name)`)
	mustDecide(t, mustLoad(t, Options{Sources: []string{path}, Print: &got}), Call, fields{"tool": `{"name":"t"}`})
	if want := (writes{path + ":2: a\n", path + ":2: b t\n"}); !reflect.DeepEqual(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestConcurrentDecisionsKeepNoInput(t *testing.T) {
	path := writePolicy(t, `deny contains input.tool.name if { print(data.settings.names); input.tool.name in {n | some n in data.settings.names} }`)
	set := mustLoad(t, Options{
		Sources: []string{path}, Settings: fields{"names": `{"x":"a","y":"b"}`}.raw(), Timeout: time.Minute, Print: new(writes),
	})
	var group sync.WaitGroup
	for _, name := range []string{"a", "b", "a", "b"} {
		group.Go(func() {
			for range 100 {
				in := fields{"tool": `{"name":"` + name + `"}`}.raw()
				got, err := set.Decide(t.Context(), Call, in)
				if err != nil {
					t.Error(err)
				}
				clear(in["tool"])
				wantDecision(t, got, Decision{Reasons: []string{name}})
			}
		})
	}
	group.Wait()
}

func TestAsksAreNotAllowedAndYieldToRefusals(t *testing.T) {
	t.Chdir(writeFiles(t, map[string]string{
		"a.rego": `package mcphost.call
			ask contains reason if some reason in input.arguments.a`,
		"b.rego": `package mcphost.call
			ask contains reason if some reason in input.arguments.b
			deny contains "no" if input.arguments.deny`,
		"c.rego": `package mcphost.call
			allow if not input.arguments.disallow`,
	}))
	set := mustLoad(t, Options{Sources: []string{"c.rego", "b.rego", "a.rego"}})
	for arguments, want := range map[string]Decision{
		`{}`:                        {Allowed: true},
		`{"a":["z","y"],"b":["z"]}`: {Asks: []string{"y", "z"}, Sources: []string{"a.rego", "b.rego"}},
		`{"a":[""]}`:                {Asks: []string{"approval is required by a.rego (mcphost.call)"}, Sources: []string{"a.rego"}},
		`{"a":["z"],"deny":true}`:   {Reasons: []string{"no"}, Asks: []string{"z"}, Sources: []string{"b.rego"}},
		`{"deny":true,"disallow":true}`: {
			Reasons: []string{"no", "not allowed by c.rego (mcphost.call)"}, Sources: []string{"b.rego", "c.rego"},
		},
	} {
		wantDecision(t, mustDecide(t, set, Call, fields{"arguments": arguments}), want)
	}
}

func TestLaunchCanAsk(t *testing.T) {
	path := writePolicy(t, "package mcphost.launch\nask contains input.cwd")
	got := mustDecide(t, mustLoad(t, Options{Sources: []string{path}}), Launch, fields{"cwd": `"/srv"`})
	wantDecision(t, got, Decision{Asks: []string{"/srv"}, Sources: []string{path}})
}
