package main

import (
	"embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"
)

const module = "github.com/mcphost/mcphost/"

//go:embed policies
var policies embed.FS

// A bench holds what the rows share.
type bench struct {
	dir      string
	other    string // a second mcphost, if any
	duration time.Duration
	results  map[string][]byte // by tool
	clients  []*client         // of the current row
	report   report
}

// A contender is one way to reach the server.
type contender struct {
	name    string
	command []string
	masks   bool
	home    string // its MCPHOST_HOME, if it has one of its own
}

// The contenders' places in a lineup, and so in the report's columns.
const (
	direct = iota
	floor
	baseline
	ours
)

func prepare(dir, other string, duration time.Duration) (*bench, error) {
	b := &bench{dir: dir, other: other, duration: duration}
	for _, c := range b.lineup() {
		b.report.columns = append(b.report.columns, c.name)
	}
	build := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-w", "-o", dir, module+"cmd/mcphost", module+"bench/internal/...")
	build.Env = append(os.Environ(), "CGO_ENABLED=0") // as it is shipped
	if out, err := build.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("%s: %w\n%s", build, err, out)
	}
	var err error
	if b.results, err = makeResults(); err != nil {
		return nil, err
	}
	return b, errors.Join(os.CopyFS(dir, policies), writeResults(b.path("results"), b.results))
}

func (b *bench) path(name string) string { return filepath.Join(b.dir, name) }

// lineup returns every contender. mcphost gets the named files of policies/,
// and its defaults: redaction, pins and the audit log.
func (b *bench) lineup(policies ...string) []contender {
	server := []string{b.path("server"), b.path("results")}
	var flags []string
	for _, name := range policies {
		flags = append(flags, "--policy", b.path("policies/"+name+".rego"))
	}
	hosted := func(name, binary string) contender {
		return contender{name: name, command: slices.Concat([]string{binary}, flags, []string{"--"}, server), masks: true}
	}
	all := []contender{
		direct:   {name: "Direct", command: server},
		floor:    {name: "Floor", command: append([]string{b.path("floor")}, server...)},
		baseline: {name: "Baseline", command: append([]string{b.path("baseline")}, server...)},
		ours:     hosted("mcphost", b.path("mcphost")),
	}
	if b.other != "" {
		all = append(all, hosted("Other", b.other))
	}
	return all
}

// connect opens a session with each contender. They last until hangUp.
func (b *bench) connect(contenders ...contender) ([]*client, error) {
	first := len(b.clients)
	for _, contender := range contenders {
		c, err := b.start(contender)
		if err == nil {
			err = c.finishHandshake()
		}
		if err != nil {
			return nil, err
		}
	}
	return b.clients[first:], nil
}

func (b *bench) hangUp() error {
	var errs []error
	for _, c := range b.clients {
		errs = append(errs, c.close())
	}
	b.clients = nil
	return errors.Join(errs...)
}
