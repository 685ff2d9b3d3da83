package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mcphost/mcphost/internal/mcptest"
)

// This file measures mcphost serve beside other HTTP fronts for a stdio server. It runs in a
// network namespace that has only loopback, since one of them listens on every interface.

const gatewayInFlight = 32

// The gateways' places in the report.
const (
	httpFloor = iota
	supergateway
	mcpProxy
	served
)

// A gateway is one front, and one session with it.
type gateway struct {
	name    string
	command []string
	masks   bool
	stderr  bytes.Buffer

	url    string
	header http.Header
	client *http.Client
	lastID atomic.Int64
	sizes  map[string]int // of each tool's checked reply
}

// measureGateways needs the folder of the npm programs.
func (b *bench) measureGateways(programs string, out io.Writer) error {
	key, err := exec.Command(b.path("mcphost"), "serve", "--new-key", "bench").Output()
	if err != nil {
		return fmt.Errorf("cannot make a key: %w", err)
	}
	server := []string{b.path("server"), b.path("results")}
	all := []*gateway{
		httpFloor: {name: "Floor", command: slices.Concat([]string{b.path("httpfloor"), "127.0.0.1:9000"}, server)},
		supergateway: {name: "supergateway", command: []string{filepath.Join(programs, "supergateway"),
			"--port", "9001", "--outputTransport", "streamableHttp", "--stateful", "--logLevel", "none", "--stdio", strings.Join(server, " ")}},
		mcpProxy: {name: "mcp-proxy", command: slices.Concat([]string{filepath.Join(programs, "mcp-proxy"),
			"--host", "127.0.0.1", "--port", "9002", "--server", "stream", "--no-eventStore", "--"}, server)},
		served: {name: "mcphost", masks: true, command: slices.Concat([]string{b.path("mcphost"), "serve",
			"--listen", "127.0.0.1:9003", "--limit", "requests_per_second=1000000", "--policy", b.path("policies/one-rule.rego"), "--"}, server)},
	}
	b.report.columns = nil
	for i, g := range all {
		b.report.columns = append(b.report.columns, g.name)
		stop, err := g.start(b.dir)
		if err != nil {
			return fmt.Errorf(`%w; run "npm ci" in e2e/team, with Node 22`, err)
		}
		defer stop()
		if err := g.connect(fmt.Sprintf("127.0.0.1:%d", 9000+i), string(bytes.TrimSpace(key)), b.results); err != nil {
			stop()
			return fmt.Errorf("%s: %w\n%s", g.name, err, &g.stderr)
		}
	}
	if err := errors.Join(b.timeGateways(all, "Small call", "small"), b.timeGateways(all, "1 MiB result", "1MiB"), b.floodGateways(all)); err != nil {
		return err
	}
	return b.report.print(out)
}

func (g *gateway) start(dir string) (stop func(), _ error) {
	ctx, cancel := context.WithCancel(context.Background())
	cmd := exec.CommandContext(ctx, g.command[0], g.command[1:]...)
	cmd.Dir, cmd.Stderr, cmd.WaitDelay = dir, &g.stderr, 5*time.Second
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	_, _ = cmd.StdinPipe() // supergateway exits at the end of its input
	return sync.OnceFunc(func() {
		cancel()
		_ = cmd.Wait() // it was told to end
	}), cmd.Start()
}

func (g *gateway) connect(address, key string, results map[string][]byte) error {
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
		conn, err := net.Dial("tcp", address)
		if err == nil {
			conn.Close()
			break
		}
		if time.Now().After(deadline) {
			return err
		}
	}
	g.url, g.sizes = "http://"+address+"/mcp", map[string]int{}
	g.client = &http.Client{Timeout: time.Minute, Transport: &http.Transport{MaxIdleConnsPerHost: gatewayInFlight, DisableCompression: true}}
	g.header = http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}, "Authorization": {"Bearer " + key}}
	g.lastID.Store(100_000_000) // ids keep one width
	var reply bytes.Buffer
	header, err := g.post(&reply, `{"jsonrpc":"2.0","id":1,"method":"initialize","params":`+
		`{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"bench","version":"1"}}}`)
	if err != nil {
		return err
	}
	g.header["Mcp-Session-Id"], g.header["Mcp-Protocol-Version"] = header["Mcp-Session-Id"], []string{"2025-11-25"}
	for _, message := range []string{`{"jsonrpc":"2.0","method":"notifications/initialized"}`, `{"jsonrpc":"2.0","id":2,"method":"tools/list"}`} {
		if _, err := g.post(&reply, message); err != nil {
			return err
		}
	}
	for _, tool := range []string{"small", "1MiB", "small", "1MiB"} { // only a session's first marker has a notice
		if err := g.send(&reply, tool); err != nil {
			return err
		}
		g.sizes[tool] = reply.Len()
		message := reply.String()
		if i := strings.LastIndex(message, "\ndata: "); i >= 0 {
			message = message[i+len("\ndata: "):]
		}
		if err := checkReply([]byte(mcptest.WithoutNotice(message)), results[tool], g.masks); err != nil {
			return err
		}
	}
	return nil
}

