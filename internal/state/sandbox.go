package state

import "strings"

// A Sandbox says how one run of a server is confined.
type Sandbox struct {
	Mode       string   `json:"mode"`       // learn or on
	Boundaries []string `json:"boundaries"` // those in force, so none in learn
}

// String describes it for people. A nil Sandbox gives "".
func (s *Sandbox) String() string {
	switch {
	case s == nil:
		return ""
	case len(s.Boundaries) == 0:
		return s.Mode + ", not confined"
	}
	return strings.Join(s.Boundaries, ", ")
}
