package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"
)

func TestCallIsRefusedWhenTheAuditFileIsFull(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "audit.jsonl")
	p := start(t, hosted(rogueServer(), "--audit="+path))
	p.wantEcho(1)
	info, err := os.Stat(path)
	check(t, err)
	check(t, unix.Prlimit(p.cmd.Process.Pid, unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: uint64(info.Size()), Max: unix.RLIM_INFINITY}, nil))
	p.call(2, "exit", rogueArguments{})
	p.result(2).wantRefusal(t, refusal{Code: "storage_error", Outcome: "not_run"})

	check(t, unix.Prlimit(p.cmd.Process.Pid, unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: unix.RLIM_INFINITY, Max: unix.RLIM_INFINITY}, nil))
	p.wantEcho(3)
	p.finish()
	inHome(t, p.home, "audit", "verify", path)
}
