package opa

import (
	"strings"
	"testing"
)

func TestHorizon(t *testing.T) {
	const minute = `count([c | some c in RECENT; c.age_ms < 60000]) > 3`
	for condition, want := range map[string]int64{
		`count(input.session.labels) > 3`: 0,
		minute:                            60000,
		`count([c | c := RECENT[_]; c.tool == "a"; c.age_ms <= 5]) > 3`:     5,
		`some c in RECENT; c.age_ms < 7; c.tool == "a"`:                     7,
		minute + `; count([d | some d in RECENT; d.age_ms < 90000]) > 3`:    90000,
		minute + `; count(RECENT) > 3`:                                      NoHorizon,
		minute + `; count(input.session) > 1`:                               NoHorizon,
		minute + `; count([d | some d in RECENT; d.tool == "a"]) > 3`:       NoHorizon,
		`count([i | some i, c in RECENT; c.age_ms < 9]) > 3`:                NoHorizon,
		`count([c | some c in RECENT; not c.age_ms < 9]) > 3`:               NoHorizon,
		`count([c | some c in RECENT; c.age_ms > 9]) > 3`:                   NoHorizon,
		`count([c | some c in RECENT; c.age_ms < input.arguments.n]) > 3`:   NoHorizon,
		`some c in RECENT; count([1 | c.age_ms < 9]) == 0`:                  NoHorizon,
		`every c in RECENT { c.age_ms < 9 }`:                                NoHorizon,
		`c := RECENT[0]; c.age_ms < 9`:                                      NoHorizon,
		`count([c | some c in RECENT; some d in RECENT; d.age_ms < 9]) > 3`: NoHorizon,
	} {
		set := loadRules(t, deny(strings.ReplaceAll(condition, "RECENT", "input.session.recent")))
		if got := set.Horizon(Call); got != want {
			t.Errorf("%s: got %d, want %d", condition, got, want)
		}
	}
	quota := mustLoad(t, Options{Sources: []string{"builtin:quota"}, Settings: fields{"calls_per_minute": "30"}.raw()})
	if got := quota.Horizon(Call); got != 60000 {
		t.Errorf("quota: got %d", got)
	}
}
