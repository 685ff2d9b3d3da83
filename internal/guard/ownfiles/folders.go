package ownfiles

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcphost/mcphost/internal/targets"
)

// This file looks into folders, for the calls that treat one as a whole.

func isPolicyFile(name string) bool {
	return strings.HasSuffix(name, ".rego") || slices.Contains([]string{"data.json", "data.yaml", "data.yml"}, name)
}

// holds reports whether there is something of these names in a folder.
func holds(folder string, names []string) bool {
	if !targets.IsAbsolute(folder) {
		return false
	}
	for _, name := range names {
		entries, _ := os.ReadDir(folder) // a file has none
		at := slices.IndexFunc(entries, func(e os.DirEntry) bool { return strings.EqualFold(e.Name(), name) })
		if at < 0 {
			return false
		}
		folder = filepath.Join(folder, entries[at].Name())
	}
	return true
}

// mayHoldPolicy reports whether a path is a policy or a folder with one, or is a pattern that may match either.
func (c *check) mayHoldPolicy(path string) bool {
	names := targets.Names(path)
	if len(names) > 0 && (isPolicyFile(names[len(names)-1]) || strings.HasSuffix(path, "*")) {
		return true
	}
	return targets.IsAbsolute(path) && (len(c.policiesIn(path)) > 0 || c.entries > maxEntries)
}

// maxEntries bounds one call's search for policies. Past it, any folder may hold one.
const maxEntries = 200_000

// policiesIn returns the names, from a folder on, of the policies in it. Like the loader, it
// skips what is hidden.
func (c *check) policiesIn(folder string) [][]string {
	found, known := c.policies[folder]
	if known {
		return found
	}
	_ = fs.WalkDir(os.DirFS(folder), ".", func(path string, entry fs.DirEntry, err error) error { // what cannot be read does not load
		switch c.entries++; {
		case c.entries > maxEntries:
			return fs.SkipAll
		case err != nil, path == ".":
		case entry.IsDir() && strings.HasPrefix(entry.Name(), "."):
			return fs.SkipDir
		case isPolicyFile(entry.Name()):
			found = append(found, targets.Names(path))
		}
		return nil
	})
	c.policies[folder] = found
	return found
}
