// Package cache keeps folders of compiled code on disk, for any number of
// processes at once.
//
// An entry is written under a private name, sealed with the checksum of each
// file, and renamed into place. It is used only while it matches its seal, so
// neither locks nor fsync are needed.
package cache

import (
	"bytes"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"
)

const (
	sealName    = "seal"
	draftPrefix = "draft-"
)

// A Cache is a folder of entries.
type Cache struct {
	dir      string
	maxBytes int64
}

// Open makes the cache's own folder under parent.
func Open(parent string, maxBytes int64) (*Cache, error) {
	dir := filepath.Join(parent, "compiled")
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	info, err := os.Stat(dir)
	if err != nil {
		return nil, err
	}
	// Whoever can write here can run native code in this process.
	if !private(info) {
		return nil, fmt.Errorf("other users can write to %s", dir)
	}
	return &Cache{dir, maxBytes}, nil
}

// Find returns the folder of an intact entry. It removes a damaged one.
func (c *Cache) Find(key string) (dir string, ok bool) {
	dir = filepath.Join(c.dir, key)
	if _, err := os.Lstat(dir); err != nil {
		return "", false
	}
	stored, _ := os.ReadFile(filepath.Join(dir, sealName))
	if actual, err := seal(dir, key); err != nil || !bytes.Equal(stored, actual) {
		_ = os.RemoveAll(dir) // if it stays, Add reports it
		return "", false
	}
	_ = os.Chtimes(dir, time.Time{}, time.Now()) // only the order of eviction depends on it
	return dir, true
}

// Add has write fill a new folder, and makes that the entry for key.
func (c *Cache) Add(key string, write func(dir string) error) error {
	draft, err := os.MkdirTemp(c.dir, draftPrefix)
	if err != nil {
		return err
	}
	defer os.RemoveAll(draft)
	if err := write(draft); err != nil {
		return err
	}
	checksums, err := seal(draft, key)
	if err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(draft, sealName), checksums, 0o600); err != nil {
		return err
	}
	defer c.trim()
	entry := filepath.Join(c.dir, key)
	if err := os.Rename(draft, entry); err != nil {
		if _, anotherWasFirst := c.Find(key); !anotherWasFirst {
			return os.Rename(draft, entry)
		}
	}
	return nil
}

// seal lists the key and every file. It detects accidents, not forgery.
func seal(dir, key string) ([]byte, error) {
	list := []byte(key + "\n")
	files := os.DirFS(dir)
	err := fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || name == sealName {
			return err
		}
		if !entry.Type().IsRegular() {
			return fmt.Errorf("%s is not a file", name)
		}
		file, err := files.Open(name)
		if err != nil {
			return err
		}
		defer file.Close()
		// The engine checks with Castagnoli's polynomial, so this is a second opinion.
		sum := crc32.NewIEEE()
		size, err := io.Copy(sum, file)
		list = fmt.Appendf(list, "%08x %d %s\n", sum.Sum32(), size, name)
		return err
	})
	return list, err
}
