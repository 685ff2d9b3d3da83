// Command mcphost stands in for an MCP server: it supervises the real one and
// passes every message through limits and Rego policies.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"sync"
	"syscall"
	"time"

	"github.com/mcphost/mcphost/internal/engine"
	"github.com/mcphost/mcphost/internal/guard/redact"
	"github.com/mcphost/mcphost/internal/oplog"
	"github.com/mcphost/mcphost/internal/secrets"
	"github.com/mcphost/mcphost/internal/state"
)

func main() { os.Exit(run()) }

func run() int {
	postponeCollection()
	ctx, stop := cancelOnSignal()
	defer stop()
	err := rootCommand().ExecuteContext(ctx)

	status := 2
	if exit, ok := errors.AsType[*engine.ExitError](err); ok {
		status = exit.Status
	} else if failed, ok := errors.AsType[failure](err); ok {
		status, err = failed.status, failed.cause
	} else if err == nil {
		status = 0
	}
	if err != nil {
		// Through the log, so that a full stderr cannot keep the process alive.
		log := oplog.New(os.Stderr)
		maskSecrets(log)
		log.Report(err)
		log.Flush()
	}
	return status
}

// postponeCollection keeps the first garbage collection out of the start, which
// allocates just enough to cause it.
func postponeCollection() {
	if os.Getenv("GOGC") == "" {
		usual := debug.SetGCPercent(200)
		time.AfterFunc(100*time.Millisecond, func() { debug.SetGCPercent(usual) })
	}
}

// maskSecrets covers the last error, which may quote a flag or a command.
func maskSecrets(log *oplog.Log) {
	if scanner, err := secrets.New(secrets.Options{Given: os.Environ()}); err == nil {
		redactor := &redact.Redactor{Scanner: scanner, Key: sync.OnceValue(func() []byte { return state.Key(log.Unmasked()) })}
		log.NewMask = func() oplog.Mask { return redactor.NewLineMask() }
	}
}

// A failure ends a command with a status other than 2, which is for mistakes
// in flags and files. Without a cause, there is nothing more to say.
type failure struct {
	status int
	cause  error
}

func (f failure) Unwrap() error { return f.cause }

func (f failure) Error() string {
	if f.cause != nil {
		return f.cause.Error()
	}
	return fmt.Sprintf("exit status %d", f.status)
}

// cancelOnSignal returns a context whose cause is the exit status for the first
// signal to stop.
func cancelOnSignal() (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(context.Background())
	// Catching SIGPIPE turns it into a write error. Ignoring it would too, but
	// the server would inherit that.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	signals := make(chan os.Signal, 1)
	for _, s := range []os.Signal{syscall.SIGTERM, os.Interrupt, syscall.SIGHUP} {
		if !signal.Ignored(s) { // as under nohup
			signal.Notify(signals, s)
		}
	}
	go func() {
		select {
		case s := <-signals:
			number, _ := s.(syscall.Signal)
			cancel(failure{status: 128 + int(number)})
		case <-ctx.Done():
		}
	}()
	return ctx, func() { cancel(nil) }
}
