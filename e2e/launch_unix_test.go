//go:build unix

package e2e

import (
	"os"
	"path/filepath"
	"testing"
)

func TestCommandOnABarePath(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	check(t, os.Symlink(binaries.self, filepath.Join(dir, "server")))
	check(t, os.WriteFile(filepath.Join(dir, "notes"), nil, 0o600))
	onPath := func(args ...string) command { return hosted(command{args, []string{"PATH=" + dir}}) }

	t.Run("found", func(t *testing.T) {
		p := start(t, onPath("server", "role", "rogue"))
		p.wantEcho(1)
		p.finish()
	})
	t.Run("missing", func(t *testing.T) {
		p := start(t, onPath("no-such-server"))
		p.wantStatus(127)
		p.awaitLog("no-such-server")
		p.awaitLog(dir)
		p.wantEOF()
	})
	t.Run("not executable", func(t *testing.T) {
		p := start(t, onPath(filepath.Join(dir, "notes")))
		p.wantStatus(126)
		p.awaitLog("notes")
		p.wantEOF()
	})
}
