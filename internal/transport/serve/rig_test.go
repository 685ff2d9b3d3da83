package serve

import (
	"context"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/mcphost/mcphost/internal/config"
	"github.com/mcphost/mcphost/internal/config/limits"
	"github.com/mcphost/mcphost/internal/wire"
)

// tellCaller answers each request with its caller, except for "hang", which gets only a log.
func tellCaller(_ context.Context, client wire.Conn, _ wire.Caller) error {
	for {
		packet, err := client.Read()
		if err != nil {
			return nil
		}
		switch m := packet.Messages[0]; {
		case m.Kind != wire.Request:
		case m.Method == "hang":
			_ = client.Write(wire.NewNotification(wire.MethodLog, nil))
		default:
			caller := client.(wire.Identified).Caller().Input()
			_ = client.Write(wire.NewResult(m.ID, wire.Object(wire.Member{Name: "protocolVersion", JSON: wire.Quote("2025-11-25")}, wire.Member{Name: "caller", JSON: caller})))
		}
	}
}

func testOptions() Options {
	set, _ := limits.New("", nil)
	return Options{Session: tellCaller, Limits: set, Bounds: set.Bounds(), Log: quiet}
}

type rig struct {
	*Server
	t      *testing.T
	client *http.Client
	origin string
}

// newRig lets prepare add routes.
func newRig(t *testing.T, c config.Serve, prepare ...func(*Server)) *rig {
	t.Setenv("MCPHOST_HOME", t.TempDir())
	c.Listen = "127.0.0.1:0"
	s, err := Listen(c, quiet)
	must(t, err)
	for _, change := range prepare {
		change(s)
	}
	ctx, stop := context.WithCancel(t.Context())
	done := make(chan error)
	go func() { done <- s.Serve(ctx, testOptions()) }()
	r := &rig{Server: s, t: t, client: &http.Client{Transport: new(http.Transport)}, origin: "http://" + s.Address()}
	t.Cleanup(func() {
		r.client.CloseIdleConnections()
		stop()
		s.Close()
		must(t, <-done)
	})
	return r
}

type reply struct {
	status int
	header http.Header
	body   string
}

// do takes headers as pairs of name and value.
func (r *rig) do(method, path, body string, headers ...string) reply {
	r.t.Helper()
	request, err := http.NewRequestWithContext(r.t.Context(), method, r.origin+path, strings.NewReader(body))
	must(r.t, err)
	request.Header.Set("Content-Type", jsonType)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	if host := request.Header.Get("Host"); host != "" {
		request.Host = host
	}
	response, err := r.client.Do(request)
	must(r.t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	must(r.t, err)
	return reply{response.StatusCode, response.Header, string(text)}
}

func (r *rig) ask(method, token string, headers ...string) reply {
	r.t.Helper()
	return r.do(http.MethodPost, endpointPath, `{"jsonrpc":"2.0","id":1,"method":"`+method+`"}`, append(headers, "Authorization", "Bearer "+token)...)
}

func (got reply) want(t *testing.T, status int, parts ...string) reply {
	t.Helper()
	equal(t, got.status, status)
	contains(t, got.body+got.header.Get("WWW-Authenticate"), parts...)
	return got
}
