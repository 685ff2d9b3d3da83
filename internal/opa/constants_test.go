package opa

import (
	"maps"
	"slices"
	"strings"
	"testing"
)

func TestOnlyWhatCannotVaryIsConstant(t *testing.T) {
	set := mustLoad(t, Options{Settings: fields{"names": `["A"]`}.raw(), Sources: []string{writePolicy(t, `
		names contains lower(name) if some name in data.settings.names
		joined := concat(",", names)
		twice(x) := [x, x]
		doubled := twice(joined)
		asked := input.arguments.a
		indirect := twice(asked)
		argument(name) := input.arguments[name]
		through_function := argument("a")
		clock := time.now_ns()
		chance := rand.intn("x", 10)
		disk := mcphost.path_resolve("/")
		printed if print("x")
		fallback := 1 if count(names) > 1 else := input.arguments.a
		mixed contains 1
		mixed contains input.arguments.a
		deny contains "no" if count([doubled, indirect, through_function, clock, chance, disk, printed, fallback, mixed]) == 0
	`)}})
	got := slices.Sorted(maps.Keys(set.gates[Call].programs[0].constants))
	if len(got) != 3 || got[0] != "doubled" || got[1] != "joined" || got[2] != "names" {
		t.Errorf("the constants are %v", got)
	}
}

func TestAConstantIsKeptButNotUnderWith(t *testing.T) {
	set := mustLoad(t, Options{Settings: fields{"name": `"set"`}.raw(), Sources: []string{writePolicy(t, `
		name := upper(data.settings.name)
		warn contains text if text := name with data.settings.name as input.arguments.a
		warn contains name
	`)}})
	for _, a := range []string{"x", "y", "z"} {
		got := mustDecide(t, set, Call, fields{"arguments": `{"a":"` + a + `"}`}).Warnings
		if want := []string{"SET", strings.ToUpper(a)}; !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	if kept := set.gates[Call].programs[0].constants["name"][0].value.Load(); kept == nil || kept.String() != `"SET"` {
		t.Errorf("kept %v", kept)
	}
}

func TestAConstantThatFailsDoesSoEveryTime(t *testing.T) {
	set := mustLoad(t, Options{Settings: fields{"limits": `["1","x"]`}.raw(), Sources: []string{writePolicy(t, `
		limits contains to_number(text) if some text in data.settings.limits
		deny contains "over" if input.arguments.n > max(limits)
	`)}})
	for range 2 {
		_, err := set.Decide(t.Context(), Call, fields{"arguments": `{"n":0}`}.raw())
		wantError(t, err, "to_number")
	}
}