func (g *gateway) post(reply *bytes.Buffer, message string) (http.Header, error) {
	request, _ := http.NewRequest(http.MethodPost, g.url, strings.NewReader(message)) // the URL is ours
	request.Header = g.header
	response, err := g.client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	reply.Reset()
	if _, err := reply.ReadFrom(response.Body); err != nil || response.StatusCode >= http.StatusMultipleChoices {
		return nil, errors.Join(fmt.Errorf("%s answered %d: %.300s", g.name, response.StatusCode, reply), err)
	}
	return response.Header, nil
}

func (g *gateway) send(reply *bytes.Buffer, tool string) error {
	_, err := g.post(reply, fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":%q,"arguments":{"path":"/srv/project/main.go"}}}`, g.lastID.Add(1), tool))
	return err
}

func (g *gateway) call(reply *bytes.Buffer, tool string) error {
	err := g.send(reply, tool)
	if err == nil && reply.Len() != g.sizes[tool] {
		err = fmt.Errorf("%s answered %.300s", g.name, reply)
	}
	return err
}

func (b *bench) timeGateways(all []*gateway, title, tool string) error {
	taken := make([][]time.Duration, len(all))
	var reply bytes.Buffer
	err := b.inTurns(len(all), func(i int) error {
		for calls, began := 0, time.Now(); calls < 3 || time.Since(began) < min(turn, b.duration); calls++ {
			sent := time.Now()
			if err := all[i].call(&reply, tool); err != nil {
				return err
			}
			taken[i] = append(taken[i], time.Since(sent))
		}
		return nil
	})
	if err != nil {
		return err
	}
	var cells []string
	var medians []float64
	for _, one := range taken {
		slices.Sort(one)
		cells, medians = append(cells, duration(quantile(one, 0.5))), append(medians, float64(quantile(one, 0.5)))
	}
	b.report.add(title, cells, times(medians[served]/medians[httpFloor], "the floor"))
	b.report.add("The same, against the faster peer", make([]string, len(all)), ahead(min(medians[supergateway], medians[mcpProxy])/medians[served]))
	return nil
}

func ahead(ratio float64) string {
	return times(ratio, "as fast")
}

func (b *bench) floodGateways(all []*gateway) error {
	calls, spent := make([]atomic.Int64, len(all)), make([]time.Duration, len(all))
	err := b.inTurns(len(all), func(i int) error {
		began, errs := time.Now(), make([]error, gatewayInFlight)
		var callers sync.WaitGroup
		for n := range gatewayInFlight {
			callers.Go(func() {
				var reply bytes.Buffer
				for first := true; errs[n] == nil && (first || time.Since(began) < min(4*turn, b.duration)); first = false {
					errs[n] = all[i].call(&reply, "small")
					calls[i].Add(1)
				}
			})
		}
		callers.Wait()
		spent[i] += time.Since(began)
		return errors.Join(errs...)
	})
	var cells []string
	var rates []float64
	for i := range all {
		rates = append(rates, float64(calls[i].Load())/spent[i].Seconds())
		cells = append(cells, fmt.Sprintf("%.0f", rates[i]))
	}
	b.report.add(fmt.Sprintf("Small calls a second, %d in flight", gatewayInFlight), cells, ahead(rates[served]/max(rates[supergateway], rates[mcpProxy])))
	return err
}
