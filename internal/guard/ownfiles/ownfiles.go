// Package ownfiles tells whether a call reaches for the files that mcphost runs by. A tool
// that could change them could switch every other check off.
package ownfiles

import (
	"context"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/mcphost/mcphost/internal/lazyregexp"
	"github.com/mcphost/mcphost/internal/targets"
	"github.com/mcphost/mcphost/internal/targets/realpath"
	"github.com/mcphost/mcphost/internal/wire"
)

// Options name the files, and say how one server would read a path.
type Options struct {
	Private []string // files and folders that no call may name
	Loaded  []string // files, and folders of policies, that no call may change
	Open    string   // a folder inside a private one that calls may name; may be empty

	Bases []string // the folders in which a relative path may start
	Env   []string // the server's environment
}

// A Set is the files of some Options. It is safe for concurrent use.
type Set struct {
	places    []place
	open      [][]string // the names of each spelling of Options.Open
	bases     []string
	variables map[string]string

	mu    sync.Mutex
	kinds wire.Recent[[2]string, targets.Kind] // by the names of a tool and its argument
}

// A place is one spelling of a file or folder, as its names from the root.
type place struct {
	path              string
	names             []string
	private, isFolder bool
}

// New resolves the links in the options' paths, as they are now.
func New(ctx context.Context, o Options) *Set {
	s := &Set{bases: o.Bases, variables: map[string]string{}}
	s.kinds.Capacity = 1024
	for _, variable := range o.Env {
		name, value, _ := strings.Cut(variable, "=")
		s.variables[strings.ToUpper(name)] = value
	}
	if home, err := os.UserHomeDir(); err == nil && s.variables["HOME"] == "" {
		s.variables["HOME"] = home
	}
	if o.Open != "" {
		for _, spelling := range withReadings(ctx, o.Open) {
			s.open = append(s.open, targets.Names(spelling))
		}
	}
	for i, file := range slices.Concat(o.Private, o.Loaded) {
		file, _ = filepath.Abs(file) // it fails only without a working folder, when no relative path loads
		info, err := os.Stat(file)
		for _, spelling := range withReadings(ctx, file) {
			s.places = append(s.places, place{file, targets.Names(spelling), i < len(o.Private), err == nil && info.IsDir()})
		}
	}
	return s
}

// withReadings returns an absolute path as it is spelt, and where its links lead.
func withReadings(ctx context.Context, path string) []string {
	readings, _ := realpath.Readings(ctx, path) // what cannot be resolved here, the server cannot open
	if clean := filepath.Clean(path); !slices.Contains(readings, clean) {
		return append(readings, clean)
	}
	return readings
}

// A Call is what is known of one.
type Call struct {
	Tool     string
	ReadOnly bool // by the server's hint
	Paths    []targets.Path
}

// A Finding is a path that a call must not have.
type Finding struct {
	targets.Source
	Private bool // it may not even be read
}

// maxFolderChanges is how many of the latest folders that a call enters are kept in mind.
const maxFolderChanges = 8

// A check is the work on one call.
type check struct {
	*Set
	paths     []targets.Path
	effects   []effect
	spellings [][]string
	policies  map[string][][]string // by folder, as policiesIn gives them
	// sources has the spellings of what each command exports, and under nil those of the tool itself.
	sources map[*targets.ShellCommand][]string
	asked   map[arrival]bool // of which the answer was no
	entries int              // that have been looked at in folders
}

// An arrival is the question whether a command brings something into a folder.
type arrival struct {
	command *targets.ShellCommand
	what    string
}

// brings reports whether any source of p's command fits. It asks about each thing once.
func (c *check) brings(p targets.Path, what string, fits func(source string) bool) bool {
	question := arrival{p.Command, what}
	if c.asked[question] {
		return false
	}
	c.asked[question] = true
	return slices.ContainsFunc(c.sources[p.Command], fits)
}

// Check returns the first such path, or nil.
func (s *Set) Check(ctx context.Context, call Call) *Finding {
	c := check{
		Set: s, paths: call.Paths, effects: effectsOf(call),
		policies: map[string][][]string{}, sources: map[*targets.ShellCommand][]string{}, asked: map[arrival]bool{},
	}
	c.spell(ctx)
	for i, p := range c.paths {
		for _, spelling := range c.spellings[i] {
			names, isAbsolute := targets.Names(spelling), targets.IsAbsolute(spelling)
			if isAbsolute && s.isOpen(names) {
				continue
			}
			for _, place := range s.places {
				if isAbsolute && c.hits(place, i, names) || !isAbsolute && place.private && place.endIsIn(names, p.Problem == targets.RunTime) {
					return &Finding{p.Source, place.private}
				}
			}
		}
	}
	return nil
}

func (s *Set) isOpen(names []string) bool {
	return slices.ContainsFunc(s.open, func(folder []string) bool {
		return len(names) > len(folder) && slices.Equal(names[:len(folder)], folder)
	})
}

// spell finds the spellings of each path, in the folders that the call has entered by then.
func (c *check) spell(ctx context.Context) {
	var entered, settled []string
	var settledScript string // its commands run in the settled folders, and in no others
	for i, p := range c.paths {
		bases := slices.Concat(c.bases, entered)
		if p.Command != nil && !p.Command.Settles && p.Command.Script == settledScript {
			bases = settled
		}
		spellings := c.spellingsOf(ctx, p, bases)
		c.spellings = append(c.spellings, spellings)
		if c.effects[i].has(exports) {
			c.sources[p.Command] = append(c.sources[p.Command], spellings...)
		}
		if p.Program == "cd" && p.Command == nil && p.Spellings == nil { // it has no operand
			spellings = []string{c.variables["HOME"]}
		} else if !c.effects[i].has(enters) {
			continue
		}
		folders := slices.DeleteFunc(slices.Clone(spellings), func(s string) bool { return !targets.IsAbsolute(s) })
		entered, settledScript = slices.Concat(entered, folders), ""
		entered = entered[max(0, len(entered)-maxFolderChanges):]
		if p.Command != nil && p.Command.Settles && p.Problem != targets.RunTime {
			settled, settledScript = folders, p.Command.Script
		}
	}
}

