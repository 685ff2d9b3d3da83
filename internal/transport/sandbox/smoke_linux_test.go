package sandbox

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/mcphost/mcphost/internal/transport/sandbox/egress"
	"github.com/mcphost/mcphost/proctree"
)

func TestAShellReachesOnlyItsGrants(t *testing.T) {
	if err := thisSystem().supports(false); err != nil {
		t.Skip(err)
	}
	gateway, _ := egress.New(egress.Config{})
	defer gateway.Close()
	bare := thisSystem()
	bare.noNamespaces = errors.New("denied")
	for _, sys := range []system{thisSystem(), bare} {
		dir := t.TempDir()
		_ = os.WriteFile(dir+"/decoy", []byte("decoy"), 0o600)
		s, err := prepare(Spec{Gateway: gateway, Report: func(a Access) { t.Log(a) }, Write: []string{dir + "/out"}, Private: filepath.Join(dir, "own/p"), Hidden: []string{dir + "/own"}},
			proctree.Command{Path: "/bin/sh", Args: []string{"sh", "-c", "cat decoy; echo a >out/a; echo b >~/b; cat out/a ~/b; exit 3"}, Dir: dir, Env: []string{"PATH=/usr/bin:/bin"}}, sys)
		if err != nil {
			t.Fatal(err)
		}
		tree, err := s.Start()
		if err != nil {
			t.Fatal(err)
		}
		out, _ := io.ReadAll(tree.Stdout)
		if problems, _ := io.ReadAll(tree.Stderr); string(out) != "a\nb\n" || tree.Wait() != 3 {
			t.Errorf("%v: %s%s", s.Boundaries(), out, problems)
		}
	}
}

func TestCheckRuns(t *testing.T) {
	for _, f := range Check() {
		if (f.Missing == nil) != (Missing(f.Boundary) == nil) {
			t.Error(Describe(), f)
		}
	}
}
