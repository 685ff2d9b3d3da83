package sandbox

import (
	"testing"

	"github.com/mcphost/mcphost/proctree"
)

func TestWhatALauncherDoesInPassingIsNotReported(t *testing.T) {
	for _, c := range []struct {
		program   string
		kind      Kind
		path      string
		isRoutine bool
	}{
		{"uvx", Read, "/ada/.cargo/bin", true},
		{"uvx", Read, "/ada/.cargo/bin/python3", false},
		{"uvx", Write, "/ada/.cargo/bin", false},
		{"node", Read, "/ada/.cargo/bin", false},
		{"uvx", Write, "/ada/.local/share", true},
		{"uvx", Read, "/ada/.local/share", false},
		{"uvx", Write, "/ada/.local/share/notes", false},
		{"npx", Read, "/ada/app/package.json", true},
		{"node", Read, "/ada/app/package.json", false},
	} {
		s := Sandbox{
			grants:  &grants{userHome: "/ada"},
			command: proctree.Command{Path: "/bin/" + c.program, Dir: "/ada/app", Env: []string{"PATH=/bin:/ada/.cargo/bin"}},
		}
		if s.routine().includes(c.kind, c.path) != c.isRoutine {
			t.Errorf("%+v", c)
		}
	}
}
