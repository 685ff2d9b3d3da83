package fleet

import (
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mcphost/mcphost/internal/config"
	"github.com/mcphost/mcphost/internal/state"
	"github.com/mcphost/mcphost/internal/state/audit"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newTestClient(t *testing.T, service *config.OPA) *Client {
	t.Setenv("MCPHOST_HOME", t.TempDir())
	return NewClient(Options{Service: service, Mask: strings.Clone, Learn: func(string, string) {}, Log: slog.New(slog.DiscardHandler)})
}

func serve(t *testing.T, handle http.HandlerFunc) string {
	server := httptest.NewServer(handle)
	t.Cleanup(server.Close)
	return server.URL
}

// revisionInFile stands for loading a bundle, which the end-to-end test does.
func revisionInFile(file string) (string, error) {
	text, err := os.ReadFile(file)
	if string(text) == "broken" {
		return "", errors.New("it is broken")
	}
	return string(text), err
}

func TestOnlyABundleThatLoadsIsKept(t *testing.T) {
	var content atomic.Value
	var downloads atomic.Int32
	address := serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch text := content.Load().(string); {
		case text == "down":
			w.WriteHeader(http.StatusServiceUnavailable)
		case text == "cut":
			w.Header().Set("Content-Length", "100")
			fmt.Fprint(w, text)
		case r.Header.Get("If-None-Match") == text:
			w.WriteHeader(http.StatusNotModified)
		default:
			downloads.Add(1)
			w.Header().Set("ETag", text)
			fmt.Fprint(w, text)
		}
	})
	client := newTestClient(t, nil)
	b, err := OpenBundle(address+"/live?token=hunter2", "key.pem")
	must(t, err)
	for _, step := range []struct {
		served, kept, failure string
		downloads             int32
	}{
		{"r1", "r1", "", 1}, {"r1", "r1", "", 1}, {"broken", "r1", "it is broken", 2}, {"down", "r1", "HTTP 503", 2},
		{"cut", "r1", "broke off", 2}, {"r1", "r1", "", 2}, {"r2", "r2", "", 3},
	} {
		content.Store(step.served)
		_, _ = b.Poll(t.Context(), client, 0, revisionInFile)
		kept, _ := revisionInFile(b.File)
		status := b.Status()
		if kept != step.kept || status.Revision != kept || downloads.Load() != step.downloads ||
			!strings.Contains(status.Error, step.failure) || (status.Error == "") != (step.failure == "") || strings.Contains(fmt.Sprint(status), "hunter2") {
			t.Fatalf("with %s served: kept %q after %d downloads, and the status is %+v", step.served, kept, downloads.Load(), status)
		}
	}
	if polled, _ := b.Poll(t.Context(), client, time.Hour, revisionInFile); polled {
		t.Error("polled again within the interval")
	}
	must(t, os.Remove(b.File))
	_, err = b.Poll(t.Context(), client, 0, revisionInFile)
	if kept, _ := revisionInFile(b.File); err != nil || kept != "r2" {
		t.Errorf("a lost copy came back as %q: %v", kept, err)
	}
}

func TestStartsWithoutACopyShareOneDownload(t *testing.T) {
	var requests atomic.Int32
	address := serve(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "r", requests.Add(1)) })
	client := newTestClient(t, nil)
	var starts sync.WaitGroup
	for range 8 {
		starts.Go(func() {
			b, _ := OpenBundle(address, "key.pem")
			if err := b.Fetch(t.Context(), client, revisionInFile); err != nil {
				t.Error(err)
			}
		})
	}
	starts.Wait()
	if requests.Load() != 1 {
		t.Errorf("there were %d requests", requests.Load())
	}
}

func TestHelpersHeadersStayWithTheService(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the helper is for sh")
	}
	elsewhere := serve(t, func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, "elsewhere got ", r.Header.Get("X-Key")) })
	service := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/moved" {
			http.Redirect(w, r, elsewhere, http.StatusFound)
			return
		}
		fmt.Fprint(w, "the service got ", r.Header.Get("X-Key"))
	})
	client := newTestClient(t, &config.OPA{URL: service, HeadersHelper: `echo '{"X-Key": "k"}'`})
	for address, want := range map[string]string{service: "the service got k", service + "/moved": "elsewhere got ", elsewhere: "elsewhere got "} {
		b, _ := OpenBundle(address, "key.pem")
		must(t, b.Fetch(t.Context(), client, revisionInFile))
		if got := b.Status().Revision; got != want {
			t.Errorf("%s: %q", address, got)
		}
	}
}

func TestEveryDecisionArrivesThoughUploadsFail(t *testing.T) {
	for _, named := range []bool{false, true} {
		t.Run(fmt.Sprint("named=", named), func(t *testing.T) {
			const records = 3000 // several batches
			ids, uploads := map[string]string{}, 0
			address := serve(t, func(w http.ResponseWriter, r *http.Request) {
				if r.URL.Path != "/logs" {
					return
				}
				var events []decision
				if body, err := gzip.NewReader(r.Body); err != nil || json.NewDecoder(body).Decode(&events) != nil {
					t.Error("cannot read an upload")
				}
				for _, e := range events {
					call := string(e.Input["call"])
					if id, seen := ids[call]; seen && id != e.ID {
						t.Errorf("call %s came as %s and as %s", call, id, e.ID)
					}
					ids[call] = e.ID
				}
				if uploads++; uploads%2 == 1 {
					w.WriteHeader(http.StatusBadGateway)
				}
			})
			client, path := newTestClient(t, &config.OPA{URL: address}), ""
			if named {
				path = filepath.Join(t.TempDir(), "audit.jsonl")
			}
			report := func() {
				r, err := NewReporter(client, path, time.Minute, Subjects{})
				must(t, err)
				r.report(t.Context())
				r.unlock()
			}
			report()
			var calls []audit.Record
			for i := range records {
				calls = append(calls, audit.Record{Event: audit.EventCall, Call: i + 1, Tool: "t"})
			}
			must(t, audit.Append(audit.Options{Path: path, Server: state.Server{ID: "s"}, Log: client.Log}, calls...))
			for range 30 {
				report()
			}
			sent := uploads
			report()
			if len(ids) != records || sent < 6 || uploads != sent {
				t.Errorf("%d of %d arrived, in %d uploads and then %d more", len(ids), records, sent, uploads-sent)
			}
		})
	}
}

func TestVersion1FilesOpen(t *testing.T) {
	status, err := statusFile("testdata/bundle-v1.json").Read()
	must(t, err)
	if got := newStatusReport(nil, []BundleStatus{*status}).Bundles[status.Name]; got.Revision != "r1" || got.HTTPCode != 503 || status.ETag != `"5f"` {
		t.Errorf("got %+v", got)
	}
	enrolled, err := enrol(enrolmentFile("testdata/enrolment-v1.json", nil), Subjects{})
	if err != nil || !strings.HasPrefix(enrolled.ID, "0f1e") || enrolled.Since.Day() != 24 || len(enrolled.Servers) != 1 || len(enrolled.Bundles) != 1 {
		t.Errorf("got %+v, %v", enrolled, err)
	}
}
