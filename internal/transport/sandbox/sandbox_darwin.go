package sandbox

import (
	"errors"
	"slices"

	"github.com/mcphost/mcphost/internal/transport/sandbox/egress"
	"github.com/mcphost/mcphost/internal/transport/sandbox/seatbelt"
	"github.com/mcphost/mcphost/proctree"
)

type system struct{}

func thisSystem() system { return system{} }

func (system) lacks(b Boundary) error {
	switch {
	case !exists(seatbelt.Program):
		return errors.New("this macOS has no " + seatbelt.Program + "; turn the sandbox off")
	case b == Processes:
		return errors.New("macOS cannot hide other processes")
	}
	return nil
}

func (system) lacksLearning() error {
	return errors.New("macOS does not show which files a server opens, so it cannot learn; use --sandbox on, and add grants as the server needs them")
}

func (system) canMask() bool { return true }

func (system) String() string { return "Seatbelt" }

// The profile has the system's folders built in.
func systemPaths() []string { return nil }

func (s *Sandbox) start(command proctree.Command) (*proctree.Tree, error) {
	profile := seatbelt.Profile{Read: slices.Clone(s.grants.read), Write: s.grants.writable(), Hidden: s.grants.hidden}
	var err error
	if gateway := s.spec.Gateway; gateway != nil {
		if profile.ProxyPort, err = gateway.ListenProxy(); err != nil {
			return nil, err
		}
		command.Env = setVariables(command.Env, egress.ProxyVariables(profile.ProxyPort)...)
		for _, path := range gateway.Files() {
			profile.Read = append(profile.Read, resolved(path))
		}
	}
	if command.Args, err = seatbelt.Command(profile, append([]string{command.Path}, command.Args[1:]...)); err != nil {
		return nil, err
	}
	command.Path = seatbelt.Program
	return proctree.Start(command)
}
