package engine

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fsnotify/fsnotify"

	"github.com/mcphost/mcphost/internal/opa"
)

func noFolderEvents() (*fsnotify.Watcher, error) { return nil, errors.ErrUnsupported }

// saveRule writes a policy that hides one tool. The file's size and time are the same
// for each, as in a store that resets times, so that only its identity differs.
func saveRule(path, tool string) error {
	epoch := time.Unix(1e9, 0)
	return errors.Join(os.MkdirAll(filepath.Dir(path), 0o700),
		os.WriteFile(path, fmt.Appendf(nil, "package mcphost.tool\ndeny contains \"no\" if input.tool.name == %q", tool), 0o600),
		os.Chtimes(path, epoch, epoch))
}

func relink(target, link string) error {
	return errors.Join(os.Symlink(target, link+".new"), os.Rename(link+".new", link))
}

// This is how policies are watched on macOS and Windows.
func TestPollingNoticesEveryKindOfEdit(t *testing.T) {
	const rule, soon = "home/p/sub/r.rego", statInterval + 3*settleTime
	for name, c := range map[string]struct {
		source string
		edit   func() error
		within time.Duration
	}{
		"in place": {"home/p", func() error {
			return errors.Join(saveRule(rule, "b"), os.Chtimes(rule, time.Time{}, time.Unix(2e9, 0)))
		}, soon},
		"by rename":  {rule, func() error { return errors.Join(saveRule("next/r.rego", "b"), os.Rename("next/r.rego", rule)) }, soon},
		"a new file": {"home/p", func() error { return saveRule("home/p/sub/deep/more.rego", "b") }, soon},
		"its folder": {"home/p", func() error {
			return errors.Join(saveRule("next/r.rego", "b"), os.RemoveAll("home/p"), os.Rename("next", "home/p"))
		}, soon},
		"a folder above": {rule, func() error {
			return errors.Join(saveRule("next/p/sub/r.rego", "b"), os.Rename("home", "old"), os.Rename("next", "home"))
		}, soon},
		"a link": {"links/first", func() error { return errors.Join(saveRule("next/r.rego", "b"), relink("../next", "links/first")) }, soon},
		"a link behind a link": {"links/second", func() error {
			return errors.Join(saveRule("next/r.rego", "b"), relink("../next", "links/first"))
		}, soon},
		"with the same size and time": {"home/p", func() error { return saveRule(rule, "b") }, pollsPerLook*statInterval + soon},
	} {
		t.Run(name, func(t *testing.T) {
			t.Chdir(t.TempDir())
			if err := errors.Join(saveRule(rule, "a"), os.Mkdir("links", 0o700)); err != nil {
				t.Fatal(err)
			}
			if filepath.Dir(c.source) == "links" {
				if runtime.GOOS == "windows" {
					t.Skip("making a link takes a privilege")
				}
				if err := errors.Join(os.Symlink("../home/p", "links/first"), os.Symlink("first", "links/second")); err != nil {
					t.Fatal(err)
				}
			}
			// The system's clock may not tick between making a folder and adding to it.
			if err := os.Chtimes(filepath.Dir(rule), time.Time{}, time.Unix(1e9, 0)); err != nil {
				t.Fatal(err)
			}
			relayTest(t, Flags{Policies: []string{c.source}}, func(g *rig) {
				g.engine.running.Go(func() { g.engine.reloadOnChange(g.engine.library.groups, g.engine.reload, noFolderEvents) })
				g.succeed(`"i"`, "initialize", `{}`)
				g.toServer(notify("notifications/initialized", `{}`))
				g.list(tool("a"), tool("b"))
				time.Sleep(2 * soon)
				g.client.expectNothing()
				if err := c.edit(); err != nil {
					t.Fatal(err)
				}
				time.Sleep(c.within)
				synctest.Wait()
				g.client.expect(`{"jsonrpc":"2.0","method":"notifications/tools/list_changed"}`)
			})
		})
	}
}

func TestPollingIgnoresThePolicysNeighbours(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := errors.Join(saveRule("home/p/r.rego", "a"), saveRule("home/other.rego", "a")); err != nil {
		t.Fatal(err)
	}
	w := newPolicyWatch(noFolderEvents, slog.New(slog.DiscardHandler))
	_, places := opa.Fingerprint([]string{"home/p"}, "")
	if first, again := w.follow(places), w.follow(places); !first || again {
		t.Errorf("new the first time: %v; and the second: %v", first, again)
	}
	if err := errors.Join(os.Remove("home/other.rego"), saveRule("home/Documents/new.rego", "b")); err != nil {
		t.Fatal(err)
	}
	if len(w.paths.seen) != 2 || w.paths.poll() {
		t.Errorf("it watches more than the policy: %v", w.paths.seen)
	}
}

func TestWatchTurnsToPollingIfAFolderCannotBeWatched(t *testing.T) {
	path := filepath.Join(t.TempDir(), "r.rego")
	w := newPolicyWatch(func() (*fsnotify.Watcher, error) {
		watcher, err := fsnotify.NewWatcher()
		if err != nil {
			return nil, err
		}
		return watcher, watcher.Close() // so that it refuses every folder
	}, slog.New(slog.DiscardHandler))
	_, places := opa.Fingerprint([]string{path}, "")
	w.follow(places)
	if err := saveRule(path, "a"); err != nil {
		t.Fatal(err)
	}
	if w.ticks == nil || !w.paths.poll() {
		t.Error("the new file went unnoticed")
	}
}
