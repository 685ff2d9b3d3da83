package mcphost_test

import (
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	codeBlock = regexp.MustCompile("(?ms)^ *```.*?^ *```")
	codeSpan  = regexp.MustCompile("`[^`\n]*`")
	link      = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	heading   = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notInSlug = regexp.MustCompile(`[^\pL\pN _-]`)
)

// manual lists the README first, and then all other pages.
func manual() []string {
	pages := []string{"README.md", "CHANGELOG.md", "CONTRIBUTING.md"}
	for _, pattern := range []string{"docs/*.md", "docs/*/*.md"} {
		more, _ := filepath.Glob(pattern)
		pages = append(pages, more...)
	}
	return pages
}

func prose(t *testing.T, page string) string {
	t.Helper()
	text, err := os.ReadFile(page)
	if err != nil {
		t.Fatal(err)
	}
	return codeBlock.ReplaceAllString(string(text), "")
}

// anchors names a page's headings as GitHub does.
func anchors(t *testing.T, page string) (names []string) {
	for _, match := range heading.FindAllStringSubmatch(prose(t, page), -1) {
		names = append(names, strings.ReplaceAll(notInSlug.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-"))
	}
	return names
}

// links returns those of a page that stay within the project, with paths from its root.
func links(t *testing.T, page string) (targets []*url.URL) {
	for _, match := range link.FindAllStringSubmatch(codeSpan.ReplaceAllString(prose(t, page), ""), -1) {
		target, err := url.Parse(match[1])
		switch {
		case err != nil:
			t.Errorf("%s: %v", page, err)
			continue
		case target.IsAbs():
			continue
		case target.Path == "":
			target.Path = page
		default:
			target.Path = filepath.Join(filepath.Dir(page), target.Path)
		}
		targets = append(targets, target)
	}
	return targets
}

func TestContentsListEveryPage(t *testing.T) {
	const contents = "docs/README.md"
	listed := links(t, contents)
	for _, page := range manual() {
		page = filepath.Clean(page)
		if filepath.Base(page) != "README.md" && !slices.ContainsFunc(listed, func(u *url.URL) bool { return u.Path == page }) {
			t.Errorf("%s does not link to %s", contents, page)
		}
	}
}

func TestLinksLeadSomewhere(t *testing.T) {
	for _, page := range manual() {
		for _, target := range links(t, page) {
			if _, err := os.Stat(target.Path); err != nil {
				t.Errorf("%s links to %s, which does not exist", page, target.Path)
			} else if target.Fragment != "" && !slices.Contains(anchors(t, target.Path), target.Fragment) {
				t.Errorf("%s links to #%s, which %s does not have", page, target.Fragment, target.Path)
			}
		}
	}
}
