//go:build unix

package opa

import (
	"encoding/json"
	"os"
	"regexp"
	"strings"
	"testing"
)

const shellPage = "../../docs/reference/shell.md"

func shellCall(text string) fields {
	arguments, _ := json.Marshal(map[string]string{"command": text})
	return callOf("run", string(arguments), "")
}

func TestShellPageGivesTheRightVerdicts(t *testing.T) {
	page, err := os.ReadFile(shellPage)
	if err != nil {
		t.Fatal(err)
	}
	for _, policy := range []string{"allow-commands", "protect-branches"} {
		_, section, _ := strings.Cut(string(page), "\n## "+policy+"\n")
		section, _, _ = strings.Cut(section, "\n## ")
		setting := regexp.MustCompile(`--set '(\w+)=(.*)'`).FindStringSubmatch(section)
		rows := regexp.MustCompile("(?m)^\\| `(.*)` \\| (passes|refused) \\|").FindAllStringSubmatch(section, -1)
		if setting == nil || len(rows) == 0 {
			t.Fatalf("found no examples of %s", policy)
		}
		set := mustLoad(t, Options{Sources: []string{builtinPrefix + policy}, Settings: fields{setting[1]: setting[2]}.raw()})
		for _, row := range rows {
			if got := mustDecide(t, set, Call, shellCall(strings.ReplaceAll(row[1], `\|`, "|"))); got.Allowed != (row[2] == "passes") {
				t.Errorf("%s on %s: got %+v", policy, row[1], got)
			}
		}
	}
	set := loadRules(t, regoBlocks(t, shellPage)[0])
	for text, want := range map[string]bool{"echo rm": true, "ls | xargs /bin/rm": false, "$a": false, "rm 'a": false} {
		if got := mustDecide(t, set, Call, shellCall(text)); got.Allowed != want {
			t.Errorf("the rule on %s: got %+v", text, got)
		}
	}
}

func BenchmarkShellPolicies(b *testing.B) {
	for _, policy := range []string{"allow-commands", "protect-branches"} {
		options := Options{Sources: []string{builtinPrefix + policy}}
		if policy == "allow-commands" {
			options.Settings = fields{"allowed_commands": `["cd","ls","cat","grep","head","echo","git status","git log","git diff","go test"]`}.raw()
		}
		set := mustLoad(b, options)
		for _, c := range [][2]string{
			{"pipeline", "cd app && go test ./... 2>&1 | grep FAIL"},
			{"1000-commands", strings.Repeat("grep -n a file\n", 1000)},
			{"500KB-document", "cat <<'E'\n" + strings.Repeat("some text\n", 50_000) + "E"},
		} {
			b.Run(policy+"/"+c[0], func(b *testing.B) {
				input := shellCall(c[1]).raw()
				for b.Loop() {
					if got, err := set.Decide(b.Context(), Call, input); !got.Allowed {
						b.Fatal(got, err)
					}
				}
			})
		}
	}
}
