package e2e

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"
)

// This file gives the rogue server processes to leave behind. All of them
// ignore EOF and hold its stdout and stderr open.

func init() {
	roles["offspring"] = runOffspring
	rogueTools["spawn"] = func(id int, a rogueArguments) {
		spawn(a.Text)
		fmt.Println(textReply(id, "spawned"))
	}
}

// The kinds of offspring.
const (
	meek     = "meek"     // dies of SIGTERM
	stubborn = "stubborn" // ignores it
	daemon   = "daemon"   // ignores it, in its own session, and its parent has exited
	forker   = "forker"   // starts a daemon and exits
)

func offspring(kind string) command { return role("offspring", kind) }

// spawn returns once the offspring has settled in, which it shows by closing
// descriptor 3.
func spawn(kind string) {
	ready, settling, err := os.Pipe()
	if err != nil {
		panic(err)
	}
	cmd := exec.Command("/proc/self/exe")
	cmd.Args = []string{os.Args[0], "role", "offspring", kind}
	cmd.Stdout, cmd.Stderr, cmd.ExtraFiles = os.Stdout, os.Stderr, []*os.File{settling}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: kind == daemon}
	if err := cmd.Start(); err != nil {
		panic(err)
	}
	settling.Close()
	_, _ = io.Copy(io.Discard, ready)
	if kind == forker {
		_ = cmd.Wait()
	}
}

func runOffspring(args []string) {
	switch args[0] {
	case forker:
		syscall.CloseOnExec(3)
		spawn(daemon)
		return
	case stubborn, daemon:
		signal.Ignore(syscall.SIGTERM, syscall.SIGHUP, syscall.SIGINT)
	}
	syscall.Close(3)
	time.Sleep(roleLifetime)
}

// spawn has the rogue server start offspring of the given kind.
func (c *lineClient) spawn(id int, kind string) {
	c.t.Helper()
	c.call(id, "spawn", rogueArguments{Text: kind})
	c.wantLine(textReply(id, "spawned"))
}
