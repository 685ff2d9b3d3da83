package proctree

import (
	"sync"
	"time"

	"github.com/mcphost/mcphost/proctree/internal/grace"
)

// A family is what a system without a keeper offers for handling a tree. Its
// methods may be called concurrently, and do nothing after release.
type family interface {
	waitForRoot() (status int)
	terminate()
	kill()
	alive() []int
	release() error
}

// A supervisor takes the keeper's steps from inside the owning process, on
// macOS and Windows.
type supervisor struct {
	family
	beginStop func()

	status        int
	releaseErr    error
	exited, ended chan struct{}
}

func supervise(f family) *supervisor {
	stop := make(chan struct{})
	s := &supervisor{
		family:    f,
		beginStop: sync.OnceFunc(func() { close(stop) }),
		exited:    make(chan struct{}),
		ended:     make(chan struct{}),
	}
	go func() {
		s.status = f.waitForRoot()
		close(s.exited)
	}()
	go func() {
		s.end(stop)
		<-s.exited
		s.releaseErr = f.release()
		close(s.ended)
	}()
	return s
}

func (s *supervisor) awaitRoot() int {
	<-s.exited
	return s.status
}

func (s *supervisor) awaitRest() error {
	<-s.ended
	return s.releaseErr
}

func (s *supervisor) end(stop <-chan struct{}) {
	select {
	case <-s.exited:
	case <-stop:
		select {
		case <-s.exited:
		case <-time.After(grace.AfterEOF - grace.AfterRoot):
		}
	}
	if s.goneWithin(grace.AfterRoot) {
		return
	}
	s.terminate()
	if s.goneWithin(grace.AfterTerm) {
		return
	}
	for began := time.Now(); ; {
		s.kill()
		if s.goneWithin(grace.Retry(began)) {
			return
		}
	}
}

func (s *supervisor) goneWithin(limit time.Duration) bool {
	deadline := time.Now().Add(limit)
	for len(s.alive()) > 0 {
		left := time.Until(deadline)
		if left <= 0 {
			return false
		}
		time.Sleep(min(left, time.Millisecond+limit/50))
	}
	return true
}
