package redact

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/mcphost/mcphost/internal/mcptest"
	"github.com/mcphost/mcphost/internal/secrets"
	"github.com/mcphost/mcphost/internal/state"
)

func TestDocumentedRuleFile(t *testing.T) {
	page, err := os.ReadFile("../../../docs/reference/redaction.md")
	if err != nil {
		t.Fatal(err)
	}
	path := filepath.Join(t.TempDir(), "rules.toml")
	if err := os.WriteFile(path, regexp.MustCompile("(?s)```toml\n(.*?)```").FindSubmatch(page)[1], 0o600); err != nil {
		t.Fatal(err)
	}
	r := *redactor()
	if r.Scanner, err = secrets.New(secrets.Options{RuleFiles: []string{path}}); err != nil {
		t.Fatal(err)
	}
	if got := mcptest.ShortMarkers(r.Text("use acme_" + state.Digest("a")[:32] + ".")); got != "use acme_<acme-token>." {
		t.Errorf("got %s", got)
	}
}
