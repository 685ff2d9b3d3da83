// Package precompile fills a cache with a module's code, for tests that run under the race
// detector and would take ten times as long to compile it. It is a test itself because the
// cache's key depends on the build information, which in tests names no dependencies.
package precompile

import (
	"flag"
	"testing"

	"github.com/mcphost/mcphost/plugins"
)

func TestTheModuleCompiles(t *testing.T) {
	if _, err := plugins.Inspect(t.Context(), plugins.Options{Path: flag.Arg(0), CacheDir: flag.Arg(1)}); err != nil {
		t.Fatal(err)
	}
}
