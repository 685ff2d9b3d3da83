package opa

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
)

// A Digest identifies what a source held when it was loaded.
type Digest struct {
	Source, SHA256 string
	Revision       string // from a bundle's manifest
}

// Digests returns one for each source, in their order. The caller must not change them.
func (s *Set) Digests() []Digest { return s.digests }

// digest is that of a source's only file or, for a folder, of the list that sha256sum would
// print in it. It does not depend on where the source is.
func (all files) digest(source string) string {
	if text, ok := all[source]; ok && len(all) == 1 {
		return fmt.Sprintf("%x", sha256.Sum256(text))
	}
	list := sha256.New()
	for _, path := range slices.Sorted(maps.Keys(all)) {
		name, _ := filepath.Rel(source, path) // each is below it
		fmt.Fprintf(list, "%x  %s\n", sha256.Sum256(all[path]), filepath.ToSlash(name))
	}
	return fmt.Sprintf("%x", list.Sum(nil))
}
