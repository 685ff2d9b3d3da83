package engine

import (
	"errors"
	"io/fs"
	"os"
	"sync/atomic"

	"github.com/mcphost/mcphost/internal/state"
	"github.com/mcphost/mcphost/internal/transport/local"
)

// This file decides which callers share a lazy server's remembered answers.

// openMemory keeps answers apart if the server's credentials differ by caller. Those of a
// sandboxed server are shared only if they come from the first run in a caller's home.
func (d *dialer) openMemory() *local.Memory {
	m, server := d.member, d.member.rules.Server()
	id, ownID := server.ID, state.Digest(server.ID, m.caller.Key())[:32]
	if server.VariesByCaller() && !m.caller.IsLocal() {
		id = ownID
	}
	memory := d.engine.answers.Open(id, m.guard.Mask, d.log)
	if id != ownID && m.state != nil && server.Sandboxed() {
		d.home = m.homeUse()
		memory.SetApart(ownID, d.home.isUsed, d.log)
	}
	return memory
}

// A homeUse counts the runs of a server in one caller's sandbox home.
type homeUse struct {
	existed bool // before they were counted
	runs    atomic.Int64
}

func (m *member) homeUse() *homeUse {
	c := m.state
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.homes[m.name()] == nil {
		folder, _ := privateFolder(m.rules.Server(), m.caller) // without one, the server does not start
		_, err := os.Lstat(folder)
		c.homes[m.name()] = &homeUse{existed: !errors.Is(err, fs.ErrNotExist)}
	}
	return c.homes[m.name()]
}

func (h *homeUse) noteRun() {
	if h != nil {
		h.runs.Add(1)
	}
}

// isUsed reports whether a run may find in the home what another has left there.
func (h *homeUse) isUsed() bool { return h.existed || h.runs.Load() > 1 }
