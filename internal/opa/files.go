package opa

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/mcphost/mcphost/examples/policies"
)

// contents is what one source holds, whichever form it has.
type contents struct {
	name, digest string
	revision     string // of a bundle
	rules, tests files
	data         ast.Object // of its data files
	incomplete   bool       // a problem has been reported
}

func newContents(name string) contents {
	return contents{name: name, rules: files{}, tests: files{}, data: ast.NewObject()}
}

func readContents(name, bundleKey string, r *reader) contents {
	c, ps := newContents(name), r.problems
	before := len(*ps)
	read := r.readSource(name)
	c.digest = read.digest(name)
	for _, path := range slices.Sorted(maps.Keys(read)) {
		switch {
		case path == name && isBundle(name):
			c.addBundle(read[path], bundleKey, ps)
		case path != name && isDataFile(path):
			c.addDataFile(path, read[path], ps)
		default:
			c.addRego(path, read[path])
		}
	}
	if _, err := os.Stat(filepath.Join(name, ".signatures.json")); err == nil && bundleKey != "" {
		ps.add(inFile(name), "the signature of a folder is not verified; give the .tar.gz that opa build makes")
	}
	c.incomplete = len(*ps) > before
	return c
}

func (d Download) read(bundleKey string, ps *problems) contents {
	c, before, r := newContents(d.Name), len(*ps), newReader(ps)
	r.readFile(d.File)
	if archive, ok := r.files[d.File]; ok {
		c.digest = r.files.digest(d.File)
		c.addBundle(archive, bundleKey, ps)
	}
	c.incomplete = len(*ps) > before
	return c
}

func (c *contents) addRego(path string, text []byte) {
	if hasSuffix(path, testSuffix) {
		c.tests[path] = text
	} else {
		c.rules[path] = text
	}
}

func isBundle(name string) bool {
	return !strings.HasPrefix(name, builtinPrefix) && (hasSuffix(name, ".tar.gz") || hasSuffix(name, ".tgz"))
}

const (
	builtinPrefix = "builtin:"
	testSuffix    = "_test.rego"

	// maxBytes bounds one file, and a bundle once it is unpacked.
	maxBytes = 64 << 20
)

// files maps the names shown in messages to contents.
type files map[string][]byte

func newReader(ps *problems) *reader {
	return &reader{files: files{}, seen: map[string]bool{}, problems: ps}
}

func (r *reader) readSource(name string) files {
	ps := r.problems
	if builtin, ok := strings.CutPrefix(name, builtinPrefix); ok {
		r.readBuiltin(builtin)
		return r.files
	}
	if name == "" {
		ps.add(inFile("--policy"), "the source is empty; give a .rego file, a folder, a bundle or builtin:NAME")
		return nil
	}
	r.watch.add(name)
	info, err := os.Stat(name)
	switch {
	case errors.Is(err, fs.ErrNotExist) && slices.Contains(builtinNames(), name):
		ps.add(inFile(name), "no such file or folder; did you mean %s%s?", builtinPrefix, name)
	case err != nil:
		r.unreadable(name, err)
	case info.IsDir():
		r.readFolder(name)
	case hasSuffix(name, testSuffix):
		ps.add(inFile(name), "files ending in _test.rego are tests and are never loaded; give the policy itself")
	default:
		r.readFile(name)
	}
	return r.files
}

type reader struct {
	files    files
	seen     map[string]bool // real paths, since links can repeat a file or form a loop
	problems *problems
	watch    *watchList // nil unless the files are read for a fingerprint

	withTests bool
}

func builtinNames() []string {
	names, _ := fs.Glob(policies.FS, "*") // fails only on a bad pattern
	return names
}

func (r *reader) readBuiltin(name string) {
	text, err := policies.FS.ReadFile(name + "/policy.rego")
	if err != nil {
		r.problems.add(inFile(builtinPrefix+name), "no such built-in policy; %s", suggestOneOf(name, builtinNames()))
		return
	}
	r.files[builtinPrefix+name] = text
	for _, other := range []string{"/call.rego", "/message.rego", "/connect.rego"} {
		if text, err := policies.FS.ReadFile(name + other); err == nil {
			r.files[builtinPrefix+name+other] = text
		}
	}
}

func (r *reader) readFolder(folder string) {
	if !r.firstVisit(folder) {
		return
	}
	r.watch.addFolder(folder)
	entries, err := os.ReadDir(folder)
	if err != nil {
		r.unreadable(folder, err)
	}
	for _, entry := range entries {
		// Hidden names are editors' droppings, or the second copy in a Kubernetes ConfigMap mount.
		if !strings.HasPrefix(entry.Name(), ".") && (r.withTests || !hasSuffix(entry.Name(), testSuffix)) {
			r.readEntry(filepath.Join(folder, entry.Name()))
		}
	}
}

func (r *reader) readEntry(path string) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		r.watch.add(path)
		r.unreadable(path, err)
	case info.IsDir():
		r.readFolder(path)
	case !isDataFile(path) && isDataFile(strings.ToLower(path)):
		r.problems.add(inFile(path), "a data file's name must be in lower case; rename it")
	case hasSuffix(path, ".rego.txt"):
		r.problems.add(inFile(path), "only files ending in .rego are loaded; rename it, or move it out of the folder")
	case !hasSuffix(path, ".rego") && !isDataFile(path):
	case !info.Mode().IsRegular():
		r.problems.add(inFile(path), "not a regular file; move it out of the folder")
	case isDataFile(path) || r.firstVisit(path):
		r.readFile(path)
	}
}

