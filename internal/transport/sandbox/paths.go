package sandbox

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// maxLinks is how many symbolic links the kernel follows in one path.
const maxLinks = 40

// within reports whether the clean path is folder or lies below it.
func within(path, folder string) bool {
	rest, ok := strings.CutPrefix(path, folder)
	return ok && folder != "" && (rest == "" || rest[0] == '/' || folder == "/")
}

func withinAny(path string, folders []string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool { return within(path, folder) })
}

// outermost drops each path that lies below another.
func outermost(paths []string) (roots []string) {
	for _, path := range slices.Sorted(slices.Values(paths)) {
		if !withinAny(path, roots) {
			roots = append(roots, path)
		}
	}
	return roots
}

// resolve follows the symbolic links in an absolute path, and lists where they
// are. What does not exist is kept as it is written.
func resolve(path string) (target string, links []string) {
	target = "/"
	for rest := path; rest != ""; {
		var name string
		name, rest, _ = strings.Cut(rest, "/")
		next := filepath.Join(target, name)
		text, err := os.Readlink(next)
		if err != nil || len(links) == maxLinks {
			target = next
			continue
		}
		links = append(links, next)
		rest = text + "/" + rest
		if filepath.IsAbs(text) {
			target = "/"
		}
	}
	return target, links
}

func resolved(path string) string {
	target, _ := resolve(path)
	return target
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

// entries lists the paths in a folder whose names match one of the patterns.
func entries(folder string, patterns ...string) (paths []string) {
	list, _ := os.ReadDir(folder)
	for _, entry := range list {
		if matchesAny(entry.Name(), patterns) {
			paths = append(paths, filepath.Join(folder, entry.Name()))
		}
	}
	return paths
}

func matchesAny(name string, patterns []string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		matched, _ := filepath.Match(pattern, name)
		return matched
	})
}
