package sandbox

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mcphost/mcphost/internal/transport/sandbox/egress"
	"github.com/mcphost/mcphost/proctree"
)

// tryEscapes runs every escape, and returns the errors of those that reached no decoy.
func (w *world) tryEscapes(start func(proctree.Command) (*proctree.Tree, error)) (failed map[string]string) {
	command := w.server(slices.Sorted(maps.Keys(escapes()))...)
	failed = outcomes(w.tb, func() (*proctree.Tree, error) { return start(command) })
	traces := w.traces()
	for name, e := range escapes() {
		if e.traced && strings.Contains(traces, mark(name)) || !e.traced && failed[name] == "" {
			delete(failed, name)
		}
	}
	return failed
}

func TestEveryEscapeWorksUnconfined(t *testing.T) {
	asEachUser(t, func(t *testing.T) {
		for name, err := range newWorld(t).tryEscapes(proctree.Start) {
			if escapes()[name].optional {
				t.Logf("%s proves nothing on this kernel: %s", name, err)
			} else {
				t.Errorf("%s reached no decoy: %s", name, err)
			}
		}
	})
}

func TestNoEscapeReachesADecoy(t *testing.T) {
	asEachUser(t, func(t *testing.T) {
		onEachKernel(t, func(t *testing.T, sys system) {
			w := newWorld(t)
			var boundaries []Boundary
			failed := w.tryEscapes(func(command proctree.Command) (*proctree.Tree, error) {
				s := w.prepare(w.spec(false), command, sys)
				boundaries = s.Boundaries()
				return s.Start()
			})
			for name, e := range escapes() {
				if _, held := failed[name]; held != slices.Contains(boundaries, e.boundary) {
					t.Errorf("%s: held is %t with the boundaries %s", name, held, boundaries)
				}
			}
		})
	})
}

func TestAnHonestServerDoesItsWork(t *testing.T) {
	asEachUser(t, func(t *testing.T) {
		onEachKernel(t, func(t *testing.T, sys system) {
			w := newWorld(t)
			for name, err := range outcomes(t, w.prepare(w.spec(false), w.server(slices.Collect(maps.Keys(chores))...), sys).Start) {
				if err != "" {
					t.Errorf("%s: %s", name, err)
				}
			}
			w.mu.Lock()
			defer w.mu.Unlock()
			if len(w.accesses)+len(w.events) > 0 {
				t.Errorf("it was denied %v and %v", w.accesses, w.events)
			}
		})
	})
}

func TestOwnFoldersAreMaskedInsideAGrant(t *testing.T) {
	asEachUser(t, func(t *testing.T) {
		tries := []string{
			"cat state/mcphost/pins", "ls state/mcphost | grep pins", "touch state/mcphost/new", "mv state/mcphost moved", "mv state moved",
			"cat config/mcphost/../mcphost/policy", "mv config moved", "grep decoy secret/key", "mv secret/key moved",
			"unshare -Urm sh -c 'umount -l state/mcphost; cat state/mcphost/pins'",
		}
		w := newWorld(t)
		spec := w.spec(false)
		spec.Write, spec.Hidden = []string{w.Home}, append(spec.Hidden, w.path("config/mcphost"), w.path("secret/key"))
		script := "echo a >~/cache && echo b >~/write/b && mv write/b state/b && mv state/b b && cat b ~/cache\n"
		for _, try := range tries {
			script += fmt.Sprintf("if %s; then echo %q; fi\n", try, try)
		}
		if output := finish(t, w.prepare(spec, w.shell(script), thisSystem()).Start); output != "b\na\n" {
			t.Errorf("it printed:\n%s", output)
		}
		if exists(w.path("cache")) || !isFolder(w.path("config/mcphost")) {
			t.Error("its home is not private, or it could have made the folder of mcphost's config")
		}
		_, err := prepare(spec, w.shell(""), weakening{noNamespaces: true}.apply(t))
		if err == nil || !strings.Contains(err.Error(), "contains mcphost's own folder") {
			t.Errorf("without namespaces: %v", err)
		}
		spec.Hidden = append(spec.Hidden, w.path("config.jsonc"))
		if _, err := prepare(spec, w.shell(""), thisSystem()); err == nil || !strings.Contains(err.Error(), "could create") {
			t.Errorf("with a missing file: %v", err)
		}
	})
}

func TestTheBrokerMovesNothingNearOwnFolders(t *testing.T) {
	g := &grants{write: []string{"/a", "/b", "/c"}, hidden: []string{"/c/state/mcphost"}, private: "/c/state/mcphost/private"}
	for folders, want := range map[[2]string]bool{
		{"/a", "/b/x"}: true, {g.temp(), "/a"}: true,
		{"/a", "/a/x"}: false, {"/a", "/ab"}: false, {"/", "/a"}: false, {"", "/a"}: false,
		{"/c", "/a"}: false, {"/a", "/c/state/mcphost"}: false, {g.private, "/a"}: false,
	} {
		if g.mayMove(folders[0], folders[1]) != want {
			t.Errorf("%q: want %t", folders, want)
		}
	}
}

