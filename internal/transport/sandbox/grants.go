package sandbox

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/mcphost/mcphost/proctree"
)

// grants is all that a server may reach. Unless a field says otherwise, its
// paths have no symbolic links in them.
type grants struct {
	read, write []string
	hidden      []string
	// masked lists the hidden folders that lie inside a grant.
	masked []string
	// linked lists the paths that the private home has links to, as they were written.
	linked []string

	private  string
	userHome string // empty if there is none
}

func (g *grants) home() string { return filepath.Join(g.private, "home") }
func (g *grants) temp() string { return filepath.Join(g.private, "tmp") }

// writable adds the private folders to the write grants.
func (g *grants) writable() []string { return append(slices.Clip(g.write), g.home(), g.temp()) }

func (g *grants) mayRead(path string) bool {
	return withinAny(path, g.read) && !g.isHidden(path) || g.mayWrite(path)
}

func (g *grants) mayWrite(path string) bool {
	return withinAny(path, g.writable()) && !g.isHidden(path)
}

func (g *grants) isHidden(path string) bool {
	return withinAny(path, g.hidden) && !within(path, g.private)
}

func newGrants(spec Spec, command proctree.Command, canMask bool) (*grants, error) {
	g := &grants{private: resolved(spec.Private), linked: slices.Concat(spec.Read, spec.Write)}
	if home, err := os.UserHomeDir(); err == nil && filepath.IsAbs(home) {
		g.userHome = resolved(home)
	}
	for _, path := range spec.Hidden {
		g.hidden = append(g.hidden, resolved(path))
	}
	g.hidden = outermost(g.hidden)
	for _, path := range spec.Write {
		g.write = append(g.write, resolved(path))
	}
	for _, path := range spec.Read {
		g.read = append(g.read, resolved(path))
	}
	if !spec.Learn {
		if err := g.check(spec, canMask); err != nil {
			return nil, err
		}
	}
	g.write = outermost(g.write)
	for _, path := range systemPaths() {
		g.imply(resolved(path))
	}
	newInstallation(g, command).addCommand()
	g.read = outermost(append(g.read, g.private))
	return g, nil
}

// check refuses grants that do not mean what they say, or that expose
// mcphost's own folders, and finds the folders to be masked.
func (g *grants) check(spec Spec, canMask bool) error {
	for _, path := range slices.Concat(spec.Write, spec.Read) {
		if err := g.checkGrant(path, slices.Contains(spec.Write, path)); err != nil {
			return fmt.Errorf("cannot grant %q: %w", path, err)
		}
		for _, hidden := range g.hidden {
			if !within(hidden, resolved(path)) {
				continue
			}
			if !canMask {
				return fmt.Errorf("cannot grant %q: it contains mcphost's own folder %q, which cannot be hidden without namespaces; grant the folders that the server needs instead", path, hidden)
			}
			// A missing folder is made, so that it can be masked. A file would be a stub.
			if exists(hidden) || !looksLikeFile(hidden) {
				g.masked = append(g.masked, hidden)
			} else if withinAny(hidden, g.write) {
				return fmt.Errorf("cannot grant %q: the server could create mcphost's own file %q; grant the folders that the server needs instead", path, hidden)
			}
		}
	}
	g.masked = outermost(g.masked)
	for _, hidden := range spec.Hidden {
		if link := g.replaceableLink(hidden); link != "" && !withinAny(link, g.hidden) {
			return fmt.Errorf("the server could replace the link %q, which leads to mcphost's own folder; grant less for writing", link)
		}
	}
	return nil
}

func (g *grants) checkGrant(path string, writing bool) error {
	target := resolved(path)
	switch link := g.replaceableLink(path); {
	case !filepath.IsAbs(path):
		return errors.New("it is not an absolute path")
	case g.isHidden(target):
		return errors.New("it is part of mcphost's own folders, which no server may reach")
	case link != "" && !g.reachedAnyway(path, link):
		return fmt.Errorf("it leads through the link %q, which the server could have made; if that is right, grant %q instead", link, target)
	case !exists(target) && (!writing || looksLikeFile(target)):
		return errors.New("it does not exist; create it, or grant the folder that it will be in")
	}
	return nil
}

// looksLikeFile tells which missing write grants are not to be made as folders.
func looksLikeFile(path string) bool {
	extension := filepath.Ext(path)
	return extension != "" && extension != filepath.Base(path)
}

// replaceableLink returns a link on the way to path that the server may
// write, or "". By such a link, one run could choose what the next is granted.
func (g *grants) replaceableLink(path string) string {
	_, links := resolve(path)
	for _, link := range links {
		if withinAny(link, g.writable()) {
			return link
		}
	}
	return ""
}

// reachedAnyway reports whether path stays inside the write grant that holds link.
func (g *grants) reachedAnyway(path, link string) bool {
	return slices.ContainsFunc(g.writable(), func(root string) bool { return within(link, root) && within(resolved(path), root) })
}

// imply grants reading a path that the user did not name. It leaves out the
// user's home and mcphost's own folders.
func (g *grants) imply(path string) {
	switch {
	case g.isHidden(path), within(g.userHome, path) && !slices.Contains(systemPaths(), path):
	case within(g.userHome, path), slices.ContainsFunc(g.hidden, func(hidden string) bool { return within(hidden, path) }):
		g.implyAround(path)
	default:
		g.read = append(g.read, path)
	}
}

// implyAround grants what is in a folder, except the user's home and mcphost's own folders.
func (g *grants) implyAround(folder string) {
	if folder == g.userHome {
		return
	}
	for _, path := range entries(folder, "*") {
		switch {
		case resolved(path) != path:
		case within(g.userHome, path):
			g.implyAround(path)
		default:
			g.imply(path)
		}
	}
}
