package suggest

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/mcphost/mcphost/internal/state"
)

var (
	quiet = slog.New(slog.DiscardHandler)
	notes = state.Server{ID: "0123456789abcdef0123456789abcdef", Name: "notes", Command: []string{"notes-server"}}
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func onlyRecord(t *testing.T) *Record {
	t.Helper()
	records, err := Records(quiet)
	if err != nil || len(records) != 1 {
		t.Fatalf("got %d records, and %v", len(records), err)
	}
	return records[0]
}

func store(t *testing.T, text []byte) {
	t.Helper()
	t.Setenv("MCPHOST_HOME", t.TempDir())
	dir, err := folder()
	must(t, err)
	must(t, os.MkdirAll(dir, 0o700))
	must(t, os.WriteFile(filepath.Join(dir, notes.ID+".json"), text, 0o600))
}

func TestVersion1Opens(t *testing.T) {
	text, err := os.ReadFile("testdata/v1.json")
	must(t, err)
	store(t, text)
	want := &Record{
		Server: notes, Updated: time.Date(2026, 12, 1, 10, 0, 0, 0, time.UTC), Incomplete: true,
		Read: []string{"/srv/docs/a.md"}, Write: []string{"/srv/notes/today.md"}, Net: []string{"api.example.com", "localhost:5432"},
	}
	if got := onlyRecord(t); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
}

func TestDamagedAndNewerRecords(t *testing.T) {
	store(t, []byte(`{"version":1,"server":{"id":"../other"}}`))
	if records, err := Records(quiet); records != nil || err != nil {
		t.Errorf("a damaged record gave %v, %v", records, err)
	}
	store(t, []byte(`{"version":2}`))
	if _, err := Records(quiet); err == nil || !strings.Contains(err.Error(), "newer mcphost") {
		t.Errorf("a newer record gave %v", err)
	}
}

func TestRunsAddUp(t *testing.T) {
	t.Setenv("MCPHOST_HOME", t.TempDir())
	NewRecorder(notes, quiet).Close()
	if record := onlyRecord(t); record.Server.Name != "notes" || record.Net != nil {
		t.Errorf("a run that used nothing left %+v", record)
	}
	var runs sync.WaitGroup
	for _, host := range []string{"b.example", "a.example", "b.example"} {
		runs.Go(func() {
			recorder := NewRecorder(notes, quiet)
			recorder.Add(Net, host)
			recorder.Add(Net, "")
			recorder.Close()
			recorder.Add(Net, "late.example")
		})
	}
	runs.Wait()
	record := onlyRecord(t)
	if !slices.Equal(record.Net, []string{"a.example", "b.example"}) {
		t.Errorf("got %q", record.Net)
	}
	must(t, record.Forget())
	if records, _ := Records(quiet); records != nil {
		t.Errorf("it is still there: %v", records)
	}
}

func TestStoredWhileTheServerRuns(t *testing.T) {
	t.Setenv("MCPHOST_HOME", t.TempDir())
	recorder := NewRecorder(notes, quiet)
	defer recorder.Close()
	recorder.Add(Net, "a.example")
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		if records, _ := Records(quiet); len(records) == 1 && len(records[0].Net) == 1 {
			return
		}
	}
	t.Error("nothing was stored")
}

func TestFloodKeepsWhatCameFirst(t *testing.T) {
	record := &Record{Net: []string{"z.example"}}
	var uses []use
	for i := range 2 * maxEntries {
		uses = append(uses, use{Net, fmt.Sprintf("h%d.example", i)})
	}
	record.add(uses)
	if len(record.Net) != maxEntries || !record.Incomplete || !slices.Contains(record.Net, "z.example") {
		t.Errorf("%d hosts, incomplete %v", len(record.Net), record.Incomplete)
	}
}
