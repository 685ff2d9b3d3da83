//go:build interop && conformance

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func TestConformanceOfServe(t *testing.T) {
	if !isolate(t) {
		return
	}
	for in, required := range map[era]int{handshakeEra: 30, statelessEra: 37} {
		t.Run(string(in), func(t *testing.T) {
			t.Parallel()
			// The suite cannot send a token.
			e, results := startEndpoint(t, hosted(referenceServer(), "--no-auth", permissive)), t.TempDir()
			node := exec.CommandContext(t.Context(), "node", suite+"dist/index.js", "server", "--url", e.url, "--requirements", string(in), "--output-dir", results)
			if output, err := node.CombinedOutput(); err != nil {
				t.Errorf("the suite ended with %v\n%s", err, output[max(0, len(output)-4000):])
			}
			text, err := os.ReadFile(suite + "requirements/" + string(in) + ".yaml")
			check(t, err)
			scenarios := strings.Fields(strings.ReplaceAll(regexp.MustCompile(`(?m)^server:\n((?:  - .*\n)+)`).FindStringSubmatch(string(text))[1], "  - ", ""))
			if len(scenarios) != required {
				t.Errorf("the suite requires %d scenarios, and the docs say %d", len(scenarios), required)
			}
			if in == statelessEra {
				scenarios = append(scenarios, "http-header-validation", "http-custom-header-server-validation")
			}
			for _, scenario := range scenarios {
				wantServerPassed(t, results, scenario)
			}
		})
	}
}

// wantServerPassed is stricter than the suite's verdict: a warning fails too.
func wantServerPassed(t *testing.T, results, scenario string) {
	files, _ := filepath.Glob(filepath.Join(results, "server-"+scenario+"-[0-9][0-9][0-9][0-9]-*", "checks.json"))
	if len(files) != 1 {
		t.Fatalf("the results of %s are in %q", scenario, files)
	}
	text, err := os.ReadFile(files[0])
	check(t, err)
	passed := false
	for _, c := range decode[[]struct{ Name, Status, ErrorMessage string }](t, string(text)) {
		passed = passed || c.Status == "SUCCESS"
		if c.Status == "FAILURE" || c.Status == "WARNING" {
			t.Errorf("%s: %+v", scenario, c)
		}
	}
	if !passed {
		t.Errorf("%s: no check passed", scenario)
	}
}
