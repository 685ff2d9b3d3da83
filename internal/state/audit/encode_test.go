package audit

import (
	"bytes"
	"encoding/json"
	"reflect"
	"testing"
	"time"

	"github.com/mcphost/mcphost/internal/state"
)

// fill sets every field, so that one which the encoder does not know shows up.
func fill(v reflect.Value, text string) {
	switch p := v.Addr().Interface().(type) {
	case *time.Time:
		*p = time.Date(2026, 1, 2, 3, 4, 5, 678_900_000, time.UTC)
	case *string:
		*p = text
	case *bool:
		*p = true
	case *int, *time.Duration:
		v.SetInt(int64(len(text)))
	case **int:
		*p = new(0)
	case *[]string:
		*p = []string{text, ""}
	case *map[string]int:
		*p = map[string]int{text: 1, "b": 2}
	case *map[string]string:
		*p = map[string]string{text: text, "b": ""}
	case *[]Source:
		*p = []Source{{text, text}}
	case **state.Sandbox:
		*p = &state.Sandbox{Mode: text, Boundaries: []string{text}}
	case **Shadow:
		*p = &Shadow{Layer: text, Traffic: Traffic{Calls: 1}}
	case *[]byte:
	default:
		for _, field := range v.Fields() {
			fill(field, text)
		}
	}
}

func TestEncoderAgreesWithTheTags(t *testing.T) {
	entries := []Entry{{}, {Record: Record{Targets: Targets{SQL: []string{"drop"}}, Rules: Rules{Digest: "ab"}}}}
	for _, text := range []string{"", "plain <&> text", `a"b`, `a\b`, "a\nb", "\x7f", "é\u2028", "\xff"} {
		var e Entry
		fill(reflect.ValueOf(&e).Elem(), text)
		entries = append(entries, e)
	}
	for _, e := range entries {
		var want bytes.Buffer
		library := json.NewEncoder(&want)
		library.SetEscapeHTML(false)
		var got encoder
		got.entry(&e)
		if err := library.Encode(e); err != nil || got.String()+"}\n" != want.String() {
			t.Errorf("got  %s\nwant %s%v", &got, &want, err)
		}
	}
}
