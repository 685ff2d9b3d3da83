//go:build unix

package opa

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var regoBlock = regexp.MustCompile("(?ms)^ *```rego\n(.*?)^ *```")

func regoBlocks(t *testing.T, page string) []string {
	t.Helper()
	text, err := os.ReadFile(page)
	if err != nil {
		t.Fatal(err)
	}
	var blocks []string
	for _, match := range regoBlock.FindAllStringSubmatch(string(text), -1) {
		blocks = append(blocks, match[1])
	}
	return blocks
}

func TestDocumentedExamplesLoad(t *testing.T) {
	var pages []string
	if err := filepath.WalkDir("../../docs", func(path string, _ fs.DirEntry, err error) error {
		if filepath.Ext(path) == ".md" {
			pages = append(pages, path)
		}
		return err
	}); err != nil {
		t.Fatal(err)
	}
	for _, page := range pages {
		for _, block := range regoBlocks(t, page) {
			set, err := Load(Options{Sources: []string{writePolicy(t, block)}})
			if err != nil {
				t.Errorf("%s: %v\n%s", page, err, block)
			} else if !slices.ContainsFunc(points, set.Has) {
				t.Errorf("%s: no rule applies in:\n%s", page, block)
			}
		}
	}
}

func TestReferenceExamplesDoWhatTheySay(t *testing.T) {
	recent := func(age string) string {
		return `{"recent":[` + strings.Repeat(`{"age_ms":1},`, 9) + `{"age_ms":` + age + `}]}`
	}
	examples := []struct{ allowed, denied []fields }{
		{
			[]fields{callOf("write_file", `{"path":"/srv/out/a"}`, ""), {"tool": `{"read_only":true}`}},
			[]fields{
				callOf("write_file", `{"path":"/srv/out/../a"}`, ""), callOf("edit_file", `{}`, ""),
				callOf("move_file", `{"path":"/srv/out/a","source":"/srv/out/a","destination":"/srv/a"}`, ""),
			},
		}, {
			[]fields{{"tool": `{"read_only":true}`}, callOf("create_issue", `{"owner":"acme"}`, "")},
			[]fields{callOf("create_issue", `{"owner":"other"}`, ""), callOf("create_issue", `{}`, "")},
		}, {
			[]fields{{"tool": `{"name":"a","changed":false}`}},
			[]fields{{"tool": `{"name":"a","changed":true}`}},
		}, {
			[]fields{{"secrets": `[{"rule":"jwt","pointer":"/arguments/a"}]`}},
			[]fields{{"secrets": `[{"rule":"private-key","pointer":"/arguments/a"}]`}},
		}, {
			[]fields{{"tool": `{"read_only":false}`, "caller": `{"groups":["ops"]}`}, {"tool": `{"read_only":true}`, "caller": `{"groups":[]}`}},
			[]fields{{"tool": `{"read_only":false}`, "caller": `{"groups":["dev"]}`}},
		}, {
			[]fields{callOf("send_mail", "{}", `{"labels":[]}`), callOf("fetch", "{}", recent("60000"))},
			[]fields{callOf("send_mail", "{}", `{"labels":["read the web"]}`), callOf("fetch", "{}", recent("59999"))},
		}, {
			[]fields{callOf("t", "{}", `{"calls":{"s":{"t":99}}}`)},
			[]fields{callOf("t", "{}", `{"calls":{"s":{"t":100}}}`)},
		}, {
			[]fields{callOf("t", `{"path":"/nobody/a"}`, "")},
			[]fields{callOf("t", `{"path":"/nobody\\.ssh\\id"}`, ""), callOf("t", `{"path":"/nobody/a/../.SSH/id"}`, ""), callOf("t", `{"paths":["/nobody/a","/nobody/.ssh/id"]}`, "")},
		}, {
			[]fields{callOf("t", `{"mode":"safe"}`, "")},
			[]fields{callOf("t", `{"mode":"fast"}`, ""), callOf("t", `{}`, "")},
		},
	}
	blocks := regoBlocks(t, "../../docs/reference/rego.md")
	if len(blocks) != len(examples) {
		t.Fatalf("the page has %d examples, and this test has cases for %d", len(blocks), len(examples))
	}
	for i, block := range blocks {
		set := loadRules(t, block)
		for want, inputs := range map[bool][]fields{true: examples[i].allowed, false: examples[i].denied} {
			for _, in := range inputs {
				if got := mustDecide(t, set, Call, in); got.Allowed != want {
					t.Errorf("%s\non %v: got %+v", block, in, got)
				}
			}
		}
	}
}
