// Package opa compiles and evaluates Rego for the proxy, the policy commands and the public
// package policy. It is the only importer of OPA.
package opa

import (
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"slices"
	"time"
)

// A Point is a place where policy applies. Its rules live in the Rego package mcphost.POINT.
type Point string

// The points at which a policy can decide.
const (
	Call     Point = "call"     // a tools/call, before the server sees it
	Result   Point = "result"   // that call's result or error
	Tool     Point = "tool"     // a tool definition
	Message  Point = "message"  // any message, in either direction
	Launch   Point = "launch"   // starting or connecting to a server
	Connect  Point = "connect"  // a connection that a sandboxed server makes
	Approval Point = "approval" // someone who is to approve what a rule has asked about
)

var points = []Point{Call, Result, Tool, Message, Launch, Connect, Approval}

func (p Point) packageName() string { return "mcphost." + string(p) }

func (p Point) check() error {
	if !slices.Contains(points, p) {
		return fmt.Errorf("unknown policy point %q", p)
	}
	return nil
}

// Options says what to load and how to evaluate it.
type Options struct {
	// Sources are .rego files, folders, bundles or builtin:NAME. Each is compiled apart, and all must agree.
	Sources []string

	// Downloads are further sources.
	Downloads []Download

	// Settings are what rules see as data.settings.KEY. A key that no source reads is an error.
	Settings map[string]json.RawMessage

	// Shared says that other loads get these settings too, so a key that is unread here is no error.
	// The caller checks each key with [UnreadSetting].
	Shared bool

	// BundleKey is the path of a PEM public key or an HMAC secret. With it, every bundle among the
	// sources must be signed with that key.
	BundleKey string

	// Timeout bounds one Decide, over all sources. Zero means no bound.
	Timeout time.Duration

	// Print receives the output of Rego's print, one Write per line and one Write at a time.
	// Nil discards it. The text may quote the input.
	Print io.Writer

	// Stuck is called at most once, on a goroutine of its own, when evaluations that Decide gave up
	// on keep running. Go cannot end them, so the process should shut down. It may be nil.
	Stuck func()
}

// A Download is a bundle that goes by another name than its file.
type Download struct{ Name, File string }

// A Set is a group of compiled policies. It is safe for concurrent use.
type Set struct {
	gates    map[Point]*gate
	settings selection // what the rules read of data.settings
	timeout  time.Duration
	watchdog *watchdog
	digests  []Digest

	managed, unmanaged *Set // nil unless it is Layered
}

// A gate is all that decides at one point.
type gate struct {
	programs []*program
	reads    selection
}

// Has reports whether any rule applies at p.
func (s *Set) Has(p Point) bool { return s.gates[p] != nil }

// Reads reports whether a rule at p may read the input field at path, or something under or above
// it. A field that no rule reads can be left out of the [Input] without changing the decision.
func (s *Set) Reads(p Point, path ...string) bool {
	g := s.gates[p]
	return g != nil && g.reads.overlaps(path)
}

// Input holds the top-level fields of Rego's input, each as valid JSON.
// An absent or empty field is undefined.
type Input map[string]json.RawMessage

// A Decision is what the policies say about one input. The zero Decision denies.
// Its lists are sorted and free of duplicates.
//
// An input that needs approval is not Allowed, so that a caller who ignores Asks refuses it. It has
// Asks and no Reasons, and may go on once a person agrees. No approval overrides Reasons.
type Decision struct {
	Allowed  bool
	Reasons  []string // why it is refused
	Asks     []string // why a person must approve; filled in even when refused
	Sources  []string // the sources that refused or, if none did, those that asked
	Warnings []string
	Labels   []string // filled in even when refused

	Redactions []Redaction // in a stable order; filled in even when refused
}

// A Redaction is something that a redact rule wants masked. The caller does the masking.
type Redaction struct {
	// Exactly one of the three is set.
	Pointer string // a valid JSON Pointer under /arguments/ (call), or under /result/ or /error/ (result)
	Regex   *regexp.Regexp
	Key     string

	With *string // nil: the marker
}

// Join returns a Set that decides as if all the sets had been loaded together, each with its own
// settings. It shares their compiled rules, and has the shortest of their timeouts and the first of
// their Stuck functions. With no sets it allows everything.
func Join(sets ...*Set) *Set {
	joined := &Set{gates: map[Point]*gate{}, watchdog: &watchdog{}}
	for _, s := range sets {
		for p, g := range s.gates {
			into := joined.gateAt(p)
			into.programs = append(into.programs, g.programs...)
			into.reads.merge(&g.reads)
		}
		joined.settings.merge(&s.settings)
		joined.digests = append(joined.digests, s.digests...)
		if s.timeout > 0 && (joined.timeout == 0 || s.timeout < joined.timeout) {
			joined.timeout = s.timeout
		}
		if joined.watchdog.stuck == nil {
			joined.watchdog = s.watchdog
		}
	}
	return joined
}

// Layered is Join for an administrator's policies and the others, which Layers gives back apart.
func Layered(managed, unmanaged *Set) *Set {
	joined := Join(managed, unmanaged)
	joined.managed, joined.unmanaged = managed, unmanaged
	return joined
}

// Layers returns nil and s itself, unless s is Layered.
func (s *Set) Layers() (managed, unmanaged *Set) {
	if s.managed == nil {
		return nil, s
	}
	return s.managed, s.unmanaged
}

// Timeout returns the bound on one Decide, or zero if there is none.
func (s *Set) Timeout() time.Duration { return s.timeout }

// WithTimeout returns a Set with the same rules and another [Options.Timeout].
func (s *Set) WithTimeout(timeout time.Duration) *Set {
	copied := *s
	copied.timeout = timeout
	return &copied
}

// gateAt is for a Set that is still being built.
func (s *Set) gateAt(p Point) *gate {
	if s.gates[p] == nil {
		s.gates[p] = &gate{}
	}
	return s.gates[p]
}
