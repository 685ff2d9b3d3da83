package cache_test

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"github.com/mcphost/mcphost/plugins/internal/cache"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func kilobyte(dir string) error {
	return os.WriteFile(filepath.Join(dir, "code"), make([]byte, 1000), 0o600)
}

// open returns a cache with room for three kilobytes and their seals, and its folder.
func open(t *testing.T) (*cache.Cache, string) {
	t.Helper()
	parent := t.TempDir()
	c, err := cache.Open(parent, 3500)
	must(t, err)
	return c, filepath.Join(parent, "compiled")
}

func age(t *testing.T, path string, hours int) {
	t.Helper()
	must(t, os.Chtimes(path, time.Time{}, time.Now().Add(-time.Duration(hours)*time.Hour)))
}

func TestLeastRecentlyUsedEntryGoes(t *testing.T) {
	c, dir := open(t)
	for i, key := range []string{"a", "b", "c"} {
		must(t, c.Add(key, kilobyte))
		age(t, filepath.Join(dir, key), 10-i)
	}
	c.Find("a")
	must(t, c.Add("d", kilobyte))
	for key, want := range map[string]bool{"a": true, "b": false, "c": true, "d": true} {
		if _, got := c.Find(key); got != want {
			t.Errorf("found %s: %v", key, got)
		}
	}
}

func TestOnlyAbandonedDraftsGo(t *testing.T) {
	c, dir := open(t)
	must(t, os.Mkdir(filepath.Join(dir, "draft-dead"), 0o700))
	must(t, os.Mkdir(filepath.Join(dir, "draft-live"), 0o700))
	age(t, filepath.Join(dir, "draft-dead"), 2)
	full := errors.New("the disk is full")
	if err := c.Add("a", func(string) error { return full }); !errors.Is(err, full) {
		t.Errorf("got %v", err)
	}
	must(t, c.Add("b", kilobyte))
	if left, _ := os.ReadDir(dir); len(left) != 2 || left[0].Name() != "b" || left[1].Name() != "draft-live" {
		t.Errorf("the folder has %v", left)
	}
}

func TestEntryMustMatchItsSeal(t *testing.T) {
	for name, damage := range map[string]func(entry string) error{
		"extra file":   func(entry string) error { return os.WriteFile(filepath.Join(entry, "more"), nil, 0o600) },
		"missing file": func(entry string) error { return os.Remove(filepath.Join(entry, "code")) },
		"missing seal": func(entry string) error { return os.Remove(filepath.Join(entry, "seal")) },
		"not a folder": func(entry string) error { return errors.Join(os.RemoveAll(entry), os.WriteFile(entry, nil, 0o600)) },
		"another key's": func(entry string) error {
			return errors.Join(os.RemoveAll(entry), os.Rename(filepath.Join(entry, "..", "b"), entry))
		},
	} {
		c, dir := open(t)
		must(t, errors.Join(c.Add("a", kilobyte), c.Add("b", kilobyte), damage(filepath.Join(dir, "a"))))
		if _, ok := c.Find("a"); ok {
			t.Errorf("%s: the entry was found", name)
		}
		must(t, c.Add("a", kilobyte))
		if _, ok := c.Find("a"); !ok {
			t.Errorf("%s: the entry was not replaced", name)
		}
	}
}

func TestFolderThatOthersCanWriteIsRefused(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no modes")
	}
	_, dir := open(t)
	must(t, os.Chmod(dir, 0o777))
	if _, err := cache.Open(filepath.Dir(dir), 1); err == nil {
		t.Error("the cache was opened")
	}
}
