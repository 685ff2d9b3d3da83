package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestHugeFilesAreRefusedBeforeTheyAreParsed(t *testing.T) {
	t.Parallel()
	home := t.TempDir()
	config, rules := filepath.Join(home, "values.json"), filepath.Join(home, "rules.toml")
	check(t, os.WriteFile(config, []byte(`{"history": [`+strings.Repeat("0,", 2_000_000)+`0]}`), 0o600))
	wantContains(t, "the error", refusedIn(t, home, "tools", "--config", config), "more than 1000000 values")
	check(t, os.WriteFile(rules, nil, 0o600))
	check(t, os.Truncate(rules, 64<<20))
	wantContains(t, "the error", refusedIn(t, home, "tools", "--redact-rules", rules, "--", binaries.plain, "demo-server"), "larger than 4 MiB")
}
