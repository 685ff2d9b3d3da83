package guard

import (
	"os"
	"strings"
	"testing"
)

func TestArchitecturePageListsTheSteps(t *testing.T) {
	page, err := os.ReadFile("../../docs/internals/architecture.md")
	if err != nil {
		t.Fatal(err)
	}
	for list, steps := range map[string][]step{"toServer": toServer, "toClient": toClient} {
		var names []string
		for i, s := range steps {
			names = append(names, s.name)
			if i > 0 && s.phase < steps[i-1].phase {
				t.Errorf("in %s, the step %q would run before the one above it", list, s.name)
			}
		}
		if row := "| `" + list + "` | " + strings.Join(names, ", ") + " |"; !strings.Contains(string(page), row) {
			t.Errorf("docs/internals/architecture.md lacks the row\n%s", row)
		}
	}
}
