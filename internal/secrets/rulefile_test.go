package secrets

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func ruleFileOptions(t *testing.T, source string) Options {
	t.Helper()
	path := filepath.Join(t.TempDir(), "rules.toml")
	if err := os.WriteFile(path, []byte(source), 0o600); err != nil {
		t.Fatal(err)
	}
	return Options{RuleFiles: []string{path}}
}

const goodRules = `title = "ours"
[extend]
useDefault = true
disabledRules = ["gitlab-pat", "generic-api-key"]

[[rules]]
id = "acme"
regex = '''(ACME|TEST)-(\w{6})'''
secretGroup = 2
entropy = 2
[[rules.allowlists]]
regexTarget = "match"
condition = "AND"
regexes = ['^TEST']
stopwords = ["Demo"]
[[rules.allowlists]]
condition = "AND"
paths = ['\.md$']
regexes = ['.']

[[rules]]
id = "pin"
regex = '''\b\d{4}\b'''
keywords = ["Geheimzahl"]

[[rules]]
id = "github-pat"
[rules.allowlist]
regexes = ['0000$']

[[allowlists]]
targetRules = ["pin"]
stopwords = ["1234"]
[[allowlists]]
regexTarget = "match"
regexes = ['^SAMPLE_']
`

func TestRuleFile(t *testing.T) {
	for _, source := range []string{goodRules, "\ufeff" + strings.ReplaceAll(goodRules, "\n", "\r\n")} {
		s := newScanner(t, ruleFileOptions(t, source))
		expect(t, s, "ACME-«demo12» TEST-«abc123» TEST-demo12 ACME-aaaaab ACME-false1 4711")
		expect(t, s, "GEHEIMZAHL «4711», not 1234")
		expect(t, s, "glpat-"+fake(20)+" ghp_"+fake(32)+"0000 «ghp_"+fake(36)+"»")
		expect(t, s, "SAMPLE_DATADOG="+fake(40)+" REAL_DATADOG=«"+fake(40)+"»")
	}
}

func TestBadRuleFiles(t *testing.T) {
	const head = "\n[[rules]]\nid = 'a'\n"
	const whole = head + "regex = 'abc'\n"
	for source, want := range map[string]string{
		"":                                           "rules.toml: it has no rules",
		head:                                         `rules.toml:2: rule "a": it has no regex`,
		head + "regex = abc":                         "rules.toml:4: ",
		head + "regx = 'abc'":                        "rules.toml:4: the key rules.regx",
		head + "regex = '(?=a)'":                     "RE2",
		head + `regex = "\babc"`:                     "backspace",
		head + `regex = 'a*|\b'`:                     "the empty string",
		head + `regex = 'a[^\s\S]'`:                  "can match nothing",
		head + `regex = 'a$b'`:                       "can match nothing",
		head + `regex = 'a^b'`:                       "can match nothing",
		head + "path = 'x'":                          "remove path",
		whole + whole:                                `rules.toml:6: rule "a": another rule has this id`,
		whole + "secretGroup = 1":                    "has 0 groups",
		whole + "entropy = 35":                       "out of range",
		whole + "keywords = ['']":                    "each keyword",
		whole + "skipReport = true":                  "skipReport",
		"[[rules]]\nid = 'a b'":                      "appears in markers",
		"[[rules]]\nid = 'jwt'\nregex = 'a'":         "another rule has this id",
		head + "allowlist.regexes = ['a']":           `no redaction rule is named "a"`,
		whole + "[[rules.required]]\nid='b'":         "required is not supported",
		whole + "[extend]\npath = 'b'":               "cannot load another file",
		whole + "[extend]\nuseDefault=false":         "always apply",
		whole + "[allowlist]\nregexes=['(']":         "RE2",
		whole + "[allowlist]\ncondition='x'":         "condition",
		whole + "[allowlist]\nstopwords=['']":        "every secret",
		whole + "[allowlist]\nregexes = []":          "is empty",
		whole + "allowlist.regexTarget='line'":       "nearby text",
		whole + "[extend]\ndisabledRules = ['jwtt']": "did you mean jwt",
	} {
		if _, err := New(ruleFileOptions(t, source)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", source, err, want)
		}
	}
}

func TestSkip(t *testing.T) {
	expect(t, newScanner(t, Options{Skip: []string{"github-pat"}}), "ghp_"+fake(36)+" «gho_"+fake(36)+"»")
	for id, want := range map[string]string{"github_pat": "did you mean github-pat", "stripe": "stripe-access-token", "zzzzzz": "marker"} {
		if _, err := New(Options{Skip: []string{id}}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", id, err, want)
		}
	}
}
