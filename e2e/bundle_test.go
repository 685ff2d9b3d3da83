package e2e

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestNoServerStartsWithoutItsBundle(t *testing.T) {
	t.Parallel()
	bundles := httptest.NewServer(http.NotFoundHandler())
	defer bundles.Close()
	home := t.TempDir()
	key := filepath.Join(home, "secret")
	check(t, os.WriteFile(key, []byte(filler(40)), 0o600))
	policy, server := "--policy="+bundles.URL+"/live.tar.gz?sig=hunter2", []string{"--", binaries.plain, "demo-server"}
	wantContains(t, "the error", refusedIn(t, home, append([]string{"tools", policy}, server...)...), "must be signed")
	out := refusedIn(t, home, append([]string{"tools", policy, "--bundle-key", key}, server...)...) +
		refusedIn(t, home, "policy", "check", policy, "--bundle-key", key) + inHome(t, home, "status")
	if strings.Count(out, "HTTP 404") != 3 || !strings.Contains(out, "has never loaded") || strings.Contains(out, "hunter2") {
		t.Errorf("each command should give the cause, and none the URL's secret:\n%s", out)
	}
}
