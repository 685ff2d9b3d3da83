//go:build unix

package e2e

import (
	"os/signal"
	"syscall"
	"testing"
)

func (p *process) signal(s syscall.Signal) {
	p.t.Helper()
	check(p.t, p.cmd.Process.Signal(s))
}

func TestSignalEndsASessionWithACallPending(t *testing.T) {
	t.Parallel()
	for _, s := range []syscall.Signal{syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP} {
		t.Run(s.String(), func(t *testing.T) {
			if signal.Ignored(s) {
				t.Skip("the tests were started with this signal ignored, and mcphost inherits that")
			}
			p := start(t, hosted(rogueServer()))
			p.call(1, "hang", rogueArguments{})
			p.awaitLog("rogue got tools/call hang")
			p.signal(s)
			p.wantStatus(128 + int(s))
		})
	}
}

func TestStatusOfAServerKilledBySignal(t *testing.T) {
	t.Parallel()
	p := start(t, hosted(command{args: []string{"sh", "-c", "kill -KILL $$"}}, "--no-restart"))
	p.wantStatus(128 + int(syscall.SIGKILL))
}
