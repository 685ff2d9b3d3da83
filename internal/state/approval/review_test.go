package approval

import (
	"strings"
	"testing"
)

func TestReview(t *testing.T) {
	for arguments, want := range map[string]string{
		`{}`: "(none)",
		`{"content":"a\n\tb\u001b\nReason: fine\n","mode":[1,2],"path":"/\u043e\u202e"}`: `"path": "/о\u202e"
"mode": [1,2]
"content" (3 lines):
  | a
  | ` + "\t" + `b\u001b
  | Reason: fine`,
		`{"edits":[{"newText":"a\nc","oldText":"a\nb"}],"path":"f"}`: `"path": "f"
"edits"[0]."oldText" -> "newText" (diff):
  |  a
  | -b
  | +c`,
		`{"old_string":"a","new_string":"a"}`: "\"old_string\": \"a\"\n\"new_string\": \"a\"",
		`{"old_path":"a","new_path":"b"}`:     "\"old_path\": \"a\"\n\"new_path\": \"b\"",
		`{"a\nReason: b":{},"c":{"d":null}}`:  "\"a\\nReason: b\": {}\n\"c\".\"d\": null",
	} {
		if got := Review([]byte(arguments), 1000); got != want {
			t.Errorf("%s is shown as:\n%s\nwant:\n%s", arguments, got, want)
		}
	}
}

func TestDocsShowARealReview(t *testing.T) {
	got := Review([]byte(`{"edits":[{"oldText":"Buy milk\nCall Ada","newText":"Buy milk\nCall Grace"}],"path":"notes.txt"}`), 1000)
	if !strings.Contains(sample(t, "../../../docs/reference/approval.md"), got) {
		t.Errorf("the docs lack:\n%s", got)
	}
}

func TestReviewKeepsThePathAndSaysWhenItCuts(t *testing.T) {
	for _, bulk := range []string{
		`"a":"` + strings.Repeat(`é\n`, 500) + `"`,
		`"a":[` + strings.Repeat("1,", 500) + `1]`,
		`"` + strings.Repeat("k", 500) + `":1`,
		`"a":` + strings.Repeat("[", 200) + strings.Repeat("]", 200),
	} {
		got := Review([]byte(`{`+bulk+`,"path":"/etc"}`), 100)
		if !strings.HasPrefix(got, `"path": "/etc"`) || !strings.Contains(got, "\nCUT: ") || len(got) > 500 {
			t.Errorf("%.20s is shown as:\n%s", bulk, got)
		}
	}
}
