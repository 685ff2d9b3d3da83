package mcphost_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/mcphost/mcphost/"

// layers lists our packages from the top down. Each may import only those in
// later layers.
var layers = []string{
	"bench cmd/mcphost",
	"host",
	"policy",
	"internal/engine cmd/mcphost/internal/demo cmd/mcphost/internal/ui",
	"internal/relay internal/review internal/fleet",
	"internal/guard",
	"internal/state/approval internal/guard/summary internal/guard/filter internal/state/pin internal/guard/redact",
	"internal/state/audit internal/transport/credentials",
	"internal/mux internal/transport/serve internal/transport/remote cmd/mcphost/internal/install internal/state/recording internal/state/status",
	"internal/config internal/telemetry",
	"cmd/mcphost/internal/fetch cmd/mcphost/internal/scaffold cmd/mcphost/internal/scaffold/starter examples/plugins/approve examples/plugins/budget examples/plugins/pseudonym examples/plugins/redact",
	"plugins internal/state/postgres internal/transport/sandbox internal/transport/sandbox/suggest internal/opa internal/guard/catalog internal/config/limits internal/secrets internal/guard/history internal/guard/ownfiles internal/transport/stdio internal/transport/local",
	"internal/config/dialect internal/transport/mirror internal/transport/sandbox/egress internal/targets internal/mcptest",
	"examples/policies internal/mcptest/authtest internal/opa/shell internal/targets/realpath internal/opa/sql internal/oplog internal/spelling internal/state internal/wire plugins/guest sdk proctree",
	"internal/lazyregexp internal/transport/sandbox/seatbelt",
}

// forbidden names what a package must not import, nor anything below those paths. The
// relay never decides, and the guard never holds a connection.
var forbidden = map[string]string{
	"internal/relay": "internal/opa plugins internal/guard/redact internal/guard/filter internal/state/audit",
	"internal/guard": "internal/relay internal/transport internal/mux",
}

// importers names the only packages that may use a heavy dependency.
var importers = map[string]string{
	"github.com/open-policy-agent/opa":       "internal/opa",
	"github.com/tetratelabs/wazero":          "plugins",
	"github.com/sqlc-dev/meyer":              "internal/opa/sql",
	"oras.land/oras-go":                      "cmd/mcphost/internal/fetch",
	"github.com/jackc/pgx":                   "internal/state/postgres",
	"mvdan.cc/sh":                            "internal/opa/shell",
	"github.com/modelcontextprotocol/go-sdk": "bench cmd/mcphost cmd/mcphost/internal/demo internal/transport/credentials",
}

// owner counts a package's private helpers as part of it.
func owner(name string) string {
	if layerOf(name) >= 0 {
		return name
	}
	parent, _, _ := strings.Cut(name, "/internal/")
	return parent
}

func layerOf(name string) int {
	return slices.IndexFunc(layers, func(layer string) bool { return slices.Contains(strings.Fields(layer), name) })
}

func isWithin(name, folder string) bool { return name == folder || strings.HasPrefix(name, folder+"/") }

func isForbidden(name, imported string) bool {
	for folder, paths := range forbidden {
		if isWithin(name, folder) && slices.ContainsFunc(strings.Fields(paths), func(path string) bool { return isWithin(imported, path) }) {
			return true
		}
	}
	return false
}

func TestImportsRunOneWay(t *testing.T) {
	list, err := exec.Command("go", "list", "-f", `{{if .GoFiles}}{{.ImportPath}} {{join .Imports " "}}{{end}}`, "./...").Output()
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(list)) {
		fields := strings.Fields(line)
		name := owner(strings.TrimPrefix(fields[0], module))
		if layerOf(name) < 0 && len(fields) > 1 {
			t.Errorf("%s is in no layer", name)
		}
		for _, imported := range fields[1:] {
			ours, isOurs := strings.CutPrefix(imported, module)
			if isOurs && owner(ours) != name && layerOf(ours) <= layerOf(name) {
				t.Errorf("%s imports %s, which is not below it", name, ours)
			}
			if isOurs && isForbidden(name, ours) {
				t.Errorf("%s imports %s, which it must not know of", name, ours)
			}
			for dependency, allowed := range importers {
				if strings.HasPrefix(imported, dependency) && !slices.Contains(strings.Fields(allowed), name) {
					t.Errorf("%s imports %s, which only %s may", name, imported, allowed)
				}
			}
		}
	}
}
