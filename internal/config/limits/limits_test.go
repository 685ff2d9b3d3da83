package limits

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

func TestValuesAsUsersWriteThem(t *testing.T) {
	for value, want := range map[string]string{
		"16MiB": "16MiB", "16 mib": "16MiB", "1.5GiB": "1536MiB", "1MB": "1000000", "2048": "2KiB", " OFF ": "off",
		"0": "", "-1": "", "": "", "1,5MiB": "", "9EiB": "", "30s": "",
	} {
		s, err := New("strict", map[string]string{"message_bytes": value})
		switch {
		case want == "" && (err == nil || !strings.Contains(err.Error(), "a size such as 16MiB")):
			t.Errorf("%q gave %v", value, err)
		case want != "" && (err != nil || s.Describe(MessageBytes) != "message_bytes="+want):
			t.Errorf("%q gave %v, %v; want %s", value, s, err, want)
		}
	}
}

func TestDocumentedTableIsTheRealOne(t *testing.T) {
	page, err := os.ReadFile("../../../docs/reference/limits.md")
	if err != nil {
		t.Fatal(err)
	}
	standard, strict := map[string]string{}, map[string]string{}
	for _, row := range regexp.MustCompile("(?m)^\\| `(\\w+)` \\| (\\w+) \\| (\\w+) \\|").FindAllStringSubmatch(string(page), -1) {
		standard[row[1]], strict[row[1]] = row[2], row[3]
	}
	for preset, documented := range map[string]map[string]string{"": standard, "strict": strict} {
		want, _ := New(preset, nil)
		got, err := New(preset, documented)
		if err != nil || *got != *want || len(documented) != len(Names()) {
			t.Errorf("the %d rows of preset %q give %v, %v; want %v", len(documented), preset, got, err, want)
		}
	}
}
