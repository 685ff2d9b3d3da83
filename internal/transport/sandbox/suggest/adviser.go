package suggest

import "sync"

// maxAdvice bounds what an Adviser remembers, since a server chooses what it is asked about.
const maxAdvice = 4096

// An Adviser tells which single grants are not to be proposed. The zero value is ready, and
// safe for concurrent use.
type Adviser struct {
	mu     sync.Mutex
	places *places
	given  map[advised]string
}

type advised struct {
	kind  Kind
	grant string
}

// Objection says why a grant would be withheld from a suggestion, or returns "".
func (a *Adviser) Objection(kind Kind, grant string) string {
	if kind == Net {
		return objectionToHost(grant)
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.places == nil {
		a.places = newPlaces()
	}
	if a.given == nil || len(a.given) == maxAdvice {
		a.given = map[advised]string{}
	}
	objection, known := a.given[advised{kind, grant}]
	if !known {
		objection = a.places.objection(kind, resolved(grant))
		a.given[advised{kind, grant}] = objection
	}
	return objection
}
