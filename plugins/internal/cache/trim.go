package cache

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// abandonedAfter is the age at which a draft's writer is taken to have died.
const abandonedAfter = time.Hour

// trim removes abandoned drafts, and the entries used longest ago until the
// rest fit. What it cannot remove, the next Add tries again.
func (c *Cache) trim() {
	listing, _ := os.ReadDir(c.dir)
	var entries []fs.FileInfo
	for _, item := range listing {
		info, err := item.Info()
		switch {
		case err != nil:
		case !strings.HasPrefix(item.Name(), draftPrefix):
			entries = append(entries, info)
		case time.Since(info.ModTime()) > abandonedAfter:
			_ = os.RemoveAll(filepath.Join(c.dir, item.Name()))
		}
	}
	slices.SortFunc(entries, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	room := c.maxBytes
	for _, entry := range entries {
		dir := filepath.Join(c.dir, entry.Name())
		if size := sizeOf(dir); size <= room {
			room -= size
		} else {
			_ = os.RemoveAll(dir)
		}
	}
}

func sizeOf(dir string) (size int64) {
	_ = filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil && !info.IsDir() {
			size += info.Size()
		}
		return nil
	})
	return size
}
