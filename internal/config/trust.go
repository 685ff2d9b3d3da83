package config

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcphost/mcphost/internal/config/dialect"
	"github.com/mcphost/mcphost/internal/opa"
	"github.com/mcphost/mcphost/internal/state"
)

// A grant is the user's trust in one project's file, as it was then.
type grant struct {
	Path    string            `json:"path"`
	Digests map[string]string `json:"digests"` // by path: of the file, and of those that it names
}

// unreadable is the digest of a file that is missing or cannot be read.
const unreadable = "unreadable"

// projectPath returns where a folder's file would be, or "" if there is no such folder.
// Links in the folder's path are followed, so that each way to it has the same trust.
func projectPath(folder string) string {
	folder, err := filepath.Abs(folder)
	if err == nil {
		folder, err = filepath.EvalSymlinks(folder)
	}
	if err != nil {
		return ""
	}
	return filepath.Join(folder, ProjectFile)
}

func grantFile(path string) (state.File[grant], error) {
	folder, err := state.Folder()
	return state.File[grant]{
		Path:    filepath.Join(folder, "trust", state.Digest(path)[:32]+".json"),
		Version: 1,
		Valid:   func(g *grant) bool { return g.Path == path && g.Digests[path] != "" },
	}, err
}

// readGrant returns nil if the file at path is not trusted.
func readGrant(path string) (*grant, error) {
	file, err := grantFile(path)
	if err != nil {
		return nil, nil // without a folder, none can have been stored
	}
	g, err := file.Read()
	if isAbsent(err) {
		return nil, nil
	} else if errors.Is(err, os.ErrPermission) {
		if _, missing := os.Lstat(path); missing != nil {
			return nil, nil // a closed state folder is no reason to stop where there is no project
		}
	}
	return g, err
}

// readProject adds a project's file, if it is trusted and has not changed since.
// An untrusted one is not even opened.
func (f *files) readProject(path string, runs, named bool) {
	review := fmt.Sprintf("to review it, run mcphost trust in %s", filepath.Dir(path))
	g, err := readGrant(path)
	switch {
	case err != nil:
		f.errs = append(f.errs, fmt.Errorf("cannot tell whether %s is trusted: %w; %s", path, err, review))
	case g == nil && named:
		f.errs = append(f.errs, fmt.Errorf("%s is not trusted; %s", path, review))
	case g == nil:
		if _, err := os.Lstat(path); err == nil {
			f.notices = append(f.notices, fmt.Sprintf("%s is ignored, since it is not trusted; %s", path, review))
		}
	default:
		l, content, err := openProject(path, runs)
		if err != nil {
			f.errs = append(f.errs, fmt.Errorf("%s is trusted, but cannot be read (%w); restore it, or run mcphost trust --revoke in its folder to do without its rules", path, err))
			return
		}
		changed := []string{path}
		if l.digests[path] == g.Digests[path] {
			l.parse(content)
			changed = g.changes(l.digests)
		}
		if len(changed) > 0 {
			f.errs = append(f.errs, fmt.Errorf("%s changed after the project was trusted; %s", strings.Join(changed, ", "), review))
			return
		}
		f.add(l)
	}
}

func openProject(path string, runs bool) (*layer, []byte, error) {
	content, err := dialect.ReadFile(path)
	return &layer{path: path, project: true, runs: runs, digests: map[string]string{path: contentDigest(content, err)}}, content, err
}

// changes returns the files that are not as they were trusted.
func (g *grant) changes(digests map[string]string) []string {
	paths := maps.Clone(g.Digests) // a variable in a path can make a file drop out
	maps.Copy(paths, digests)
	return slices.DeleteFunc(slices.Sorted(maps.Keys(paths)), func(path string) bool { return g.Digests[path] == digests[path] })
}

// bind makes a project's trust depend on a file.
func (l *layer) bind(path string, digest func(path string) string) {
	if l.managed && path != "" {
		if err := checkOnlyAdministratorWrites(path); err != nil {
			l.mistakes = append(l.mistakes, err)
		}
	}
	if l.project && path != "" && l.digests[path] == "" {
		l.digests[path] = digest(path)
	}
}

func contentDigest(content []byte, err error) string {
	if err != nil {
		return unreadable
	}
	return fmt.Sprintf("%x", sha256.Sum256(content))
}

func fileDigest(path string) string {
	if digest, err := state.FileDigest(path); err == nil {
		return digest
	}
	return unreadable
}

func policyDigest(source string) string {
	digest, _ := opa.Fingerprint([]string{source}, "")
	return digest
}
