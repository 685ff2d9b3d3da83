package credentials

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mcphost/mcphost/proctree"
)

const (
	helperPatience  = 10 * time.Second
	maxHelperOutput = 64 << 10
	maxHelperStderr = 2 << 10
)

// A helper is the command that headersHelper names, and what it last printed.
type helper struct {
	Options
	patience time.Duration
	turn     *turn
	printed  atomic.Pointer[http.Header] // nil if it must run first
	// authorizes is set if it last printed Authorization. A Reset leaves it.
	authorizes atomic.Bool
	ran        atomic.Int64 // when it last did, in nanoseconds since 1970
}

// headers returns what the helper printed, and runs it if need be.
func (h *helper) headers(ctx context.Context) (http.Header, error) {
	for {
		if printed := h.printed.Load(); printed != nil {
			return *printed, nil
		}
		if err := h.rerun(ctx, func(http.Header) bool { return false }); err != nil {
			return nil, err
		}
	}
}

// renew runs the helper again, unless it has replaced what was sent already. It
// reports whether there is something new to send.
func (h *helper) renew(ctx context.Context, sent http.Header) (bool, error) {
	wasSent := func(printed http.Header) bool {
		for name := range printed {
			if sent.Get(name) != printed.Get(name) {
				return false
			}
		}
		return true
	}
	if err := h.rerun(ctx, wasSent); err != nil {
		return false, err
	}
	printed, err := h.headers(ctx)
	return !wasSent(printed), err
}

func (h *helper) rerun(ctx context.Context, isStale func(http.Header) bool) error {
	return h.turn.do(ctx, func() error {
		if printed := h.printed.Load(); printed != nil && !isStale(*printed) {
			return nil
		}
		output, err := h.run(ctx)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		var header http.Header
		if err == nil {
			header, err = parseHelperOutput(output)
		}
		if err != nil {
			return fmt.Errorf("the headersHelper of %s %w; ask the user to run it by hand and fix it", h.Server.Name, err)
		}
		h.learnAll(header)
		h.authorizes.Store(hasAuthorization(header))
		if h.Reuse > 0 {
			h.ran.Store(time.Now().UnixNano())
		}
		h.printed.Store(&header)
		return nil
	})
}

func parseHelperOutput(output []byte) (http.Header, error) {
	var values map[string]string
	if json.Unmarshal(bytes.TrimPrefix(output, []byte("\ufeff")), &values) != nil || values == nil {
		return nil, errors.New(`did not print one JSON object of strings, such as {"Authorization": "Bearer …"}`)
	}
	header, err := toHeader(values)
	if err != nil {
		return nil, fmt.Errorf("printed headers that include %w", err)
	}
	return header, nil
}

func (h *helper) run(ctx context.Context) ([]byte, error) {
	tree, err := h.start()
	if err != nil {
		h.Log.Warn("cannot start the headersHelper", "error", err)
		return nil, errors.New("could not be started")
	}
	_ = tree.Stdin.Close()
	ctx, cancel := context.WithTimeoutCause(ctx, h.patience, fmt.Errorf("did not finish within %v", h.patience))
	defer cancel()

	var output, complaint []byte
	var readers sync.WaitGroup
	readers.Go(func() { complaint = readHead(tree.Stderr, maxHelperStderr, func() {}) })
	readers.Go(func() { output = readHead(tree.Stdout, maxHelperOutput+1, cancel) })
	exited := make(chan int, 1)
	go func() { exited <- tree.Wait() }()

	status := 0
	select {
	case status = <-exited:
	case <-ctx.Done():
		err = context.Cause(ctx)
	}
	if err := tree.Stop(); err != nil {
		h.Log.Warn("cannot stop the headersHelper", "error", err)
		return nil, errors.New("could not be stopped")
	}
	readers.Wait()
	switch {
	case len(output) > maxHelperOutput:
		err = fmt.Errorf("printed more than %d KiB", maxHelperOutput>>10)
	case status != 0:
		err = fmt.Errorf("exited with status %d", status)
	}
	if complaint = bytes.TrimSpace(complaint); err != nil && len(complaint) > 0 {
		h.Log.Warn("the headersHelper wrote", "stderr", string(complaint))
	}
	return output, err
}

// readHead reads to the end, keeps the first limit bytes, and calls full on
// reaching that many.
func readHead(r io.Reader, limit int, full func()) []byte {
	head, _ := io.ReadAll(io.LimitReader(r, int64(limit)))
	if len(head) == limit {
		full()
	}
	_, _ = io.Copy(io.Discard, r)
	return head
}

func (h *helper) start() (*proctree.Tree, error) {
	env, script := h.Server.Env, h.Server.Remote.HeadersHelper
	if env == nil {
		env = os.Environ()
	}
	// Helpers written for Claude Code tell by these which server they serve.
	env = append(slices.Clip(env), "CLAUDE_CODE_MCP_SERVER_NAME="+h.Server.Name, "CLAUDE_CODE_MCP_SERVER_URL="+h.Server.Remote.URL)
	env = append(env, "MCPHOST_CALLER="+string(h.Caller.Input()))
	args := []string{"/bin/sh", "-c", script}
	if runtime.GOOS == "windows" {
		var err error
		if args, env, err = forCmd(script, h.Server.Dir, env); err != nil {
			return nil, err
		}
	}
	path, err := proctree.LookPath(args[0], nil, "")
	if err != nil {
		return nil, err
	}
	return proctree.Start(proctree.Command{Path: path, Args: args, Env: env, Dir: h.Server.Dir})
}
