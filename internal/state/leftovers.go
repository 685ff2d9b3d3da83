package state

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"
)

const temporaryPrefix = ".new-"

var sweptFolders sync.Map

// removeLeftovers deletes the temporary files of writers that were killed. It looks into each
// folder once in a process's life.
func removeLeftovers(folder string) {
	if _, swept := sweptFolders.LoadOrStore(folder, true); swept {
		return
	}
	entries, _ := os.ReadDir(folder)
	for _, entry := range entries {
		number, isTemporary := strings.CutPrefix(entry.Name(), temporaryPrefix)
		if _, err := strconv.ParseUint(number, 10, 32); !isTemporary || err != nil {
			continue
		}
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > time.Minute {
			_ = os.Remove(filepath.Join(folder, entry.Name()))
		}
	}
}
