// Package status lets each run of a server say how it is doing, and lets any
// process read that.
package status

import (
	"path/filepath"
	"time"

	"github.com/mcphost/mcphost/internal/state"
)

const version = 1

// A State is where a server stands.
type State string

// The states.
const (
	Idle       State = "idle" // lazy, and not yet used
	Starting   State = "starting"
	Running    State = "running"
	Restarting State = "restarting"
	Failed     State = "failed"
	Stopped    State = "stopped"
)

// A Category says what kind of failure it was, in words that no server chooses.
type Category string

// The categories.
const (
	Misconfigured   Category = "misconfigured"
	CannotRun       Category = "cannot_run"
	LaunchRefused   Category = "launch_refused"
	NoSandbox       Category = "no_sandbox"
	Exited          Category = "exited"
	Unresponsive    Category = "unresponsive"
	PastLimit       Category = "limit"
	Unreachable     Category = "unreachable"
	NeedsAuth       Category = "auth"
	HandshakeFailed Category = "handshake_failed"
)

var hints = map[Category]string{
	Misconfigured:   "correct its entry in the config file, then restart the client",
	CannotRun:       "install the command, or give its absolute path in the config",
	LaunchRefused:   "approve the launch, or change the policy or sha256 that refuses it",
	NoSandbox:       "correct its grants, or run mcphost sandbox check to see what this system lacks",
	Exited:          "run its command by hand to see why it fails",
	Unresponsive:    "check that it speaks MCP, and is not waiting for input",
	PastLimit:       "raise the limit, if you trust the server",
	Unreachable:     "check its URL and the network",
	NeedsAuth:       "sign in with mcphost auth, or check its headers",
	HandshakeFailed: "check that it speaks a revision of MCP that the client does",
}

// Hint gives the next step.
func (c Category) Hint() string { return hints[c] }

// A Report is one run of one server. Its texts must hold no secrets.
type Report struct {
	Server   state.Server   `json:"server"`
	Origin   string         `json:"origin,omitempty"` // the file that defines it
	Audit    string         `json:"audit,omitempty"`  // the file of its audit log, if the user has named one
	PID      int            `json:"pid"`              // of mcphost
	State    State          `json:"state"`
	Since    time.Time      `json:"since"`
	Restarts int            `json:"restarts"`
	Tools    *Tools         `json:"tools,omitempty"` // nil until they are listed
	Sandbox  *state.Sandbox `json:"sandbox,omitempty"`
	Failure  *Failure       `json:"failure,omitempty"`
	Stderr   []string       `json:"stderr,omitempty"` // its last lines
}

// Tools counts a server's tools.
type Tools struct {
	Listed int `json:"listed"`
	Hidden int `json:"hidden"` // of those, by policies and pins
}

// A Failure is the latest thing that went wrong.
type Failure struct {
	Time     time.Time `json:"time"`
	Category Category  `json:"category"`
	Message  string    `json:"message"`
}

// The folder holds ID.json for each server's last finished run, and ID.RUN.json
// for a run that still holds ID.RUN.lock.
func folder() (string, error) {
	parent, err := state.Folder()
	return filepath.Join(parent, "status"), err
}

func file(path string) state.File[Report] { return state.File[Report]{Path: path, Version: version} }
