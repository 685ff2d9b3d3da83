package opa

import (
	"cmp"
	"slices"
	"time"
)

// substituteTimeout bounds a candidate where the enforced policies have no bound.
const substituteTimeout = 5 * time.Second

// Substitute returns s as it would be if one of its layers had candidate in the place of some
// sources. An evaluation that gets stuck in the result is reported only to candidate's Stuck.
func (s *Set) Substitute(inManaged bool, sources []string, candidate *Set) *Set {
	timeout := cmp.Or(s.timeout, substituteTimeout)
	join := func(sets ...*Set) *Set {
		joined := Join(sets...)
		joined.watchdog, joined.timeout = candidate.watchdog, timeout
		return joined
	}
	managed, unmanaged := s.Layers()
	switch {
	case inManaged:
		return Layered(join(cmp.Or(managed, Join()).without(sources), candidate), join(unmanaged))
	case managed == nil:
		return join(unmanaged.without(sources), candidate)
	}
	return Layered(join(managed), join(unmanaged.without(sources), candidate))
}

// without leaves out the rules of some sources. The result may still claim to read what they did.
func (s *Set) without(sources []string) *Set {
	rest := Join(s)
	rest.digests = slices.DeleteFunc(rest.digests, func(d Digest) bool { return slices.Contains(sources, d.Source) })
	for p, g := range rest.gates {
		g.programs = slices.DeleteFunc(g.programs, func(prog *program) bool { return slices.Contains(sources, prog.source) })
		if len(g.programs) == 0 {
			delete(rest.gates, p)
		}
	}
	return rest
}
