package e2e

import (
	"bytes"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"
)

// A process is a running command and our ends of its streams. It is stopped and
// reaped when its test ends.
type process struct {
	*lineClient
	cmd            *exec.Cmd
	home           string // its MCPHOST_HOME
	stdout, stderr *os.File
	exited         chan struct{}
	log            logBuffer
}

// start runs a command and collects its stderr.
func start(t *testing.T, c command) *process {
	t.Helper()
	p := startUnread(t, c)
	p.readLog()
	return p
}

// startUnread runs a command whose stderr nobody reads until readLog.
func startUnread(t *testing.T, c command) *process {
	t.Helper()
	check(t, noteInputs())
	p := &process{cmd: exec.Command(c.args[0], c.args[1:]...), home: t.TempDir(), exited: make(chan struct{})}
	races := t.TempDir()
	p.cmd.Env = slices.Concat(os.Environ(), []string{
		"MCPHOST_HOME=" + p.home,
		`GORACE=atexit_sleep_ms=0 log_path="` + filepath.Join(races, "race") + `"`,
	}, c.env)
	// Pipes of our own: exec's are closed by Wait, with output still unread.
	childIn, stdin := pipe(t)
	stdout, childOut := pipe(t)
	stderr, childErr := pipe(t)
	p.lineClient, p.stdout, p.stderr = newLineClient(t, stdin, stdout), stdout, stderr
	p.cmd.Stdin, p.cmd.Stdout, p.cmd.Stderr = childIn, childOut, childErr
	check(t, p.cmd.Start())
	childIn.Close()
	childOut.Close()
	childErr.Close()
	go func() {
		defer close(p.exited)
		_ = p.cmd.Wait() // wantStatus reads the outcome
	}()
	t.Cleanup(func() {
		p.stop()
		reportRaces(t, races)
		if t.Failed() {
			t.Logf("the end of the stderr of %q:\n%s", c.args, p.log.tail(4000))
		}
	})
	return p
}

func pipe(t *testing.T) (r, w *os.File) {
	t.Helper()
	r, w, err := os.Pipe()
	check(t, err)
	t.Cleanup(func() {
		w.Close()
		r.Close()
	})
	return r, w
}

func (p *process) stop() {
	p.hangUp()
	select {
	case <-p.exited:
	case <-time.After(patience):
		p.t.Errorf("%s outlived its stdin", p.cmd.Path)
		_ = p.cmd.Process.Kill() // it may have just exited
		<-p.exited
	}
}

// reportRaces reads files, as a test may leave stderr unread or kill the process.
func reportRaces(t *testing.T, dir string) {
	reports, err := os.ReadDir(dir)
	check(t, err)
	for _, report := range reports {
		text, err := os.ReadFile(filepath.Join(dir, report.Name()))
		check(t, err)
		t.Errorf("%s", text)
	}
}

// wantStatus waits for the process to exit. Death by a signal is -1.
func (p *process) wantStatus(want int) {
	p.t.Helper()
	got := await(p.t, "the exit", func() int {
		<-p.exited
		return p.cmd.ProcessState.ExitCode()
	})
	if got != want {
		p.t.Errorf("exit status %d, want %d", got, want)
	}
}

// finish ends the session as a client does, and expects nothing more of it.
func (p *process) finish() {
	p.t.Helper()
	p.hangUp()
	p.wantEOF()
	p.wantStatus(0)
}

func (p *process) readLog() {
	go func() { _, _ = io.Copy(&p.log, p.stderr) }() // until the pipe is closed
}

func (p *process) awaitLog(text string) {
	p.t.Helper()
	eventually(p.t, "the log to say "+text, func() bool { return p.log.count(text) > 0 })
}

// A logBuffer can be searched while it is being written.
type logBuffer struct {
	mu   sync.Mutex
	text []byte
}

func (b *logBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.text = append(b.text, p...)
	return len(p), nil
}

func (b *logBuffer) count(text string) int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return bytes.Count(b.text, []byte(text))
}

func (b *logBuffer) tail(size int) string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return string(b.text[max(0, len(b.text)-size):])
}
