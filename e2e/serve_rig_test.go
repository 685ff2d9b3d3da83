package e2e

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

func init() { roles["desk"] = runDesk }

// runDesk is a server of both eras. It adds its pid to the file that it is given, and
// first waits for the gate, if it is given one too.
func runDesk(args []string) {
	if len(args) > 1 {
		awaitFile(context.Background(), args[1])
	}
	journal, _ := os.OpenFile(args[0], os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	fmt.Fprintln(journal, "start", os.Getpid())
	server := mcp.NewServer(&mcp.Implementation{Name: "desk", Version: "1"}, nil)
	add := func(name string, run func(context.Context, *mcp.CallToolRequest, string) string) {
		schema := json.RawMessage(`{"type":"object","properties":{"text":{"type":"string"},"region":{"type":"string","x-mcp-header":"Region"}}}`)
		server.AddTool(&mcp.Tool{Name: name, InputSchema: schema}, func(ctx context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			var arguments struct{ Text string }
			_ = json.Unmarshal(r.Params.Arguments, &arguments)
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: run(ctx, r, arguments.Text)}}}, nil
		})
	}
	pid := func(context.Context, *mcp.CallToolRequest, string) string { return fmt.Sprint("pid ", os.Getpid()) }
	add("pid", pid)
	add("large", func(context.Context, *mcp.CallToolRequest, string) string {
		return strings.Repeat("large text ", 1<<20)
	})
	add("grow", func(_ context.Context, _ *mcp.CallToolRequest, text string) string {
		add(text, pid)
		return "grown"
	})
	// wait reports progress, and returns once the file that it is given exists.
	add("wait", func(ctx context.Context, r *mcp.CallToolRequest, file string) string {
		fmt.Fprintln(journal, "waiting")
		if token := r.Params.GetProgressToken(); token != nil {
			_ = r.Session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{ProgressToken: token, Message: filepath.Base(file)})
		}
		if !awaitFile(ctx, file) {
			fmt.Fprintln(journal, "cancelled")
		}
		return "waited for " + filepath.Base(file)
	})
	_ = server.Run(context.Background(), &mcp.StdioTransport{})
}

// An endpoint is a running mcphost serve.
type endpoint struct {
	*process
	url, key string // the key is the generated one, if there is one
	client   *http.Client
	journal  string // of the desk server
}

// serveDesk starts an endpoint for the desk server.
func serveDesk(t *testing.T, flags ...string) *endpoint {
	t.Helper()
	journal := filepath.Join(t.TempDir(), "journal")
	e := startEndpoint(t, hosted(role("desk", journal), flags...))
	e.journal = journal
	return e
}

// startEndpoint adds "serve" and a free port to a command of mcphost.
func startEndpoint(t *testing.T, c command) *endpoint {
	t.Helper()
	c.args = slices.Insert(slices.Clone(c.args), 1, "serve", "--listen=127.0.0.1:0")
	e := &endpoint{process: start(t, c), client: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 64}}}
	t.Cleanup(func() {
		e.client.CloseIdleConnections()
		if runtime.GOOS == "windows" { // which has no such signal
			_ = e.cmd.Process.Kill()
		}
		// The second signal ends the drain.
		eventually(t, "the endpoint to stop", func() bool { return e.cmd.Process.Signal(os.Interrupt) != nil })
	})
	var printed string
	for !strings.HasSuffix(printed, "\n}") {
		printed += "\n" + strings.TrimSuffix(e.readLine(), "\n")
	}
	type entry struct {
		URL     string
		Headers map[string]string
	}
	for _, server := range decode[struct{ MCPServers map[string]entry }](t, printed).MCPServers {
		e.url, e.key = server.URL, strings.TrimPrefix(server.Headers["Authorization"], "Bearer ")
	}
	return e
}

func (e *endpoint) newKey(name string, flags ...string) string {
	e.t.Helper()
	cmd := exec.Command(binaries.plain, append([]string{"serve", "--new-key", name}, flags...)...)
	cmd.Env = e.cmd.Env
	key, err := cmd.Output()
	check(e.t, err)
	return strings.TrimSuffix(string(key), "\n")
}

// noted counts the desk server's entries in its journal.
func (e *endpoint) noted(entry string) int {
	text, _ := os.ReadFile(e.journal) // it is missing until a server has started
	return strings.Count(string(text), entry)
}

func (e *endpoint) awaitNoted(entry string, count int) {
	e.t.Helper()
	eventually(e.t, "the server to note "+entry, func() bool { return e.noted(entry) >= count })
}

// An httpCaller speaks to an endpoint without an SDK.
type httpCaller struct {
	t        *testing.T
	endpoint *endpoint
	era      era
	header   http.Header
	lastID   atomic.Int64
}

// as returns a caller, who in the handshake era has started a session.
func (e *endpoint) as(token string, in era) *httpCaller {
	e.t.Helper()
	c := e.stranger(token, in)
	if in == handshakeEra {
		r := c.post(c.request("initialize", initializeParams)).want(http.StatusOK, `"serverInfo"`)
		c.header.Set("Mcp-Session-Id", r.Header.Get("Mcp-Session-Id"))
		c.post(`{"jsonrpc":"2.0","method":"notifications/initialized"}`).want(http.StatusAccepted)
	}
	return c
}