func (r *reader) readFile(path string) {
	r.watch.add(path)
	if info, err := os.Stat(path); r.watch != nil && err == nil && !info.Mode().IsRegular() {
		return // a pipe can be read only once
	}
	file, err := os.Open(path)
	if err != nil {
		r.unreadable(path, err)
		return
	}
	defer file.Close()
	switch text, err := io.ReadAll(io.LimitReader(file, maxBytes+1)); {
	case err != nil:
		r.unreadable(path, err)
	case len(text) > maxBytes:
		r.problems.add(inFile(path), "the file is larger than %d MiB; keep only what the rules need", maxBytes>>20)
	default:
		r.files[path] = text
	}
}

func (r *reader) firstVisit(path string) bool {
	r.watch.add(path) // also a second link to a file, which may come to lead elsewhere
	target, err := filepath.Abs(path)
	if err == nil {
		target, err = filepath.EvalSymlinks(target)
	}
	if err != nil {
		r.unreadable(path, err)
		return false
	}
	first := !r.seen[target]
	r.seen[target] = true
	return first
}

func (r *reader) unreadable(path string, err error) {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	remedy := "check the path and its permissions"
	// Clients start servers in folders of their own choosing.
	if cwd, cwdErr := os.Getwd(); cwdErr == nil && !filepath.IsAbs(path) {
		remedy += " (a relative path starts at " + cwd + ")"
	}
	r.problems.add(inFile(path), "%v; %s", err, remedy)
}

func hasSuffix(path, suffix string) bool {
	return strings.HasSuffix(strings.ToLower(path), suffix)
}

// Places are where a change to some policies would show.
type Places struct {
	// Paths are the files and folders that were read or looked for, by the names used.
	Paths []string
	// Folders decide what those paths lead to. They exist, and have no links in their paths.
	Folders []string
}

// Fingerprint returns a digest of the names and contents of the files that [Load] would read now,
// broken and missing ones included, and where to watch them. A built-in policy counts by its name
// alone, so that the digest outlasts an upgrade.
func Fingerprint(sources []string, bundleKey string) (digest string, places Places) {
	hash, watch := sha256.New(), &watchList{paths: map[string]bool{}, folders: map[string]bool{}}
	add := func(name string, read func(*reader)) {
		r := newReader(new(problems))
		r.watch = watch
		read(r)
		fmt.Fprintf(hash, "source %q\n", name)
		for _, path := range slices.Sorted(maps.Keys(r.files)) {
			fmt.Fprintf(hash, "file %q %x\n", path, sha256.Sum256(r.files[path]))
		}
		for _, p := range *r.problems {
			fmt.Fprintf(hash, "unusable %q\n", p.file)
		}
	}
	for _, name := range sources {
		add(name, func(r *reader) {
			if !strings.HasPrefix(name, builtinPrefix) {
				r.readSource(name)
			}
		})
	}
	if bundleKey != "" {
		add("key", func(r *reader) { r.readFile(bundleKey) })
	}
	return hex.EncodeToString(hash.Sum(nil)), Places{slices.Sorted(maps.Keys(watch.paths)), slices.Sorted(maps.Keys(watch.folders))}
}

// A watchList collects Places. The nil one collects nothing.
type watchList struct{ paths, folders map[string]bool }

// add takes in path, and the folders that decide what it leads to: its own, and those at both ends
// of each link on the way.
func (w *watchList) add(path string) {
	if absolute, err := filepath.Abs(path); w != nil && err == nil && !w.paths[path] {
		w.paths[path] = true
		w.follow(absolute, map[string]bool{})
	}
}

func (w *watchList) follow(path string, followed map[string]bool) {
	w.addFolder(filepath.Dir(path))
	// Links in the root folder, such as macOS's /tmp, are the system's and stay as they are.
	for ; !isRoot(filepath.Dir(path)); path = filepath.Dir(path) {
		target, err := os.Readlink(path)
		if err != nil {
			continue
		}
		holder := w.addFolder(filepath.Dir(path))
		if !filepath.IsAbs(target) {
			target = filepath.Join(holder, target)
		}
		if link := filepath.Join(holder, filepath.Base(path)); !followed[link] {
			followed[link] = true
			w.follow(target, followed)
		}
	}
}

// addFolder adds folder or, if there is none, the nearest above it, and returns its real path.
func (w *watchList) addFolder(folder string) string {
	folder, err := filepath.Abs(folder)
	if w == nil || err != nil {
		return ""
	}
	for ; ; folder = filepath.Dir(folder) {
		if info, err := os.Stat(folder); err == nil && info.IsDir() {
			if resolved, err := filepath.EvalSymlinks(folder); err == nil {
				w.folders[resolved] = true
				return resolved
			}
		}
		if isRoot(folder) {
			return folder
		}
	}
}

func isRoot(folder string) bool { return filepath.Dir(folder) == folder }
