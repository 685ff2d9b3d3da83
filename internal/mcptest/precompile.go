package mcptest

import (
	"fmt"
	"os/exec"
	"runtime/debug"
	"slices"
)

// Precompile puts a plugin's code in a cache, if this test has the race detector. Both
// paths must be absolute.
func Precompile(module, cache string) error {
	build, ok := debug.ReadBuildInfo()
	if !ok || !slices.Contains(build.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		return nil
	}
	const helper = "github.com/mcphost/mcphost/plugins/testdata/precompile"
	if output, err := exec.Command("go", "test", "-race=false", "-vet=off", "-count=1", helper, "-args", module, cache).CombinedOutput(); err != nil {
		return fmt.Errorf("%w\n%s", err, output)
	}
	return nil
}
