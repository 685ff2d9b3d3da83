package plugins_test

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/mcphost/mcphost/plugins"
)

func denying(reason string) guest { return guest{Data: reason, Filter: outputs(len(reason)).I32(deny)} }

// cachedFiles checks modes on its way.
func cachedFiles(t *testing.T, dir string) map[string]fs.FileInfo {
	t.Helper()
	files := map[string]fs.FileInfo{}
	err := filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err != nil {
			return err
		}
		if runtime.GOOS != "windows" && info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has mode %v", path, info.Mode())
		}
		if !info.IsDir() {
			files[path] = info
		}
		return nil
	})
	if err != nil || len(files) == 0 {
		t.Fatalf("found %d cached files, and error %v", len(files), err)
	}
	return files
}

func TestCacheIsKeyedByContentAlone(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new", "cache")
	expect(t, load(t, denying("one"), plugins.Options{CacheDir: dir}), "{}", plugins.Deny, "one")
	before := cachedFiles(t, dir)
	expect(t, load(t, denying("one"), plugins.Options{CacheDir: dir, Memory: 1 << 20}), "{}", plugins.Deny, "one")
	expect(t, load(t, denying("two"), plugins.Options{CacheDir: dir}), "{}", plugins.Deny, "two")
	after := cachedFiles(t, dir)
	for path, info := range before {
		if !os.SameFile(info, after[path]) || !info.ModTime().Equal(after[path].ModTime()) {
			t.Errorf("%s was written again", path)
		}
	}
	if len(after) != 2*len(before) {
		t.Errorf("one module left %d files, and two left %d", len(before), len(after))
	}
}

func TestCachedCodeObeysNewLimits(t *testing.T) {
	o := plugins.Options{CacheDir: t.TempDir(), Memory: memoryLimit}
	load(t, fatal()["memory hog"].inFilter(), o)
	o.Memory = 1 << 20
	mentions(t, failsAlone(t, load(t, fatal()["memory hog"].inFilter(), o)), "more than 1 MiB")
}

func TestDamagedCacheIsRebuilt(t *testing.T) {
	var log recorder
	o := plugins.Options{CacheDir: filepath.Join(t.TempDir(), "cache"), Log: &log}
	load(t, denying("intact"), o)
	for path, info := range cachedFiles(t, o.CacheDir) {
		damages := []func([]byte) []byte{
			func([]byte) []byte { return nil },
			func(b []byte) []byte { return b[:len(b)/2] },
			func(b []byte) []byte { b[len(b)-1]++; return b },
		}
		// The engine's own checksum leaves out the offsets of functions, near the start.
		for at := int64(0); at < info.Size(); at += 7 + at/4 {
			damages = append(damages, func(b []byte) []byte { b[at] ^= 0x10; return b })
		}
		for _, damage := range damages {
			content, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			damaged := damage(content)
			if err := os.WriteFile(path, damaged, 0o600); err != nil {
				t.Fatal(err)
			}
			expect(t, load(t, denying("intact"), o), "{}", plugins.Deny, "intact")
			if now, err := os.ReadFile(path); err != nil || string(now) == string(damaged) {
				t.Fatalf("%s was not rebuilt: %v", path, err)
			}
		}
	}
	if got := log.take(); got != nil {
		t.Errorf("the log has %q", got)
	}
}

func TestUnusableCacheWarnsOnce(t *testing.T) {
	var log recorder
	notAFolder := write(t, nil)
	p := load(t, denying("works"), plugins.Options{CacheDir: notAFolder, Log: &log})
	p.Reset()
	expect(t, p, "{}", plugins.Deny, "works")
	if got := log.take(); len(got) != 1 || !strings.Contains(got[0], notAFolder) {
		t.Errorf("got %q, want one warning that names the folder", got)
	}
}

func TestProcessesShareACache(t *testing.T) {
	const variable = "PLUGINS_TEST_CACHE"
	if dir := os.Getenv(variable); dir != "" {
		var log recorder
		for reason := range strings.SplitSeq("abcdefghijklmnopqrst", "") {
			expect(t, load(t, denying(reason), plugins.Options{CacheDir: dir, Log: &log}), "{}", plugins.Deny, reason)
		}
		if got := log.take(); got != nil {
			t.Errorf("the log has %q", got)
		}
		return
	}
	dir := filepath.Join(t.TempDir(), "cache")
	var processes sync.WaitGroup
	for range 6 {
		processes.Go(func() {
			process := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
			process.Env = append(os.Environ(), variable+"="+dir)
			if output, err := process.CombinedOutput(); err != nil {
				t.Errorf("%v\n%s", err, output)
			}
		})
	}
	processes.Wait()
	cachedFiles(t, dir)
	if entries, _ := filepath.Glob(filepath.Join(dir, "*", "*")); len(entries) != 20 {
		t.Errorf("twenty modules left %q", entries)
	}
}
