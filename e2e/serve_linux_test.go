package e2e

import (
	"context"
	"flag"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

var serveSoak = flag.Int("serve-soak", 24, "how many clients misbehave in TestServeLeavesNothingBehind")

func (e *endpoint) probe(path string) int {
	response, err := e.client.Get(strings.TrimSuffix(e.url, "/mcp") + path)
	check(e.t, err)
	response.Body.Close()
	return response.StatusCode
}

func (e *endpoint) awaitNoProcess() {
	e.t.Helper()
	eventually(e.t, "the servers to stop", func() bool { return len(childrenOf(e.t, e.cmd.Process.Pid)) == 0 })
}

func (e *endpoint) descriptors() int {
	open, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", e.cmd.Process.Pid))
	check(e.t, err)
	return len(open)
}

func TestServeDrainsOnSIGTERM(t *testing.T) {
	t.Parallel()
	inBothEras(t, func(t *testing.T, in era) {
		e := serveDesk(t)
		c, g := e.as(e.key, in), newGate(t, "gate")
		call, changes := c.hold(g), c.listen()
		wantSame(t, "the probes", fmt.Sprint(e.probe("/healthz"), e.probe("/readyz")), "200 200")
		tree := descendants(t, e.cmd.Process.Pid)
		check(t, e.cmd.Process.Signal(syscall.SIGTERM))
		e.awaitLog("stopping")
		wantSame(t, "the probes", fmt.Sprint(e.probe("/healthz"), e.probe("/readyz")), "200 503")
		c.call("pid", "").want(http.StatusServiceUnavailable, `"outcome":"not_run"`)
		g.open(t)
		call.want(http.StatusOK, "waited for")
		changes.want(http.StatusOK)
		e.wantStatus(0)
		wantGone(t, tree)
	})
}

func TestServeRefusesWhatOutlastsTheDrain(t *testing.T) {
	t.Parallel()
	e := serveDesk(t)
	call := e.as(e.key, handshakeEra).hold(newGate(t, "never"))
	eventually(t, "the exit", func() bool { return e.cmd.Process.Signal(syscall.SIGTERM) != nil })
	call.want(http.StatusOK, `"outcome":"unknown"`)
	e.wantStatus(0)
}

func TestServeStopsAnIdleProcessUnderAnOpenStream(t *testing.T) {
	t.Parallel()
	inBothEras(t, func(t *testing.T, in era) {
		e := serveDesk(t, "--limit=idle_timeout=300ms")
		c := e.as(e.key, in)
		changes, before := c.listen(), c.pid()
		e.awaitNoProcess()
		if c.pid() == before {
			t.Error("the stopped process has answered")
		}
		c.call("grow", "extra").want(http.StatusOK)
		wantContains(t, "the stream", changes.event(), "tools/list_changed")
	})
}

func TestServeHoldsAThousandSessions(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes seconds of CPU")
	}
	t.Parallel()
	journal := filepath.Join(t.TempDir(), "journal")
	c := hosted(role("desk", journal), "--policy=builtin:ask-destructive", policyFlag(t, "package mcphost.tool\ndeny contains \"not for you\" if input.tool.name == \"grow\""))
	c.args[0] = binaries.plain
	e := startEndpoint(t, c)
	e.journal = journal
	keys := []string{e.key, e.newKey("bob"), e.newKey("carol"), e.newKey("dave")}
	const sessions, atOnce = 1000, 20
	memory := func() float64 {
		kib, err := strconv.ParseFloat(strings.TrimSuffix(procStatus(e.cmd.Process.Pid, "RssAnon"), " kB"), 64)
		check(t, err)
		return kib
	}
	before, descriptors := memory(), e.descriptors()
	var clients sync.WaitGroup
	for i := range atOnce {
		clients.Go(func() {
			for range sessions / atOnce {
				c := e.as(keys[i%len(keys)], handshakeEra)
				c.post(c.request("tools/list", "")).want(http.StatusOK, `"large"`)
			}
		})
	}
	clients.Wait()
	each := (memory() - before) / sessions
	t.Logf("%.0f KiB for each session", each)
	if each > 128 || e.noted("start") != 1 || e.descriptors() > descriptors+4*atOnce {
		t.Errorf("%.0f KiB for each session, %d processes, and %d more descriptors", each, e.noted("start"), e.descriptors()-descriptors)
	}
}

