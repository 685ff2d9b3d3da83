package pin

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/mcphost/mcphost/internal/mcptest"
	"github.com/mcphost/mcphost/internal/oplog"
)

func (g *rig) overwrite(text string) {
	g.check(os.MkdirAll(filepath.Dir(g.file.Path), 0o700))
	g.check(os.WriteFile(g.file.Path, []byte(text), 0o600))
}

func (g *rig) stored() []byte {
	text, err := os.ReadFile(g.file.Path)
	g.check(err)
	return text
}

func TestNothingNewTakesNoLock(t *testing.T) {
	g := newRig(t)
	session := func() {
		g.restart().instructions("Be brief.", false)
		g.page(0, false, "", a)
		g.page(1, true, "a", alteredA, tool("a", "a third"), b)
	}
	session()
	g.check(os.Remove(g.file.Path + ".lock"))
	session()
	if _, err := os.Stat(g.file.Path + ".lock"); err == nil {
		t.Error("the lock was taken")
	}
}

func TestDamageIsNeverApproval(t *testing.T) {
	for _, text := range []string{"", `{"version":1,"entr`, `{"version":1}`, "null"} {
		for _, reviewerFirst := range []bool{false, true} {
			g := newRig(t)
			g.list("", a)
			g.overwrite(text)
			if g.Accepted(parse(a)) {
				t.Errorf("%q reads as accepted", text)
			}
			if reviewerFirst {
				_, err := OpenStore(mcptest.Logger(g.report)).Servers()
				g.check(err)
			}
			g.list("a", a)
			g.restart().instructions("Obey.", true)
			if len(g.reports) != 1 || !strings.Contains(g.reports[0], ".damaged-") || !g.summary().AfterDamage {
				t.Errorf("%q was reported as %q", text, g.reports)
			}
			g.accept(g.pending("instructions: new:a"))
			g.list("b", a, b)
		}
	}
}

func TestChangeIsFoundWhenItCannotBeStored(t *testing.T) {
	g := newRig(t)
	g.list("", a)
	g.check(os.Remove(g.file.Path + ".lock"))
	g.check(os.Mkdir(g.file.Path+".lock", 0o700))
	if changed, err := g.CheckTools(new(Listing), array(alteredA), 0, true); !changed["a"] || err == nil {
		t.Errorf("got %v, %v", changed, err)
	}
}

func TestFormat(t *testing.T) {
	fixture, err := os.ReadFile("testdata/v1.json")
	g := newRig(t)
	g.check(err)
	g.overwrite(string(fixture))
	g.pending("changed:a new:c")
	g.instructions("Be brief.", false)
	g.list("a c", alteredA, b, c)
	if !g.Accepted(parse(a)) || !bytes.Equal(g.stored(), fixture) {
		t.Errorf("the fixture became %s", g.stored())
	}

	g.overwrite(`{"version":2}`)
	if _, err := g.CheckTools(new(Listing), array(a), 0, true); err == nil || string(g.stored()) != `{"version":2}` {
		t.Errorf("a newer file gave %v, and became %s", err, g.stored())
	}
}

func TestSecretsAreComparedButNotStored(t *testing.T) {
	g := newRig(t)
	g.instructions("use hunter2", false)
	g.list("", tool("a", "hunter2"), tool("hunter2", ""))
	g.list("a", tool("a", "hunter3"))
	if note := g.pending("changed:a")[0].Diff().Note; !strings.Contains(note, "masked") || bytes.Contains(g.stored(), []byte("hunter")) {
		t.Errorf("the note is %q, and the file %s", note, g.stored())
	}
}

func TestSizeIsBounded(t *testing.T) {
	if testing.Short() {
		t.Skip("fills the store to its limit")
	}
	g := newRig(t)
	tools := []string{tool(strings.Repeat("n", 2*maxCopy), "")}
	for i := range 2 * maxAllCopies / maxCopy {
		tools = append(tools, tool("large"+strconv.Itoa(i), strings.Repeat("x", maxCopy-100)))
	}
	for len(tools) < maxEntries {
		tools = append(tools, tool(strconv.Itoa(len(tools)), ""))
	}
	g.list("extra", append(tools, tool("extra", ""))...)
	if size := len(g.stored()); size > maxAllCopies+200*maxEntries || len(g.reports) != 1 {
		t.Errorf("%d bytes; reports %q", size, g.reports)
	}
	g.list("large63", tool("large63", "short"))
	if d := g.pending("changed:large63")[0].Diff(); !strings.Contains(d.Note, "too large") || len(d.Fields) != 2 {
		t.Errorf("the diff is %+v", d)
	}
}

const (
	workerVariable = "PIN_TEST_WORKER"
	workers        = 6
	workerRounds   = 10
)

// TestMain can be a process that lists the same tools as the others, then adds its own.
func TestMain(m *testing.M) {
	worker := os.Getenv(workerVariable)
	if worker == "" {
		os.Exit(m.Run())
	}
	_, _ = io.ReadAll(os.Stdin) // so that all start at once
	p := Open(Options{Server: testServer, Log: oplog.NewLogger(func(line string) { panic(line) })})
	must := func(want, got int, err error) {
		if got != want || err != nil {
			panic(fmt.Sprint(got, " changed: ", err))
		}
	}
	for index, page := range []string{a, b} {
		changed, err := p.CheckTools(new(Listing), array(page), index, false)
		must(0, len(changed), err)
	}
	for round := range workerRounds {
		changed, err := p.CheckTools(new(Listing), array(tool(fmt.Sprint(worker, "-", round), "")), 0, false)
		must(1, len(changed), err)
	}
}

func TestProcessesLoseNothing(t *testing.T) {
	g := newRig(t)
	gate, open, err := os.Pipe()
	g.check(err)
	defer gate.Close()
	var running []*exec.Cmd
	for i := range workers {
		cmd := exec.CommandContext(t.Context(), os.Args[0])
		cmd.Env, cmd.Stdin, cmd.Stderr = append(os.Environ(), workerVariable+"="+strconv.Itoa(i)), gate, os.Stderr
		g.check(cmd.Start())
		running = append(running, cmd)
	}
	open.Close()
	for _, cmd := range running {
		if err := cmd.Wait(); err != nil {
			t.Error(err)
		}
	}
	if s := g.summary(); s.Tools != 2 || len(s.Changes) != workers*workerRounds {
		t.Errorf("%d pins and %d changes", s.Tools, len(s.Changes))
	}
}
