// Package config turns the user's file, the project's file, the file that
// --config names and the flags into one plan: which servers run, under what rules.
package config

import (
	"encoding/json"
	"time"

	"github.com/mcphost/mcphost/internal/config/limits"
)

// Flags are the last layer. A zero value leaves the earlier layers as they are.
type Flags struct {
	// At most one of Command, URL and File is set.
	Command []string
	URL     string
	File    string

	// IgnoreFiles leaves out the user's and the project's config file, unless File names it.
	IgnoreFiles bool

	Servers   []string // the only servers to run, by name
	Name      string   // of the one server
	Headers   []string // for the one remote server, each as "Name: value"
	AllowHTTP bool     // for that server
	Transport string   // likewise: http or sse

	Policies  []string
	Shadow    []string
	Settings  map[string]json.RawMessage
	BundleKey string
	Plugins   []Plugin

	Redact      *bool
	RedactRules []string
	RedactSkip  []string

	Pins, Audit, Record, Session string

	OTLP string

	LimitPreset string
	Limits      map[string]string

	Sandbox Sandbox
	// SecretsComeLater is for a plan that is only checked, without the environment that its client will give.
	SecretsComeLater bool

	DryRun, NoRestart bool

	Serve *ServeFlags // set by mcphost serve only
}

// A Plan is what all layers add up to. Its paths are absolute, unless a flag gave them.
type Plan struct {
	Servers []Server // in the order in which they are defined
	// Merged is set if the servers stand behind one endpoint, under prefixed names.
	// It does not depend on which of them have a Problem, so that names are stable.
	Merged bool
	// NameLength bounds the names in a merged endpoint. It is 0 for the usual bound.
	NameLength int
	Notices    []string // for the operator
	// Own is the built-in server of a merged endpoint: the name "mcphost", and the
	// rules that apply to every server.
	Own Server

	RedactRules, RedactSkip []string
	Audit, Record, Session  string
	// AuditArguments is what the audit log keeps of them: "digest", "full", or else their targets.
	AuditArguments string

	Serve *Serve // nil unless the plan is for mcphost serve

	Managed    *Managed      // nil unless an administrator's file applies
	OPA        *OPA          // nil if nothing is reported
	OTLP       *OTLP         // nil if there is no telemetry
	BundlePoll time.Duration // between requests for a bundle, and between status reports

	Files []string // the config files that were read

	file string // as --config gave it
}

// A Server is one server, with every rule that applies to it.
type Server struct {
	Name   string
	Source string // flags, user or project, as launch policies see it
	Origin string // the file that defines it, as FILE:LINE; empty for flags

	// ManagedName is what managed policies call it. It is empty without a managed file.
	ManagedName string

	Enabled bool
	// Problem is why this one server cannot start, such as an unset variable.
	Problem error
	// ID tells it from other servers of its name, in stored state. It does not
	// change when a credential does.
	ID string
	// PinID is ID for its pins, which it keeps when only the version in its command changes.
	PinID string
	// AllowOwnFiles lets its tools reach mcphost's folders, policies, plugins and config files.
	AllowOwnFiles bool

	Command []string // empty if it is remote
	Env     []string // its whole environment as NAME=VALUE; nil for mcphost's own
	Dir     string
	SHA256  string // of its executable, in lower-case hex; may be empty

	Remote *Remote

	Sandbox Sandbox // see [Server.Sandboxed]

	// Given lists its variables, headers, arguments and credentials as NAME=VALUE, for redaction.
	Given []string

	Lazy           bool
	HealthInterval time.Duration // zero for no checks
	MaxRestarts    int           // in a row
	NoRestart      bool

	Policies []Policies
	Shadows  []Shadow
	Plugins  []Plugin
	Limits   *limits.Set
	Redact   bool
	Pins     string // warn, enforce or off
	DryRun   bool
	// ApproveWith lists the ways in which a person may approve. Nil means all.
	ApproveWith []string

	ownVariables []string // the names in Env that the config gives
	flagHeaders  []string // as --header has them
	// reread is set if the variables or headers of the entry depend on the caller.
	reread func(callerID string, remote bool) (Server, error)
}

// Policies are sources that see the same settings.
type Policies struct {
	Sources   []string
	Settings  map[string]json.RawMessage
	BundleKey string
	// Required has the settings that some policy of the plan must read, each with
	// its file, or "" for a flag. The others may be meant for a server that is not running.
	Required map[string]string
	// Project is set if they are a trusted project's, and so must not be reloaded.
	Project bool
	Managed bool // they are the administrator's, so no dry run lifts them
}

// A Plugin is a wasm filter.
type Plugin struct {
	Path     string
	Name     string          // for its facts and state, instead of its own; may be empty
	SHA256   string          // may be empty
	Settings json.RawMessage // may be nil
	Secrets  bool            // it is shown the server's secrets instead of markers
	Managed  bool            // it is the administrator's
}

// A Remote says how to reach a server over the network.
type Remote struct {
	URL       string
	Transport string // http, sse, or empty to go by the scheme and the server's answer
	AllowHTTP bool   // credentials may go over plain http beyond loopback

	Headers map[string]string
	// HeadersHelper is a shell command that prints more headers. It runs in the
	// Server's Dir and Env.
	HeadersHelper string
	OAuth         OAuth
}

// OAuth holds what discovery and registration cannot find out. All of it is optional.
type OAuth struct {
	Off                    bool // "oauth": false
	ClientID, ClientSecret string
	ClientName             string
	ClientMetadataURL      string
	Scope                  string
	RedirectURL            string
	// Issuer is accepted in the metadata of an authorization server that the server names otherwise.
	Issuer string
	// Resource is what tokens are asked for in the place of the server's URL; "none" for nothing.
	Resource string
}
