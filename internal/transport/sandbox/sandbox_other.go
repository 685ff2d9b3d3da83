//go:build !linux && !darwin

package sandbox

import (
	"errors"
	"runtime"

	"github.com/mcphost/mcphost/proctree"
)

var errUnsupported = errors.New("there is no sandbox for " + runtime.GOOS + "; run mcphost on Linux, or turn the sandbox off")

type system struct{}

func thisSystem() system { return system{} }

func (system) lacks(Boundary) error { return errUnsupported }
func (system) lacksLearning() error { return errUnsupported }
func (system) canMask() bool        { return false }
func (system) String() string       { return "nothing" }

func (*Sandbox) start(proctree.Command) (*proctree.Tree, error) { return nil, errUnsupported }

func systemPaths() []string { return nil }

func shortAlias(folder string) string { return folder }
