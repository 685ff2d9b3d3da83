package suggest

import (
	"net"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcphost/mcphost/internal/transport/sandbox/egress"
)

// A folder stands for its entries once this many of its files, or of its entries of any kind, are used.
const (
	filesToFold   = 2
	entriesToFold = 3
)

// A Suggestion is the grants that would allow what a record holds. Its paths have ~ for the home folder.
type Suggestion struct {
	Read, Write, Net []string
	Withheld         []Withheld
}

// Withheld is something that the server used, and that only a person should decide to grant.
type Withheld struct {
	Kind   Kind
	Value  string
	Reason string
}

// Suggest folds the record into grants, by what is on the disk now.
func (r *Record) Suggest() (s Suggestion) {
	p := newPlaces()
	write, withheld := p.fold(Write, r.Write)
	// What may be written may be read, and must not count towards a wider grant.
	read, withheldReads := p.fold(Read, slices.DeleteFunc(slices.Clone(r.Read), func(path string) bool {
		return withinAny(resolved(path), write) && !isRepositoryData(path)
	}))
	for _, path := range write {
		s.Write = append(s.Write, p.short(path))
	}
	for _, path := range read {
		if !withinAny(path, write) {
			s.Read = append(s.Read, p.short(path))
		}
	}
	for _, w := range slices.Concat(withheldReads, withheld) {
		// A project's .env comes with the project.
		if !withinAny(w.Value, write) && (w.Kind == Write || !withinAny(w.Value, read)) {
			s.Withheld = append(s.Withheld, Withheld{w.Kind, p.short(w.Value), w.Reason})
		}
	}
	for _, host := range sorted(slices.Clone(r.Net)) {
		if reason := objectionToHost(host); reason != "" {
			s.Withheld = append(s.Withheld, Withheld{Net, host, reason})
		} else {
			s.Net = append(s.Net, host)
		}
	}
	return s
}

// Hosts are never folded into a wildcard, since a domain's names may belong to anyone.
func objectionToHost(text string) string {
	grant, err := egress.ParseGrant(text)
	_, port, _ := net.SplitHostPort(text)
	switch {
	case err != nil || grant.Asks() || strings.ContainsAny(text, "*/"):
		return "it is not one host"
	case grant.IsLinkLocal() || strings.HasPrefix(text, "metadata.google.internal"):
		return "clouds serve credentials at link-local addresses"
	case port == "2375" || port == "2376":
		return "through Docker's port, the server could act outside the sandbox"
	}
	return ""
}

// compact shortens a list of paths without changing what is suggested for it.
func (p *places) compact(kind Kind, paths []string) []string {
	kept, withheld := p.fold(kind, paths)
	for _, w := range withheld {
		kept = append(kept, w.Value)
	}
	return sorted(kept)
}

func (p *places) fold(kind Kind, paths []string) (grants []string, withheld []Withheld) {
	var used []string
	for _, path := range paths {
		switch {
		case !filepath.IsAbs(path):
		case within(filepath.Clean(path), "/proc"): // its paths change with each run
			used = append(used, "/proc")
		default:
			used = append(used, resolved(filepath.Clean(path)))
		}
	}
	verdicts := map[string]bool{}
	mayWidenTo := func(folder string) bool {
		if _, ok := verdicts[folder]; !ok {
			// A withheld socket further down must not come with the folder.
			verdicts[folder] = p.mayWidenTo(kind, folder) && (kind == Read || !slices.ContainsFunc(used, func(path string) bool {
				return within(path, folder) && isSocket(path)
			}))
		}
		return verdicts[folder]
	}
	for _, path := range sorted(used) {
		reason := p.objection(kind, path)
		switch unit := unitOf(kind, path); {
		case withinAny(path, p.caches) && !withinAny(path, p.credentials) && !withinAny(path, p.own) && !p.isProgramInCache(kind, path):
		case kind == Read && !exists(path):
		case reason != "":
			withheld = append(withheld, Withheld{kind, path, reason})
		case unit != path && mayWidenTo(unit):
			grants = append(grants, unit)
		case exists(path):
			grants = append(grants, path)
		default:
			withheld = append(withheld, Withheld{kind, path, "it is gone, and its folder is too much to grant"})
		}
	}
	for {
		grants = outermost(grants)
		wider, files, entries := len(grants), map[string]int{}, map[string]int{}
		for _, path := range grants {
			folder := filepath.Dir(path)
			if entries[folder]++; !isFolder(path) {
				files[folder]++
			}
		}
		for folder := range entries {
			if (files[folder] >= filesToFold || entries[folder] >= entriesToFold) && mayWidenTo(folder) {
				grants = append(grants, folder)
			}
		}
		if len(grants) == wider {
			return grants, withheld
		}
	}
}

// isProgramInCache recognises the browsers that are installed there, which a server does not fetch again.
func (p *places) isProgramInCache(kind Kind, path string) bool {
	return kind == Read && slices.ContainsFunc([]string{".cache/ms-playwright", ".cache/puppeteer", "Library/Caches/ms-playwright"}, func(folder string) bool {
		return within(path, resolved(filepath.Join(p.home, folder)))
	})
}

// unitOf returns the folder of which a server that uses a path is bound to need more.
func unitOf(kind Kind, path string) string {
	const separator = string(filepath.Separator)
	for _, name := range []string{".git", "node_modules", "site-packages", "ms-playwright", "puppeteer"} {
		if parent, _, ok := strings.Cut(path+separator, separator+name+separator); ok {
			if name == ".git" && kind == Read && parent != "" {
				return parent
			}
			if name != ".git" && kind == Write {
				break // the other programs there run outside the sandbox
			}
			return parent + separator + name
		}
	}
	// Files are saved by renaming a new one, and databases keep journals beside theirs.
	if kind == Write && !isFolder(path) {
		parent := filepath.Dir(path)
		for !exists(parent) && filepath.Dir(parent) != parent {
			parent = filepath.Dir(parent)
		}
		return parent
	}
	return path
}

func isRepositoryData(path string) bool {
	return strings.Contains(filepath.ToSlash(path)+"/", "/.git/")
}

// outermost drops each path that lies below another.
func outermost(paths []string) (roots []string) {
	kept := map[string]bool{}
	for _, path := range sorted(paths) {
		above := path
		for !kept[above] && filepath.Dir(above) != above {
			above = filepath.Dir(above)
		}
		if !kept[above] {
			kept[path], roots = true, append(roots, path)
		}
	}
	return roots
}
