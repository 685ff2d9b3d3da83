package state

import (
	"os"
	"path/filepath"
	"testing"
	"time"
)

func TestAWriteRemovesWhatKilledWritersLeft(t *testing.T) {
	folder := t.TempDir()
	files := map[string]struct {
		age  time.Duration
		stay bool
	}{".new-123": {time.Hour, false}, ".new-456": {0, true}, ".new-idea": {time.Hour, true}}
	for name, file := range files {
		path, then := filepath.Join(folder, name), time.Now().Add(-file.age)
		if os.WriteFile(path, nil, 0o600) != nil || os.Chtimes(path, then, then) != nil {
			t.Fatal("cannot make", path)
		}
	}
	if err := WriteFile(filepath.Join(folder, "file"), nil); err != nil {
		t.Fatal(err)
	}
	for name, file := range files {
		if _, err := os.Stat(filepath.Join(folder, name)); (err == nil) != file.stay {
			t.Errorf("%s: %v", name, err)
		}
	}
}
