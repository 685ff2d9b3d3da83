//go:build unix

package opa

import "testing"

func TestSQLPageExampleDoesWhatItSays(t *testing.T) {
	set := loadRules(t, regoBlocks(t, "../../docs/reference/sql.md")[0])
	for text, want := range map[string]struct{ asks, reasons int }{
		"with o as (select * from orders) select * from o, Products": {0, 0},
		"delete from orders":                         {1, 0},
		"select (select max(pay) from salaries), 1;": {0, 1},
	} {
		got := mustDecide(t, set, Call, callOf("execute_sql", `{"sql":"`+text+`"}`, ""))
		if len(got.Asks) != want.asks || len(got.Reasons) != want.reasons {
			t.Errorf("%s: got %+v", text, got)
		}
	}
}
