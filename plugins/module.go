package plugins

import (
	"sync"

	"github.com/mcphost/mcphost/plugins/internal/sandbox"
)

// A module is the compiled code and the options that a plugin shares with its clones.
type module struct {
	options                   Options
	digest                    string
	program                   *sandbox.Program
	initializes, configurable bool
	describes                 bool // its manifest, if any, comes from an export
	statesFacts               bool
	manifest                  Manifest
	schema                    *settingsSchema // nil if the manifest has none
	settings                  []byte
	tooSlow                   error

	mu    sync.Mutex
	users int
}

// acquire adds a user, and reports false if the code has already been freed.
func (m *module) acquire() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.users == 0 {
		return false
	}
	m.users++
	return true
}

// release removes a user, and frees the code after the last.
func (m *module) release() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.users--
	if m.users > 0 {
		return nil
	}
	return m.program.Close()
}
