// Package policy compiles Rego policies for MCP traffic and turns an input into a decision.
//
// It fails closed: a rule that could never apply is an error from [Load], and anything that goes
// wrong later is an error from [Set.Decide]. The language, the inputs and the load errors are
// described in docs/reference/rego.md.
package policy

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"time"

	"github.com/mcphost/mcphost/internal/opa"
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

// Options says what to load and how to evaluate it.
type Options struct {
	// Sources are .rego files, folders, bundles or builtin:NAME. Each is compiled apart, and all must agree.
	Sources []string

	// Settings are what rules see as data.settings.KEY. A key that no source reads is an error.
	Settings map[string]json.RawMessage

	// Timeout bounds one Decide, over all sources. Zero means no bound.
	Timeout time.Duration

	// Print receives the output of Rego's print, one Write per line and one Write at a time.
	// Nil discards it. The text may quote the input.
	Print io.Writer

	// Stuck is called at most once, on a goroutine of its own, when evaluations that Decide gave up
	// on keep running. Go cannot end them, so the process should shut down. It may be nil.
	Stuck func()
}

// A Set is a group of compiled policies. It is safe for concurrent use.
type Set opa.Set

func (s *Set) compiled() *opa.Set { return (*opa.Set)(s) }

// Load reads, checks and compiles the sources. Its error lists every problem found, one per line,
// as "file:line: cause; remedy". With no sources it returns a Set that allows everything.
func Load(opts Options) (*Set, error) {
	compiled, err := opa.Load(opa.Options{
		Sources: opts.Sources, Settings: opts.Settings, Timeout: opts.Timeout, Print: opts.Print, Stuck: opts.Stuck,
	})
	if err != nil {
		return nil, err
	}
	return (*Set)(compiled), nil
}

// Decide evaluates every source's rules at p. With no rules there, it allows.
//
// It first checks in against the schema of p. These are errors: a field that p does not have, and
// a field that a rule reads and mcphost would always give, if it is missing or of the wrong type.
// If a rule reads input.secrets and in has none, Decide computes it with the built-in rules, from
// the arguments of a call or from the result or error. If a rule reads input.facts, in must have
// it: an object that holds each plugin's facts under its name, or {} if none has stated any.
//
// After an error the Decision refuses, and holds at most the Redactions of the other sources. The
// error names the field, or the rule's file and line, and may quote the input, so it is for the
// operator. After a timeout it matches [context.DeadlineExceeded]. Decide never changes in, and
// does not read it once it has returned.
func (s *Set) Decide(ctx context.Context, p Point, in Input) (Decision, error) {
	d, err := decide(ctx, s.compiled(), opa.Point(p), opa.Input(in))
	decision := Decision{Allowed: d.Allowed, Reasons: d.Reasons, Asks: d.Asks, Sources: d.Sources, Warnings: d.Warnings, Labels: d.Labels}
	for _, redaction := range d.Redactions {
		decision.Redactions = append(decision.Redactions, Redaction(redaction))
	}
	return decision, err
}

func decide(ctx context.Context, set *opa.Set, p opa.Point, in opa.Input) (opa.Decision, error) {
	if err := set.Validate(p, in); err != nil {
		return opa.Decision{}, err
	}
	if len(in["secrets"]) > 0 || len(p.ScannedFields()) == 0 || !set.Reads(p, "secrets") {
		return set.Decide(ctx, p, in)
	}
	if set.Timeout() > 0 { // the scan and the rules share it
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, set.Timeout())
		defer cancel()
	}
	completed, err := withSecrets(ctx, p, in)
	if err != nil {
		return opa.Decision{}, fmt.Errorf("mcphost.%s: computing input.secrets: %w", p, err)
	}
	return set.Decide(ctx, p, completed)
}

// Has reports whether any rule applies at p.
func (s *Set) Has(p Point) bool { return s.compiled().Has(opa.Point(p)) }

// Reads reports whether a rule at p may read the input field at path, or something under or above
// it. A field that no rule reads can be left out of the [Input] without changing the decision,
// unless [Set.Decide] needs it to compute input.secrets.
func (s *Set) Reads(p Point, path ...string) bool { return s.compiled().Reads(opa.Point(p), path...) }

// Input holds the top-level fields of Rego's input, each as valid JSON.
// An empty field counts as absent.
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
