package guard

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestConceptsPageListsTheSteps(t *testing.T) {
	page, err := os.ReadFile("../../docs/concepts.md")
	if err != nil {
		t.Fatal(err)
	}
	var listed, names []string
	for _, item := range regexp.MustCompile(`(?m)^\d+\. \*\*(.*?)\.\*\*`).FindAllStringSubmatch(string(page), -1) {
		listed = append(listed, strings.ToLower(item[1]))
	}
	for _, steps := range [][]step{toServer, toClient} {
		for i, s := range steps {
			names = append(names, s.name)
			if i > 0 && s.phase < steps[i-1].phase {
				t.Errorf("the step %q would run before %q", s.name, steps[i-1].name)
			}
		}
	}
	if !slices.Equal(listed, names) {
		t.Errorf("docs/concepts.md lists\n%q\nand the steps are\n%q", listed, names)
	}
}
