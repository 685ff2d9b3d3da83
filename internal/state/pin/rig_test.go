package pin

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/mcphost/mcphost/internal/mcptest"
	"github.com/mcphost/mcphost/internal/state"
	"github.com/mcphost/mcphost/internal/wire"
)

var testServer = state.NewServer("notes", []string{"notes-server"}, []string{"notes-server"})

// A rig is a home folder, and one process's pins in it.
type rig struct {
	*Pins
	t       *testing.T
	reports []string
	listing Listing
}

func newRig(t *testing.T) *rig {
	t.Setenv("MCPHOST_HOME", t.TempDir())
	return (&rig{t: t}).restart()
}

// restart forgets all that is not on disk.
func (g *rig) restart() *rig {
	g.listing = Listing{}
	g.Pins = Open(Options{Server: testServer, Log: mcptest.Logger(g.report), Mask: strings.NewReplacer("hunter2", "[MASK]", "hunter3", "[MASK]").Replace})
	return g
}

func (g *rig) report(format string, args ...any) {
	g.reports = append(g.reports, fmt.Sprintf(format, args...))
}

func (g *rig) check(err error) {
	g.t.Helper()
	if err != nil {
		g.t.Fatal(err)
	}
}

func tool(name, description string) string {
	return fmt.Sprintf(`{"name":%s,"description":%s}`, wire.Quote(name), wire.Quote(description))
}

func parse(text string) wire.Value { return wire.ParseValue([]byte(text)) }

func array(tools ...string) wire.Value { return parse("[" + strings.Join(tools, ",") + "]") }

// page shows a page, and wants those names to have changed.
func (g *rig) page(index int, last bool, want string, tools ...string) {
	g.t.Helper()
	changed, err := g.CheckTools(&g.listing, array(tools...), index, last)
	g.check(err)
	if got := strings.Join(slices.Sorted(maps.Keys(changed)), " "); got != want {
		g.t.Errorf("changed: %.200q, want %q", got, want)
	}
}

func (g *rig) list(want string, tools ...string) {
	g.t.Helper()
	g.page(0, true, want, tools...)
}

func (g *rig) instructions(text string, want bool) {
	g.t.Helper()
	if changed, err := g.CheckInstructions(text); changed != want || err != nil {
		g.t.Errorf("instructions %q: changed is %t, %v", text, changed, err)
	}
}

func (g *rig) summary() Summary {
	g.t.Helper()
	servers, err := OpenStore(mcptest.Logger(g.report)).Servers()
	if err != nil || len(servers) != 1 {
		g.t.Fatalf("%d servers, %v", len(servers), err)
	}
	return servers[0]
}

func (g *rig) pending(want string) []Change {
	g.t.Helper()
	changes := g.summary().Changes
	var words []string
	for _, c := range changes {
		words = append(words, string(c.Kind)+":"+c.Tool)
	}
	if got := strings.Join(words, " "); got != want {
		g.t.Fatalf("pending: %q, want %q", got, want)
	}
	return changes
}

func (g *rig) accept(changes []Change) {
	g.t.Helper()
	g.check(OpenStore(mcptest.Logger(g.report)).Accept("page", testServer, changes...))
}
