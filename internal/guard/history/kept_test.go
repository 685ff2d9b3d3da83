package history

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mcphost/mcphost/internal/state"
)

var everything = View{Calls: true, Recent: true}

const day = 24 * time.Hour

// opened returns a caller's history as a new process would, on a clock that the test moves.
func opened(t *testing.T, now *time.Time, wanted View) *History {
	h := Keeping{Memory: day, Wanted: func() View { return wanted }}.Open("ana")
	h.Clock = func() time.Time { return *now }
	t.Cleanup(h.Close)
	return h
}

func home(t *testing.T) (journalPath string, now *time.Time) {
	t.Setenv("MCPHOST_HOME", t.TempDir())
	return newJournal("ana").path, new(time.UnixMilli(1799917001000))
}

func shown(h *History, view View) string {
	h.Lock()
	defer h.Unlock()
	if err := h.Take(true); err != nil {
		return "an error"
	}
	return string(h.Input(view))
}

func commit(h *History, tool string, labels ...string) error {
	h.Lock()
	defer h.Unlock()
	return h.Commit(labels, &Call{Server: "s", Tool: tool}, strings.NewReplacer("hunter2", "[MASK]").Replace)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestEachEntryLastsForMemoryAcrossRestarts(t *testing.T) {
	_, now := home(t)
	must(t, commit(opened(t, now, everything), "t", "old", "renewed"))
	*now = now.Add(12 * time.Hour)
	must(t, commit(opened(t, now, everything), "t", "renewed"))
	*now = now.Add(12*time.Hour - time.Millisecond)
	expect(t, shown(opened(t, now, everything), View{Calls: true}), `{"labels":["old","renewed"],"calls":{"s":{"t":2}}}`)
	*now = now.Add(day / periods)
	expect(t, shown(opened(t, now, everything), everything), `{"labels":["renewed"],"calls":{"s":{"t":1}},"recent":[{"server":"s","tool":"t","age_ms":46799999}]}`)
	*now = now.Add(12 * time.Hour)
	expect(t, shown(opened(t, now, everything), everything), `{"labels":[],"calls":{},"recent":[]}`)
}

func TestCallsThatNoPolicyReadsAreNotStored(t *testing.T) {
	path, now := home(t)
	must(t, commit(opened(t, now, View{}), "t"))
	if _, err := os.Stat(filepath.Dir(path)); err == nil {
		t.Error("something was stored")
	}
}

func TestSecretInALabelStaysInTheProcess(t *testing.T) {
	path, now := home(t)
	h := opened(t, now, View{})
	must(t, commit(h, "t", "saw hunter2"))
	expect(t, shown(h, View{}), `{"labels":["saw [MASK]","saw hunter2"]}`)
	if text, _ := os.ReadFile(path); strings.Contains(string(text), "hunter2") {
		t.Errorf("stored %s", text)
	}
}

func TestWritersAdmitExactlyAQuota(t *testing.T) {
	const quota = 60
	_, now := home(t)
	var admitted atomic.Int32
	var writers sync.WaitGroup
	for range 3 {
		h := opened(t, now, everything)
		decide := func() (more bool) {
			h.Lock()
			defer h.Unlock()
			if err := h.Take(true); err != nil || strings.Contains(string(h.Input(View{Calls: true})), fmt.Sprintf(`"t":%d`, quota)) {
				return false
			}
			err := h.Commit(nil, &Call{Server: "s", Tool: "t"}, nil)
			return err == nil && admitted.Add(1) <= quota || errors.Is(err, state.ErrConflict)
		}
		writers.Go(func() {
			for more := true; more; {
				more = decide()
			}
		})
	}
	writers.Wait()
	if admitted.Load() != quota {
		t.Errorf("admitted %d calls", admitted.Load())
	}
}

func TestStoredHistoryOpensOrFails(t *testing.T) {
	path, now := home(t)
	version1, err := os.ReadFile("testdata/caller-v1.jsonl")
	must(t, errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o700)))
	const whole = `{"labels":["private","untrusted"],"calls":{"mail":{"send":3}},"recent":[{"server":"mail","tool":"send","age_ms":1000}]}`
	for text, want := range map[string]string{
		string(version1): whole, string(version1) + `{"version":1,"lab`: whole,
		string(version1) + "junk\n": "an error", "": "an error", `{"version":2}` + "\n": "an error",
	} {
		must(t, os.WriteFile(path, []byte(text), 0o600))
		h := opened(t, now, View{})
		expect(t, shown(h, everything), want)
		if err := commit(h, "t", "z"); (err == nil) != (want == whole) {
			t.Errorf("adding to %q gave %v", text, err)
		}
		expect(t, shown(opened(t, now, View{}), everything), strings.Replace(want, `"untrusted"`, `"untrusted","z"`, 1))
		h.Close()
	}
}

func TestFullHistoryRefusesAndLosesNothing(t *testing.T) {
	path, now := home(t)
	h := opened(t, now, View{Calls: true})
	must(t, commit(h, "t", strings.Repeat("a", maxBytes-200)))
	if err := commit(h, strings.Repeat("b", 200)); !errors.Is(err, ErrFull) {
		t.Errorf("got %v", err)
	}
	for range minLines + 1 {
		must(t, commit(h, "t"))
	}
	info, err := os.Stat(path)
	must(t, err)
	if got := shown(h, View{Calls: true}); !strings.HasSuffix(got, `a"],"calls":{"s":{"t":18}}}`) || info.Size() > 2*maxBytes {
		t.Errorf("the file has %d bytes, and the history ends in %s", info.Size(), got[len(got)-50:])
	}
}

func TestSweepRemovesOnlyWhatHasEnded(t *testing.T) {
	for age, stays := range map[time.Duration]bool{time.Hour: true, 2 * day: false} {
		path, _ := home(t)
		then := time.Now().Add(-age)
		h := opened(t, &then, everything)
		must(t, errors.Join(commit(h, "t"), os.Chtimes(path, then, then)))
		h.Close()
		Keeping{Memory: time.Minute}.Sweep()
		if _, err := os.Stat(path); (err == nil) != stays {
			t.Errorf("after %v: %v", age, err)
		}
	}
}
