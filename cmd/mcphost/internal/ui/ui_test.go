package ui

import (
	"context"
	"encoding/json"
	"io"
	"math"
	"net/http"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/mcphost/mcphost/internal/mcptest"
	"github.com/mcphost/mcphost/internal/state"
	"github.com/mcphost/mcphost/internal/state/approval"
	"github.com/mcphost/mcphost/internal/state/audit"
	"github.com/mcphost/mcphost/internal/state/pin"
	"github.com/mcphost/mcphost/internal/state/status"
	"github.com/mcphost/mcphost/internal/wire"
)

var notes = state.NewServer("notes\u202e", nil, []string{"serve", "my notes"})

// A rig is a running Server with a home of its own.
type rig struct {
	*Server
	t      *testing.T
	origin string
}

func newRig(t *testing.T) *rig {
	t.Setenv("MCPHOST_HOME", t.TempDir())
	s, err := Listen(0, Local(mcptest.Logger(t.Errorf)))
	check(t, err)
	served := make(chan error)
	go func() { served <- s.Serve(t.Context()) }()
	t.Cleanup(func() {
		if err := <-served; err != nil || s.approvals.(*approval.Store).Watched() {
			t.Errorf("Serve returned %v, or stayed attached", err)
		}
	})
	return &rig{s, t, "http://127.0.0.1:" + s.port}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type headers = map[string]string

type response struct {
	status int
	header http.Header
	body   string
}

// send asks as the page does, but for the given headers. An empty one is left out.
func (g *rig) send(method, path string, overrides headers) response {
	g.t.Helper()
	ctx, cancel := context.WithTimeout(g.t.Context(), time.Minute)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, g.origin+path, nil)
	check(g.t, err)
	request.Header.Set("Authorization", "Bearer "+g.token)
	request.Header.Set("Origin", g.origin)
	for name, value := range overrides {
		if request.Header.Set(name, value); value == "" {
			request.Header.Del(name)
		}
	}
	request.Host = overrides["Host"]
	got, err := http.DefaultClient.Do(request)
	check(g.t, err)
	defer got.Body.Close()
	body, err := io.ReadAll(got.Body)
	check(g.t, err)
	return response{got.StatusCode, got.Header, string(body)}
}

func (g *rig) want(status int, method, path string, overrides headers) string {
	g.t.Helper()
	got := g.send(method, path, overrides)
	if got.status != status {
		g.t.Errorf("%s %s with %v: %d %s; want %d", method, path, overrides, got.status, got.body, status)
	}
	return got.body
}

func (g *rig) state(after string) (current snapshot) {
	g.t.Helper()
	check(g.t, json.Unmarshal([]byte(g.want(200, "GET", "/api/state?after="+after, nil)), &current))
	return current
}

func (g *rig) submit(kind approval.Kind) string {
	record, err := g.approvals.(*approval.Store).Submit(approval.Record{Kind: kind, Server: notes, Tool: "t\n", Reasons: []string{"r\u200b"}}, []byte(`{"a":"\u001b"}`))
	check(g.t, err)
	return record.ID
}

func TestApprovals(t *testing.T) {
	g := newRig(t)
	before := g.state("")
	call := g.submit(approval.Call)
	shown := g.state(before.Version).Approvals[0]
	if shown.Server != (serverView{`notes\u202e`, `serve "my notes"`}) || shown.Tool != `t\n` || shown.Reasons[0] != `r\u200b` || !g.approvals.(*approval.Store).Watched() {
		t.Errorf("the page got %+v", shown)
	}
	if details := g.want(200, "GET", "/api/approvals/"+call, nil); !strings.Contains(details, `\\u001b`) {
		t.Errorf("the details are %s", details)
	}
	g.want(405, "GET", "/api/approvals/"+call+"/once", nil)
	g.want(409, "POST", "/api/approvals/"+call+"/always", nil)
	g.want(200, "POST", "/api/approvals/"+call+"/session", nil)
	g.want(409, "POST", "/api/approvals/"+call+"/once", nil)
	if record, err := g.approvals.Find(call); record.Decision != approval.Session || record.By != approval.ByPage {
		t.Errorf("the record is %+v, %v", record, err)
	}
	g.want(409, "POST", "/api/approvals/"+g.submit(approval.Launch)+"/session", nil)
}

func TestAcceptIsOnlyForTheDiffShown(t *testing.T) {
	g := newRig(t)
	pins := pin.Open(pin.Options{Server: notes, Log: mcptest.Logger(t.Errorf)})
	list := func(description string) (changed bool) {
		names, err := pins.CheckTools(new(pin.Listing), wire.ParseValue([]byte(`[{"name":"a","description":"`+description+`"}]`)), 0, true)
		check(t, err)
		return names["a"]
	}
	list("first")
	list("second")
	shown := "/api/changes/" + g.state("").Changes[0].ID
	if diff := g.want(200, "GET", shown, nil); !strings.Contains(diff, `+ \"second\"`) {
		t.Errorf("the diff is %s", diff)
	}
	list("third")
	g.want(409, "POST", shown+"/accept", nil)
	if !list("third") {
		t.Error("a change that nobody saw was accepted")
	}
	g.want(200, "POST", "/api/changes/"+g.state("").Changes[0].ID+"/accept", nil)
	if list("third") {
		t.Error("the change was not accepted")
	}
}

