// Package stdio runs a server as a child process, and speaks to it over its
// standard streams.
package stdio

import (
	"io"

	"github.com/mcphost/mcphost/internal/wire"
	"github.com/mcphost/mcphost/proctree"
)

// A Server is a connection to a running process. Its owner must Read until
// that fails, and call Close.
type Server struct {
	wire.Stream
	tree    *proctree.Tree
	drained chan struct{}
}

// Start runs the command. In the background, drain reads its stderr to the end.
func Start(command proctree.Command, bounds wire.Stats, drain func(io.Reader)) (*Server, error) {
	tree, err := proctree.Start(command)
	if err != nil {
		return nil, err
	}
	return Attach(tree, bounds, drain), nil
}

// Attach is Start for a tree that is running already.
func Attach(tree *proctree.Tree, bounds wire.Stats, drain func(io.Reader)) *Server {
	s := &Server{wire.NewStream(tree.Stdout, tree.Stdin, bounds), tree, make(chan struct{})}
	go func() {
		defer close(s.drained)
		drain(tree.Stderr)
	}()
	return s
}

// Close ends the process tree and returns the server's exit status. What the
// server has already written can still be read.
func (s *Server) Close() (int, error) {
	if err := s.tree.Stop(); err != nil {
		return 1, err // the root may be among the survivors, so do not wait for it
	}
	<-s.drained
	return s.tree.Wait(), nil
}
