package sandbox

import "fmt"

// A Boundary is one thing that a sandbox keeps a server from.
type Boundary string

// The boundaries. A sandbox needs the first two.
const (
	// Files bounds what is read, written and run.
	Files Boundary = "files"
	// Network bounds connections, look-ups and Unix sockets.
	Network Boundary = "network"
	// Metadata also bounds changes to files' modes, owners and times.
	Metadata Boundary = "metadata"
	// Processes hides other processes and their command lines.
	Processes Boundary = "processes"
)

// Boundaries lists all boundaries.
func Boundaries() []Boundary { return []Boundary{Files, Network, Metadata, Processes} }

// Missing says why this system cannot provide b, or returns nil if it can.
func Missing(b Boundary) error { return thisSystem().lacks(b) }

func (sys system) supports(learn bool) error {
	if learn {
		return sys.lacksLearning()
	}
	for _, b := range []Boundary{Files, Network} {
		if err := sys.lacks(b); err != nil {
			return fmt.Errorf("the sandbox's %s boundary is missing: %w", b, err)
		}
	}
	return nil
}
