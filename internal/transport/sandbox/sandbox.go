// Package sandbox confines a server's process tree to the files and hosts that
// it was granted.
//
// On Linux, Landlock bounds the files, a seccomp filter hands connections to a
// broker in this process, and namespaces harden both where there are any. A
// second copy of the running executable sets that up, which importing this
// package diverts before main begins. macOS uses sandbox-exec.
package sandbox

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/mcphost/mcphost/internal/transport/sandbox/egress"
	"github.com/mcphost/mcphost/proctree"
)

// A Spec says what one run of a server may do.
type Spec struct {
	// Learn confines nothing, and reports what would have been denied.
	Learn bool
	// Read and Write are absolute paths. What may be written may also be read,
	// and a Unix socket there may be connected to.
	Read, Write []string
	// Private is the server's own folder, which Start makes. HOME and TMPDIR
	// are inside it. The server can read whatever else is put there.
	Private string
	// Hidden lists mcphost's own folders and files. Private may lie inside one.
	Hidden []string
	// Gateway is the server's network. Its owner closes it after the tree has ended.
	Gateway *egress.Gateway
	// Report is told of each access that no grant covers, before the server
	// learns its outcome. It may be called concurrently, and must not block.
	Report func(Access)
}

// An Access is a use of a path that no grant covers.
type Access struct {
	Kind Kind
	// Path is what the server used. The server chose it, so it is not to be trusted.
	Path string
	// Grant is the path to grant: for reading if Kind is Read, and otherwise for
	// writing. It is empty if no grant could allow the access.
	Grant string
}

// A Kind is a way of using a path.
type Kind string

// The kinds of access.
const (
	Read   Kind = "read"
	Write  Kind = "write"
	Socket Kind = "socket"
)

// A Sandbox is a command that is ready to be started in confinement.
type Sandbox struct {
	spec    Spec
	command proctree.Command
	system  system
	grants  *grants
}

// Prepare works out how command would be confined, and changes nothing on the
// disk. Unless spec.Learn is set, it fails if the boundaries [Files] and
// [Network] would not both hold. command.Path must be absolute.
func Prepare(spec Spec, command proctree.Command) (*Sandbox, error) {
	return prepare(spec, command, thisSystem())
}

func prepare(spec Spec, command proctree.Command, sys system) (*Sandbox, error) {
	if err := sys.supports(spec.Learn); err != nil {
		return nil, err
	}
	if !filepath.IsAbs(spec.Private) {
		return nil, errors.New("the sandbox has no private folder; set MCPHOST_HOME to an absolute path")
	}
	if spec.Gateway == nil {
		return nil, errors.New("the sandbox has no gateway")
	}
	if spec.Report == nil {
		spec.Report = func(Access) {}
	}
	if command.Env == nil {
		command.Env = os.Environ()
	}
	if len(command.Args) == 0 {
		command.Args = []string{command.Path}
	}
	var err error
	if command.Dir, err = filepath.Abs(command.Dir); err != nil {
		return nil, fmt.Errorf("working folder: %w", err)
	}
	if err := checkLauncher(command); err != nil {
		return nil, err
	}
	grants, err := newGrants(spec, command, sys.canMask())
	if err != nil {
		return nil, err
	}
	return &Sandbox{spec, command, sys, grants}, nil
}

// Boundaries lists the boundaries that will hold. None does while learning.
func (s *Sandbox) Boundaries() []Boundary {
	if s.spec.Learn {
		return nil
	}
	return slices.DeleteFunc(Boundaries(), func(b Boundary) bool { return s.system.lacks(b) != nil })
}

// Home returns the folder that the server has for HOME, or "" if that is the user's own.
func (s *Sandbox) Home() string {
	if s.spec.Learn {
		return ""
	}
	return s.grants.home()
}

// Start runs the command. It fails rather than run it with fewer boundaries
// than [Sandbox.Boundaries] lists. All that the sandbox holds is released when
// the tree ends.
func (s *Sandbox) Start() (*proctree.Tree, error) {
	command := s.command
	var err error
	if command.Env, err = s.furnish(); err != nil {
		// Flattened, so that a missing folder does not read as "command not found".
		return nil, errors.New("preparing the sandbox's folders: " + err.Error())
	}
	return s.start(command)
}