func TestActivityIsLiveAndPaged(t *testing.T) {
	g := newRig(t)
	log, err := audit.Open(audit.Options{Server: notes, Log: mcptest.Logger(t.Errorf)})
	check(t, err)
	defer log.Close()
	current := g.state("")
	check(t, log.Write(audit.Record{
		Event: "call", Verdict: "refused", Call: 1, Tool: "first\u202e", Code: "denied", Client: "c\x1b",
		Reasons: []string{"no\x1b"}, Sources: []string{"p\u200b.rego"}, Targets: audit.Targets{Paths: []string{"/a\n"}},
	}))
	for call := range pageSize {
		check(t, log.Write(audit.Record{Event: "call", Verdict: "forwarded", Call: 2 + call, Tool: "read"}))
		check(t, log.Write(audit.Record{Event: "result", Verdict: "delivered", Call: 2 + call, Tool: "read"}))
	}
	for current.Logged == 0 {
		current = g.state(current.Version)
	}
	var newest, oldest activityView
	check(t, json.Unmarshal([]byte(g.want(200, "GET", "/api/activity", nil)), &newest))
	check(t, json.Unmarshal([]byte(g.want(200, "GET", "/api/activity?cursor="+newest.Next, nil)), &oldest))
	if len(newest.Items) != pageSize || newest.Items[0].Verdict != "done" || len(oldest.Items) != 1 || oldest.Next != "" {
		t.Fatalf("the pages are %+v and %+v", newest, oldest)
	}
	row := oldest.Items[0]
	got := []string{row.Server, row.Subject, row.Targets[0], row.Verdict, row.Reason, row.Steps[0].Sources[0], row.Facts[2][1]}
	if want := []string{`notes\u202e`, `first\u202e`, `/a\n`, "refused", `no\u001b`, `p\u200b.rego`, `c\u001b`}; !slices.Equal(got, want) {
		t.Errorf("the row has %q, want %q", got, want)
	}
	for _, wrong := range []string{"activity?cursor=%3F", "activity?since=today", "chart?until=1"} {
		g.want(409, "GET", "/api/"+wrong, nil)
	}
}

func TestActivityHasTheLogsThatServersName(t *testing.T) {
	g := newRig(t)
	before := g.state("")
	file, logger := filepath.Join(t.TempDir(), "audit.jsonl"), mcptest.Logger(t.Errorf)
	// The same file twice, and one that is gone.
	for i, path := range []string{file, filepath.Dir(file) + "/./audit.jsonl", file + ".gone"} {
		reporter := status.NewReporter(state.Server{ID: strconv.Itoa(i), Name: "s"}, "", func(err error) { t.Error(err) })
		reporter.LogsTo(path)
		reporter.Close()
	}
	named, err := audit.Open(audit.Options{Path: file, Server: notes, Log: logger})
	check(t, err)
	defer named.Close()
	check(t, named.Write(audit.Record{Event: "approval", Verdict: "rejected", Call: 1, Tool: "named", ApprovalID: "abcd1234", By: "client"}))
	check(t, named.Write(audit.Record{Event: "call", Verdict: "refused", Call: 1, Tool: "named"}))
	if g.state(before.Version).Logged == before.Logged {
		t.Error("the page was not told of the new records")
	}
	check(t, audit.Append(audit.Options{Server: notes, Log: logger}, audit.Record{Event: "call", Verdict: "forwarded", Call: 1, Tool: "default"}))

	var view activityView
	check(t, json.Unmarshal([]byte(g.want(200, "GET", "/api/activity", nil)), &view))
	if len(view.Items) != 2 || view.Items[0].Subject != "default" || view.Items[1].Verdict != "rejected" || len(view.Items[1].Steps) != 2 {
		t.Errorf("the rows are %+v", view.Items)
	}
	if ending := g.want(200, "GET", "/api/endings/abcd1234?since=2000-01-01T00:00:00Z", nil); !strings.Contains(ending, `"rejected"`) {
		t.Errorf("the ending is %s", ending)
	}
}

func TestPhases(t *testing.T) {
	soon, past := time.Now().Add(time.Hour), time.Now().Add(-time.Second)
	own, gone := []approval.Origin{approval.OwnOrigin()}, []approval.Origin{{Host: approval.Process{PID: math.MaxInt32}}}
	grants := []approval.Record{{Decision: approval.Session, Run: "a", Tool: "t", Reasons: []string{"r"}}}
	for _, c := range []struct {
		record approval.Record
		want   phase
	}{
		{approval.Record{Origins: own, HeldUntil: soon}, held},
		{approval.Record{Origins: own, HeldUntil: past}, late},
		{approval.Record{Origins: gone, HeldUntil: soon}, orphaned},
		{approval.Record{Origins: slices.Concat(gone, own), HeldUntil: soon}, held},
		{approval.Record{Origins: own, Run: "a", Tool: "t", Reasons: []string{"r"}}, covered},
		{approval.Record{Origins: own, Run: "b", Tool: "t", Reasons: []string{"r"}}, late},
		{approval.Record{Origins: own, Run: "a", Tool: "t", Reasons: []string{"r", "other"}}, late},
	} {
		if got := phaseOf(c.record, grants, liveness{}); got != c.want {
			t.Errorf("%+v is %s, want %s", c.record, got, c.want)
		}
	}
}
