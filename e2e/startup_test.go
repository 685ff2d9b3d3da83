package e2e

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"slices"
	"testing"
	"time"
)

// BenchmarkStart reports the median time from starting a command to its answer to
// initialize. The variants take turns, so that noise falls on all alike.
func BenchmarkStart(b *testing.B) {
	variants := map[string]command{
		"direct":     rogueServer(),
		"redact-off": hosted(rogueServer(), "--redact=off"),
		"default":    hosted(rogueServer()),
	}
	env := append(os.Environ(), "MCPHOST_HOME="+b.TempDir())
	times := map[string][]time.Duration{}
	for b.Loop() {
		for name, c := range variants {
			times[name] = append(times[name], timeToInitialize(b, c, env))
		}
	}
	for name, all := range times {
		slices.Sort(all)
		b.ReportMetric(all[len(all)/2].Seconds()*1000, "ms-"+name)
	}
}

func timeToInitialize(b *testing.B, c command, env []string) time.Duration {
	cmd := exec.Command(c.args[0], c.args[1:]...)
	cmd.Env = env
	in, _ := cmd.StdinPipe() // Start reports what goes wrong
	out, _ := cmd.StdoutPipe()
	began := time.Now()
	if err := cmd.Start(); err != nil {
		b.Fatal(err)
	}
	_, _ = io.WriteString(in, `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{}}`+"\n")
	_, readErr := bufio.NewReader(out).ReadString('\n')
	took := time.Since(began)
	in.Close()
	if err := cmd.Wait(); err != nil || readErr != nil {
		b.Fatal(readErr, err)
	}
	return took
}