var variable = lazyregexp.New("^~[\\w.-]*|^\\$\\(pwd\\)|^`pwd`|" + `\$\{\w+(:?-[^{}]*)?\}|\$(env:)?\w+|%\w+%`)

// spellingsOf returns all that the server might open for a path. A relative one is among them
// as it is too, since its folder may be any.
func (s *Set) spellingsOf(ctx context.Context, p targets.Path, bases []string) (all []string) {
	for _, spelling := range p.Spellings {
		if p.Problem != "" {
			spelling = s.expand(strings.ReplaceAll(spelling, `"`, ""))
		}
		if targets.IsAbsolute(spelling) {
			all = append(all, withReadings(ctx, spelling)...)
			continue
		}
		all = append(all, spelling)
		for _, base := range bases {
			all = append(all, withReadings(ctx, base+"/"+spelling)...)
		}
	}
	return all
}

// expand fills in the variables that are known.
func (s *Set) expand(text string) string {
	return variable.ReplaceAllStringFunc(text, func(reference string) string {
		name, fallback, hasFallback := strings.Cut(strings.Trim(strings.TrimPrefix(reference, "$env:"), "${}%()`"), "-")
		name = strings.ToUpper(strings.TrimSuffix(name, ":"))
		if reference[0] == '~' {
			name = "HOME"
		}
		switch value := s.variables[name]; {
		case name == "PWD":
			return "."
		case value != "":
			return value
		case hasFallback:
			return s.expand(fallback)
		}
		return reference
	})
}

// hits judges the names of one spelling of the path at an index.
func (c *check) hits(pl place, index int, names []string) bool {
	p, e := c.paths[index], c.effects[index]
	switch {
	case !startAlike(p, names, pl.names):
		return false
	case len(names) < len(pl.names):
		return c.hitsFromAbove(pl, index, len(pl.names)-len(names))
	case pl.private:
		return true
	case !e.has(writes):
		return false
	case !pl.isFolder:
		return true
	}
	// A folder of policies may also be a project with other files.
	inner := names[len(pl.names):]
	if len(inner) > 0 && isPolicyFile(inner[len(inner)-1]) || len(inner) == 0 && e.has(sweeps|unpacks) {
		return true
	}
	if e.has(receives) && c.brings(p, "*.rego", c.mayHoldPolicy) {
		return true
	}
	if !e.has(sweeps) && (!p.InShell || !slices.ContainsFunc(inner, isPattern)) {
		return false
	}
	return slices.ContainsFunc(c.policiesIn(pl.path), func(policy []string) bool {
		return startAlike(p, inner, policy) && (len(inner) == len(policy) || len(inner) < len(policy) && e.has(sweeps))
	}) || c.entries > maxEntries
}

// hitsFromAbove judges a path that is a parent of the place, some levels up.
func (c *check) hitsFromAbove(pl place, index, levels int) bool {
	p, e := c.paths[index], c.effects[index]
	if e.has(sweeps) || pl.private && (e.has(exports) || e.has(unpacks) && levels == 1) {
		return true
	}
	rest := pl.names[len(pl.names)-levels:]
	return e.has(receives) && c.brings(p, path.Join(rest...), func(source string) bool {
		// It lands under its own name, or else what is in it does, as with "cp -r a/. b".
		names := targets.Names(source)
		return len(names) > 0 && matches(p, names[len(names)-1], rest[0]) && (levels == 1 || holds(source, rest[1:])) || holds(source, rest)
	})
}

// startAlike reports whether one of two paths is the other, or lies in it.
func startAlike(p targets.Path, names, own []string) bool {
	common := min(len(names), len(own))
	return slices.EqualFunc(names[:common], own[:common], func(name, own string) bool { return matches(p, name, own) })
}

func isPattern(name string) bool { return strings.ContainsAny(name, "*?[") }

// matches compares one name of a path, which in a shell may be a pattern, with one of a place.
func matches(p targets.Path, name, own string) bool {
	if !p.InShell || name == own || strings.HasPrefix(own, ".") && !strings.HasPrefix(name, ".") {
		return name == own
	}
	matched, _ := path.Match(strings.ReplaceAll(name, "[!", "[^"), own) // a broken pattern matches nothing
	return matched
}

// endIsIn reports whether a path whose start is not known goes through the place's last two
// folders, as .config/mcphost/config.jsonc does. If it is computed, a variable may stand for
// the first of them, provided that the rest is there.
func (pl place) endIsIn(names []string, isComputed bool) bool {
	if len(pl.names) < 2 || pl.names[len(pl.names)-1] != "mcphost" {
		return false
	}
	for i := range len(names) - 1 {
		if slices.Equal(names[i:i+2], pl.names[len(pl.names)-2:]) {
			return true
		}
		if isComputed && names[i+1] == "mcphost" && strings.Contains(names[i], "$") &&
			(strings.Contains(names[i], "xdg_") || i+2 < len(names) && holds(pl.path, names[i+2:i+3])) {
			return true
		}
	}
	return false
}
