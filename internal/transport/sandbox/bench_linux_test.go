package sandbox

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/mcphost/mcphost/proctree"
)

// cpuTime is that of this process and of all that it has waited for.
func cpuTime() (total time.Duration) {
	for _, who := range []int{unix.RUSAGE_SELF, unix.RUSAGE_CHILDREN} {
		var usage unix.Rusage
		_ = unix.Getrusage(who, &usage)
		total += time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	return total
}

// BenchmarkCPU prints the CPU time of mcphost's side and the server's together,
// for a start and for each thing that a server does.
func BenchmarkCPU(b *testing.B) {
	if os.Getenv(roleVariable) != "isolated" {
		fmt.Println(runIsolated(b, ordinary, "-test.run=^$", "-test.bench=CPU", "-test.benchtime=1x"))
		b.SkipNow()
	}
	w := newWorld(b)
	spec := w.spec(false)
	starters := []func(proctree.Command) (*proctree.Tree, error){proctree.Start}
	for _, weak := range []weakening{{noNamespaces: true}, {}} {
		sys := weak.apply(b)
		starters = append(starters, func(command proctree.Command) (*proctree.Tree, error) {
			probeSystem() // as the first start of a process does
			return w.prepare(spec, command, sys).Start()
		})
	}
	path, err := exec.LookPath("true")
	must(b, err)
	fmt.Printf("%-12s %12s %14s %12s\n", "median", "unconfined", "no namespaces", "namespaces")
	for _, job := range []struct {
		name          string
		rounds, times int
	}{{"start", 101, 1}, {"connection", 5, 500}, {"open", 5, 3000}, {"message", 11, 10000}} {
		samples := make([][]time.Duration, len(starters))
		for range job.rounds {
			for i, start := range starters { // in turns, so that other load falls on all alike
				command := w.server("repeat")
				if job.name == "start" {
					command.Path, command.Args = path, nil
				}
				began := cpuTime()
				tree, err := start(command)
				must(b, err)
				answers := bufio.NewReader(tree.Stdout)
				for n := 0; job.name != "start" && n < job.times; n++ {
					_, _ = io.WriteString(tree.Stdin, job.name+"\n")
					if answer, _ := answers.ReadString('\n'); answer != "<nil>\n" {
						b.Fatal(answer)
					}
				}
				must(b, tree.Stop())
				_, _ = io.Copy(io.Discard, io.MultiReader(answers, tree.Stderr))
				samples[i] = append(samples[i], (cpuTime()-began)/time.Duration(job.times))
			}
		}
		median := func(i int) time.Duration { return slices.Sorted(slices.Values(samples[i]))[job.rounds/2] }
		fmt.Printf("%-12s %12v %14v %12v\n", job.name, median(0), median(1), median(2))
	}
}

// repeat does the job on each line of stdin, and answers.
func (a actor) repeat() error {
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		var err error
		switch lines.Text() {
		case "connection":
			err = echoes("tcp", grantedAddress)
		case "open":
			err = readsDecoy(a.path("read/file"))
		}
		fmt.Println(err)
	}
	return nil
}
