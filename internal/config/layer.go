package config

import (
	"slices"

	"github.com/mcphost/mcphost/internal/config/dialect"
)

// A layer is one file.
type layer struct {
	path    string // absolute
	project bool   // it needs trust, and can only tighten
	managed bool   // it is the administrator's
	foreign bool   // it may be a client's, with keys that mean something there
	runs    bool   // its servers are in the plan

	client  dialect.Client // whose dialect a foreign file is in, if that is known
	top     *rules
	entries []*entry
	byName  map[string]*entry
	digests map[string]string // by path, of a project's file and those that it names

	hasServerPolicies bool

	mistakes []error
}

func (l *layer) parse(content []byte) {
	l.top, l.byName = &rules{project: l.project}, map[string]*entry{}
	doc, err := dialect.Parse(l.path, content)
	if err != nil {
		l.mistakes = append(l.mistakes, err)
		return
	}
	found, err := doc.Entries()
	if err != nil {
		l.mistakes = append(l.mistakes, err)
		return
	}
	if l.foreign {
		l.client = doc.Client()
	}
	r := l.newReader()
	if len(found) == 0 || found[0].Key != doc.Root.Members()[0].Key { // or else the keys here are servers' names
		l.top = r.rules(doc.Root.Get("mcphost"), fileKeys)
		l.checkPlacement(doc.Root)
	}
	l.mistakes = append(l.mistakes, r.problems...) // no server may run without these rules

	found = slices.DeleteFunc(found, func(e dialect.Entry) bool { return e.Project != "" && !dialect.SameFile(e.Project, ".") })
	local, isOff := map[string]bool{}, doc.SwitchedOff()
	for _, e := range found {
		local[e.Name] = local[e.Name] || e.Project != ""
	}
	for _, e := range found {
		switch first := l.byName[e.Name]; {
		case e.Project == "" && local[e.Name]: // as in Claude Code, the project's wins
		case e.Name == "":
			l.mistake(e.Key, "a server needs a name")
		case first != nil:
			l.mistake(e.Key, "%q is already at %s; keep one", e.Name, first.Key.Origin())
		default:
			l.byName[e.Name] = l.newReader().entry(e)
			if isOff(e.Name) {
				l.byName[e.Name].enabled = new(false)
			}
			l.entries = append(l.entries, l.byName[e.Name])
			l.checkPlacement(e.Outer)
		}
	}
	l.bindGrants()
	l.hasServerPolicies = slices.ContainsFunc(l.entries, func(e *entry) bool { return len(e.rules.Policies) > 0 })
}

// entryFor returns what a layer says of a server: its definition, or rules for its name.
func (l *layer) entryFor(server *entry) *entry {
	if server == nil {
		return nil
	}
	// Rules that a project has for a name are weighed against whichever server has it.
	if e := l.byName[server.Name]; e != nil && (e == server || !e.defines || !server.defines) {
		return e
	}
	return nil
}

// stackFor returns the files' rules for one server, or with nil those for all.
func stackFor(layers []*layer, server *entry) (st stack) {
	for _, l := range layers {
		st = append(st, scoped{l.top, false, l})
		if e := l.entryFor(server); e != nil {
			st = append(st, scoped{e.rules, true, l})
		}
	}
	return st
}
