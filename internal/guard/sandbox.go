package guard

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/mcphost/mcphost/internal/config"
	"github.com/mcphost/mcphost/internal/wire"
)

// This file follows which calls a sandboxed server is working on. connect.go judges its
// connections by them, and denial.go tells them what the sandbox has refused.

// maxOpenTasks bounds the calls that go on as tasks, since a client need not ask how one ends.
const maxOpenTasks = 1024

// A SandboxRun is one run of a sandboxed server.
type SandboxRun interface {
	// Started is called when the server has answered a request.
	Started()
	// Rejudge puts each open connection to [Guard.Connect], and closes those that are refused.
	Rejudge()
	// Flush reports the denials that it has held back.
	Flush()
}

// A sandboxState is what a guard keeps if its server is sandboxed.
type sandboxState struct {
	rejudgeDue atomic.Bool

	mu              sync.Mutex
	run             SandboxRun // the latest; nil before the first
	home            string     // what that has for HOME, unless it is the user's
	flights         []flight   // oldest first
	reported        map[string]bool
	destinations    map[string]*destination // by HOST:PORT
	hasSessionGrant bool
}

func newSandboxState(server *config.Server) *sandboxState {
	if !server.Sandboxed() {
		return nil
	}
	return &sandboxState{reported: map[string]bool{}, destinations: map[string]*destination{}}
}

// A flight is a call that the server has been sent, and has not finished.
type flight struct {
	exchange        *Exchange
	call            *call
	tool, arguments []byte // as policies see them
	task            string // its id, if the call goes on as a task
}

// SandboxStarted gives the guard the run that is about to start, and its private home, if it has one.
func (g *Guard) SandboxStarted(run SandboxRun, home string) {
	s := g.sandbox
	s.mu.Lock()
	defer s.mu.Unlock()
	s.run, s.home = run, home
}

// serverEnded forgets the calls of a run.
func (s *sandboxState) serverEnded() {
	if s == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.flights = nil
}

func (s *sandboxState) currentRun() SandboxRun {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.run
}

func (s *sandboxState) inFlight() []flight {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.flights)
}

// notePassing is called before a message is forwarded. The server does not get to see it
// while a connection is open that the policies would now refuse.
func (f *Findings) notePassing() {
	s := f.guard.sandbox
	if s == nil || f.from == wire.FromServer && len(f.labels) == 0 {
		return
	}
	c := f.call()
	if c != nil {
		s.mu.Lock()
		if !f.exchange.ended {
			s.flights = append(s.flights, flight{exchange: f.exchange, call: c, tool: c.tool.Input(), arguments: c.arguments})
		}
		s.mu.Unlock()
	}
	f.unlockHistory()
	f.guard.RejudgeConnections()
	if c != nil {
		c.forgetDenials() // what has just been closed was of earlier calls
	}
}

// noteEnd is called when an exchange ends without an answer from the server.
func (g *Guard) noteEnd(x *Exchange) {
	s := g.sandbox
	if s == nil || x.call == nil {
		return
	}
	s.mu.Lock()
	x.ended = true
	s.mu.Unlock()
	g.endFlights(func(f flight) bool { return f.exchange == x })
}

func (g *Guard) endFlights(ended func(flight) bool) {
	s := g.sandbox
	s.mu.Lock()
	before := len(s.flights)
	s.flights = slices.DeleteFunc(s.flights, ended)
	changed := len(s.flights) < before
	s.mu.Unlock()
	if changed {
		g.RejudgeConnections()
	}
}

// followSandbox notes what a message of the server ends: its start, a call or a task. To
// a call that has failed it adds the sandbox's denials, which all later steps then judge.
func (f *Findings) followSandbox(context.Context) *wire.Refusal {
	g, x, m := f.guard, f.exchange, f.message
	if g.sandbox == nil {
		return nil
	}
	if run := g.sandbox.currentRun(); run != nil && m.Kind == wire.Response {
		run.Started()
	}
	outputs := m.Outputs(x.Method)
	f.addDenials(outputs)

	if task := wire.TaskOf(m.Result); x.call != nil && len(outputs) == 0 && task.Exists() {
		g.sandbox.continueAsTask(x, task.Get("taskId").Text())
	} else if x.call != nil {
		g.endFlights(func(f flight) bool { return f.exchange == x })
	}
	if finished := f.finishedTasks(outputs); len(finished) > 0 {
		g.endFlights(func(f flight) bool { return f.task != "" && slices.Contains(finished, f.task) })
	}
	return nil
}

// finishedTasks returns the ids of the tasks that the message shows to be over.
func (f *Findings) finishedTasks(outputs []wire.Part) (ids []string) {
	request := f.exchange.request
	if request != nil && (len(outputs) > 0 || f.exchange.Method == "tasks/cancel") {
		ids = append(ids, request.Params.Get("taskId").Text())
	}
	for _, body := range f.message.Bodies(f.exchange.Method) {
		if id := body.Get("taskId"); id.IsString() && slices.Contains([]string{"completed", "failed", "cancelled"}, body.Get("status").Text()) {
			ids = append(ids, id.Text())
		}
	}
	return ids
}

func (s *sandboxState) continueAsTask(x *Exchange, id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	oldest, tasks := -1, 0
	for i := range s.flights {
		if s.flights[i].exchange == x {
			s.flights[i].task = id
		}
		if s.flights[i].task != "" && oldest < 0 {
			oldest = i
		}
		if s.flights[i].task != "" {
			tasks++
		}
	}
	if tasks > maxOpenTasks {
		s.flights = slices.Delete(s.flights, oldest, oldest+1)
	}
}