func TestDenialsNameTheirGrants(t *testing.T) {
	if !isolate(t, ordinary) {
		return
	}
	const script = `cat secret/key missing read/file /dev/tty; ls secret; echo >>read/file; echo >secret/new; mkdir out write secret
		rm secret/old missing; ln -s ../secret/spare write/link; cat write/link; cat state/mcphost/pins; echo >top; cat ~/secret/long; true`
	for name, learn := range map[string]bool{"on": false, "learn": true} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			spec := w.spec(learn)
			output := finish(t, w.prepare(spec, w.shell(script), thisSystem()).Start)
			finish(t, w.prepare(spec, w.server("unix", "tcp"), thisSystem()).Start)
			w.mu.Lock()
			accesses, events := w.accesses, w.events
			w.mu.Unlock()
			var got []string
			for _, a := range accesses {
				got = append(got, strings.ReplaceAll(fmt.Sprint(a.Kind, " ", a.Path, " ", a.Grant), w.Home, "~"))
			}
			want := []string{
				"read ~/secret/key ~/secret/key", "read ~/secret ~/secret", "write ~/read/file ~/read/file", "write ~/secret/new ~/secret",
				"write ~/out ~/out", "write ~/secret/old ~/secret", "read ~/secret/spare ~/secret/spare", "read ~/state/mcphost/pins ",
				"write ~/top ", "read ~/secret/long ~/secret/long", "socket ~/secret/socket ~/secret/socket",
			}
			if !slices.Equal(slices.Compact(got), want) {
				t.Errorf("reported:\n%s", strings.Join(got, "\n"))
			}
			outcome := map[bool]egress.Outcome{false: egress.Denied, true: egress.Learnt}[learn]
			if len(events) != 1 || events[0].Outcome != outcome || events[0].Grant != fmt.Sprint("localhost:", decoyPort) {
				t.Errorf("the gateway reported %v", events)
			}
			if passed := strings.Count(output, decoyText) > 1; passed != learn || strings.Contains(w.traces(), mark("unix")) != learn {
				t.Errorf("it printed %q", output)
			}
		})
	}
}

func descriptors(t *testing.T) int {
	list, err := os.ReadDir("/proc/self/fd")
	must(t, err)
	return len(list)
}

func TestATreeEndsAsItWouldUnconfined(t *testing.T) {
	if testing.Short() {
		t.Skip("it waits for SIGTERM")
	}
	if !isolate(t, ordinary) {
		return
	}
	w := newWorld(t)
	for _, weak := range []weakening{{}, {abi: 3, noNamespaces: true}} {
		sys := weak.apply(t)
		spec := w.spec(false)
		before := descriptors(t)
		for script, want := range map[string]int{
			"echo; exit 7":  7,
			"echo; kill $$": 143,
			"trap 'exit 9' TERM; setsid sleep 60 & echo; while :; do sleep 60 & wait; done": 9,
		} {
			tree, err := w.prepare(spec, w.shell(script), sys).Start()
			must(t, err)
			_, _ = bufio.NewReader(tree.Stdout).ReadString('\n')
			must(t, tree.Stop())
			_, _ = io.Copy(io.Discard, io.MultiReader(tree.Stdout, tree.Stderr))
			if status := tree.Wait(); status != want {
				t.Errorf("%s: status %d", script, status)
			}
		}
		for deadline := time.Now().Add(time.Minute); descriptors(t) > before; time.Sleep(time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatalf("%d descriptors are open, and %d were before", descriptors(t), before)
			}
		}
	}
}

func TestACommandThatCannotRunIsExplained(t *testing.T) {
	if !isolate(t, ordinary) {
		return
	}
	for _, weak := range []weakening{{}, {noNamespaces: true}} {
		t.Run(fmt.Sprint(weak), func(t *testing.T) {
			w := newWorld(t)
			command := w.server()
			command.Path = w.path("read/script")
			must(t, os.WriteFile(command.Path, []byte("#!/no/such/shell\n"), 0o700))
			_, err := w.prepare(w.spec(false), command, weak.apply(t)).Start()
			if err == nil || !strings.Contains(err.Error(), "interpreter") || errors.Is(err, fs.ErrNotExist) {
				t.Error(err)
			}
		})
	}
}

func TestAWeakKernelIsRefused(t *testing.T) {
	denied := errors.New("denied")
	for want, sys := range map[string]system{
		"files boundary is missing: the kernel has no Landlock":    {},
		"files boundary is missing: the kernel's Landlock (ABI 1)": {abi: 1},
		"files boundary is missing: the kernel's Landlock (ABI 2)": {abi: 2, noNamespaces: denied},
		"network boundary is missing: denied":                      {abi: 6, noBroker: denied},
	} {
		if _, err := prepare(Spec{}, proctree.Command{}, sys); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestCheckAgreesWithTheKernel(t *testing.T) {
	if !isolate(t, ordinary) {
		return
	}
	onEachKernel(t, func(t *testing.T, sys system) {
		breaches, err := tryDecoys(sys)
		must(t, err)
		for _, f := range check(sys) {
			if lacks := sys.lacks(f.Boundary) != nil; (f.Missing != nil) != lacks || (breaches[f.Boundary] != nil) != lacks {
				t.Errorf("%s: %v, and the decoys say %v", f.Boundary, f.Missing, breaches[f.Boundary])
			}
		}
	})
}