const initializeParams = `"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"e2e","version":"1"}`

// stranger returns a caller who has sent nothing yet.
func (e *endpoint) stranger(token string, in era) *httpCaller {
	return &httpCaller{t: e.t, endpoint: e, era: in, header: http.Header{
		"Authorization": {"Bearer " + token}, "Mcp-Protocol-Version": {string(in)},
		"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"},
	}}
}

// request takes the members of params. Every request asks for progress, under its id.
func (c *httpCaller) request(method, params string) string {
	id := c.lastID.Add(1)
	meta := fmt.Sprintf(`"progressToken":"p%d"`, id)
	if c.era == statelessEra {
		meta += `,"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}`
	}
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":%q,"params":{%s}}`, id, method, strings.TrimPrefix(params+`,"_meta":{`+meta+"}", ","))
}

func (c *httpCaller) toolCall(tool, text string) string {
	return c.request("tools/call", fmt.Sprintf(`"name":%q,"arguments":{"text":%s}`, tool, marshal(text)))
}

func (c *httpCaller) call(tool, text string) *httpReply { return c.post(c.toolCall(tool, text)) }

// pid returns which process answers the caller.
func (c *httpCaller) pid() string {
	c.t.Helper()
	_, rest, _ := strings.Cut(c.call("pid", "").want(http.StatusOK, `"pid `).text(), `"pid `)
	return rest[:strings.IndexByte(rest, '"')]
}

// listen opens the stream on which the caller hears of changed tools.
func (c *httpCaller) listen() *httpReply {
	if c.era == handshakeEra {
		return c.send(http.MethodGet, "")
	}
	r := c.post(c.request("subscriptions/listen", `"notifications":{"toolsListChanged":true}`))
	wantContains(c.t, "the first event", r.event(), listening)
	return r
}

func (c *httpCaller) post(body string, headers ...string) *httpReply {
	c.t.Helper()
	return c.send(http.MethodPost, body, headers...)
}

// send returns once the response has begun. Each header is "Name: value", or "Name:" to leave it out.
func (c *httpCaller) send(method, body string, headers ...string) *httpReply {
	c.t.Helper()
	response, err := c.endpoint.client.Do(c.build(patiently(c.t), method, body, headers...)) //nolint:bodyclose // the context ends it
	check(c.t, err)
	return &httpReply{t: c.t, Response: response, lines: bufio.NewReader(response.Body)}
}

func (c *httpCaller) build(ctx context.Context, method, body string, headers ...string) *http.Request {
	request, _ := http.NewRequestWithContext(ctx, method, c.endpoint.url, strings.NewReader(body)) // mcphost has printed the URL
	request.Header = maps.Clone(c.header)
	var message struct {
		Method string
		Params struct{ Name string }
	}
	if c.era == statelessEra && json.Unmarshal([]byte(body), &message) == nil {
		request.Header.Set("Mcp-Method", message.Method)
		request.Header.Set("Mcp-Name", message.Params.Name)
	}
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ":")
		request.Header.Del(name)
		if value != "" {
			request.Header.Set(name, strings.TrimSpace(value))
		}
	}
	request.Host = cmp.Or(request.Header.Get("Host"), request.Host)
	return request
}

type httpReply struct {
	t *testing.T
	*http.Response
	lines *bufio.Reader
	once  sync.Once
	rest  string
}

// text returns what is left of the body.
func (r *httpReply) text() string {
	r.t.Helper()
	r.once.Do(func() {
		rest, err := io.ReadAll(r.lines)
		check(r.t, err)
		r.rest = string(rest)
	})
	return r.rest
}

func (r *httpReply) want(status int, parts ...string) *httpReply {
	r.t.Helper()
	if text := r.text(); r.StatusCode != status || slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(text, part) }) {
		r.t.Fatalf("got %d %.1000s\nwant %d with %q", r.StatusCode, text, status, parts)
	}
	return r
}

// event returns the next message of an event stream.
func (r *httpReply) event() string {
	r.t.Helper()
	for {
		line, err := r.lines.ReadString('\n')
		check(r.t, err)
		if message, ok := strings.CutPrefix(line, "data: "); ok {
			return message
		}
	}
}

// A gate holds calls of the tool "wait".
type gate string

func newGate(t *testing.T, name string) gate { return gate(filepath.Join(t.TempDir(), name)) }

func (g gate) open(t *testing.T) { check(t, os.WriteFile(string(g), nil, 0o600)) }

// hold returns once the server is at work on a call that waits for the gate.
func (c *httpCaller) hold(g gate) *httpReply {
	c.t.Helper()
	r := c.call("wait", string(g))
	wantContains(c.t, "the first event", r.event(), fmt.Sprintf(`"progressToken":"p%d"`, c.lastID.Load()))
	return r
}

func awaitFile(ctx context.Context, path string) (found bool) {
	for ctx.Err() == nil {
		if _, err := os.Stat(path); err == nil {
			return true
		}
		time.Sleep(5 * time.Millisecond)
	}
	return false
}