func TestServeLeavesNothingBehind(t *testing.T) {
	if testing.Short() {
		t.Skip("it waits for sessions to expire")
	}
	t.Parallel()
	e := serveDesk(t, "--limit=idle_timeout=200ms", "--limit=processes=4")
	keys := []string{e.key, e.newKey("bob"), e.newKey("carol")}
	e.as(e.key, handshakeEra).pid() // which opens the audit log
	e.awaitNoProcess()
	descriptors := e.descriptors()

	var conns []net.Conn
	for i := range *serveSoak {
		c := e.as(keys[i%len(keys)], []era{handshakeEra, statelessEra}[i/len(keys)%2])
		var request strings.Builder
		body := []string{c.toolCall("large", ""), c.toolCall("wait", "/never"), c.toolCall("pid", ""), c.request("subscriptions/listen", `"notifications":{}`)}[i%4]
		check(t, c.build(context.Background(), http.MethodPost, body).Write(&request))
		conn, err := net.Dial("tcp", strings.TrimSuffix(strings.TrimPrefix(e.url, "http://"), "/mcp"))
		check(t, err)
		_, err = io.WriteString(conn, request.String()[:request.Len()-i%5/4]) // every fifth lacks its last byte
		check(t, err)
		conns = append(conns, conn) // which is never read
		if len(conns) > 8 {
			conns[0].Close()
			conns = conns[1:]
		}
		time.Sleep(10 * time.Millisecond) // a pace, and no wait for anything
	}
	last := e.as(e.key, handshakeEra)
	for _, conn := range conns {
		conn.Close()
	}
	e.awaitNoProcess()
	// Sessions expire in order, and a request would keep this one alive.
	eventually(t, "the last session to expire", func() bool {
		time.Sleep(17 * 200 * time.Millisecond)
		return strings.Contains(last.post(last.request("ping", "")).text(), "Session not found")
	})
	e.client.CloseIdleConnections()
	eventually(t, "the descriptors to close", func() bool { return e.descriptors() <= descriptors })

	check(t, e.cmd.Process.Signal(syscall.SIGQUIT)) // which has Go print every goroutine
	e.wantStatus(2)
	e.awaitLog("serve.(*table).expire")
	for _, frame := range []string{"/internal/relay.", "serve.(*session)", "serve.(*table).run", "/internal/transport/local.", "/internal/guard.", "net/http.(*conn).serve"} {
		if count := e.log.count(frame); count > 0 {
			t.Errorf("%d frames of %s are left", count, frame)
		}
	}
}

func TestServeStopsTheServersOfACallerWithoutAKey(t *testing.T) {
	t.Parallel()
	e := serveDesk(t)
	first := e.newKey("alice")
	alice, bob := e.as(e.newKey("alice"), handshakeEra), e.newKey("bob")
	alices := alice.pid()
	e.as(bob, handshakeEra).hold(newGate(t, "never")).Body.Close() // which runs on
	e.as(bob, statelessEra).pid()

	file := filepath.Join(e.home, "state", "serve", "keys.json")
	text, err := os.ReadFile(file)
	check(t, err)
	kept := strings.TrimSuffix(strings.Split(string(text), "\n")[2], ",") // alice's second key
	check(t, os.WriteFile(file, []byte(`{"version": 1, "keys": [`+kept+"]}"), 0o600))
	eventually(t, "bob's servers to stop", func() bool { return len(childrenOf(t, e.cmd.Process.Pid)) == 1 })
	e.stranger(first, statelessEra).call("pid", "").want(http.StatusUnauthorized)
	wantSame(t, "alice's process", alice.pid(), alices)
}

func TestServeForcesNoCollection(t *testing.T) {
	t.Parallel()
	host := hosted(role("desk", filepath.Join(t.TempDir(), "journal")))
	host.args[0], host.env = binaries.plain, []string{"GODEBUG=gctrace=1"}
	e := startEndpoint(t, host)
	e.as(e.key, statelessEra).call("large", "").want(http.StatusOK, "large text")
	check(t, e.cmd.Process.Signal(syscall.SIGTERM))
	e.wantStatus(0)
	e.awaitLog("gc 1 @")
	wantSame(t, "the forced collections", fmt.Sprint(e.log.count("(forced)")), "0")
}
