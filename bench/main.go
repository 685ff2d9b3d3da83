// Command bench measures the built mcphost against a direct connection, a relay
// that only copies bytes, and a proxy made of go-sdk. See docs/performance.md.
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"
)

// A row is one experiment, which adds lines to the report.
type row struct {
	name string
	run  func(*bench) error
}

var rows = []row{
	{"small", underOneRule("Small call", "small")},
	{"rules", (*bench).fifteenRules},
	{"paths", (*bench).pathPolicies},
	{"64KiB", underOneRule("64 KiB of source code", "64KiB")},
	{"1MiB", underOneRule("1 MiB of source code", "1MiB")},
	{"prose", underOneRule("1 MiB of prose", "prose")},
	{"log", underOneRule("1 MiB of a web server's log", "log")},
	{"10MiB", (*bench).scaling},
	{"values", underOneRule("4 MiB of small values", "values")},
	{"unread", (*bench).unreadResult},
	{"parallel", (*bench).throughput},
	{"observed", func(b *bench) error { return errors.Join(b.observedCall(), b.fleetMember()) }},
	{"start", (*bench).startUp},
	{"idle", (*bench).idleMemory},
	{"peak", (*bench).peakMemory},
	{"sandbox", (*bench).confinement},
}

// isolatedWord starts the arguments of the copy of this program that -serve runs.
const isolatedWord = "isolated"

func main() {
	if err := run(os.Args[1:], os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(args []string, out io.Writer) error {
	if len(args) == 4 && args[0] == isolatedWord {
		return runIsolated(args[1:], out)
	}
	var names []string
	for _, r := range rows {
		names = append(names, r.name)
	}
	flags := flag.NewFlagSet("bench", flag.ExitOnError)
	chosen := flags.String("rows", strings.Join(names, ","), "the `rows` to measure")
	duration := flags.Duration("time", 8*time.Second, "how long to measure each row")
	other := flags.String("other", "", "another mcphost `binary`, to measure beside the one built from this checkout")
	serve := flags.Bool("serve", false, "measure mcphost serve beside other HTTP gateways, in the place of the rows")
	_ = flags.Parse(args) // it exits on an error

	var todo []row
	for name := range strings.SplitSeq(*chosen, ",") {
		i := slices.Index(names, name)
		if i < 0 {
			return fmt.Errorf("there is no row %q; the rows are %s", name, strings.Join(names, ", "))
		}
		todo = append(todo, rows[i])
	}
	dir, err := os.MkdirTemp("", "mcphost-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	b, err := prepare(dir, *other, *duration)
	if err != nil {
		return err
	}
	if *serve {
		return b.isolateGateways(out)
	}
	for _, r := range todo {
		if err := errors.Join(r.run(b), b.hangUp()); err != nil {
			return fmt.Errorf("%s: %w", r.name, err)
		}
	}
	return b.report.print(out)
}
