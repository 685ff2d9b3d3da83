package opa

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/topdown"
	regoprint "github.com/open-policy-agent/opa/v1/topdown/print"

	"github.com/mcphost/mcphost/internal/targets/realpath"
)

// Decide evaluates every source's rules at p. With no rules there, it allows.
//
// After an error the Decision refuses, and holds at most the Redactions of the other sources. The
// error names the rule's file and line and may quote the input, so it is for the operator. After a
// timeout it matches [context.DeadlineExceeded]. Decide does not touch in once it has returned.
func (s *Set) Decide(ctx context.Context, p Point, in Input) (Decision, error) {
	g := s.gates[p]
	if g == nil {
		if err := p.check(); err != nil {
			return Decision{}, err
		}
		return Decision{Allowed: true}, nil
	}
	if s.timeout > 0 {
		var stop context.CancelFunc
		ctx, stop = context.WithTimeout(ctx, s.timeout)
		defer stop()
	}
	// Converted here, since an abandoned evaluation outlives the caller's bytes.
	input, err := convertInput(ctx, in, &g.reads)
	if err != nil {
		return Decision{}, fmt.Errorf("%s: %w", p.packageName(), err)
	}
	run := &evaluation{programs: g.programs, input: input, cancel: topdown.NewCancel()}
	decision, err := s.watchdog.run(ctx, run.decide)
	if err != nil {
		run.cancel.Cancel()
		return decision, fmt.Errorf("%s of %s: %w", p.packageName(), g.programs[run.current.Load()].source, err)
	}
	return decision, nil
}

type timeKey struct{}

// At returns a context under which Rego's time.now_ns gives now.
func At(ctx context.Context, now time.Time) context.Context {
	return context.WithValue(ctx, timeKey{}, now)
}

// An evaluation is one input on its way through the programs of a gate.
type evaluation struct {
	programs []*program
	input    *ast.Term
	cancel   topdown.Cancel
	current  atomic.Int32 // the running program, to name it after a timeout
}

func (e *evaluation) decide(ctx context.Context) (Decision, error) {
	var d Decision
	var refusing, asking []string
	var failure error
	ctx = realpath.WithSnapshot(ctx)
	for i, prog := range e.programs {
		if failure == nil {
			e.current.Store(int32(i))
		}
		reasons, asks := len(d.Reasons), len(d.Asks)
		failure = cmp.Or(failure, prog.evaluate(ctx, e.input, e.cancel, nil, &d))
		if len(d.Reasons) > reasons {
			refusing = append(refusing, prog.source)
		} else if len(d.Asks) > asks {
			asking = append(asking, prog.source)
		}
	}
	if failure != nil { // a dry run forwards the message, and must still mask it
		return Decision{Redactions: sortedRedactions(d.Redactions)}, failure
	}
	if d.Sources = refusing; refusing == nil {
		d.Sources = asking
	}
	return Decision{
		Allowed:    len(d.Reasons) == 0 && len(d.Asks) == 0,
		Reasons:    sortedSet(d.Reasons),
		Asks:       sortedSet(d.Asks),
		Sources:    sortedSet(d.Sources),
		Warnings:   sortedSet(d.Warnings),
		Labels:     sortedSet(d.Labels),
		Redactions: sortedRedactions(d.Redactions),
	}, nil
}

func sortedSet(list []string) []string {
	slices.Sort(list)
	return slices.Compact(list)
}

// An effect is a rule name that mcphost evaluates, and what the rule's value does to a decision.
type effect struct {
	name    string
	form    string  // how such a rule is written, for messages
	boolean bool    // otherwise a set
	objects bool    // whether the set holds objects, not strings
	only    []Point // where it has an effect; nil for everywhere

	// apply gets a nil value when the rule is undefined.
	apply func(d *Decision, value ast.Value, from *program) error
}

const redactForm = `redact contains {"key": "name"} if ...`

// messagePoints are those that judge traffic, and not a person.
var messagePoints = []Point{Call, Result, Tool, Message, Launch, Connect}

var effects = []*effect{
	{name: "deny", form: `deny contains "reason" if ...`, apply: applyDeny},
	{name: "allow", form: "allow if ...", boolean: true, apply: applyAllow},
	{name: "ask", form: `ask contains "reason" if ...`, only: []Point{Call, Launch, Connect}, apply: applyAsk},
	{name: "warn", form: `warn contains "text" if ...`, only: messagePoints, apply: applyWarn},
	{name: "label", form: `label contains "name" if ...`, only: messagePoints, apply: applyLabel},
	{name: "redact", form: redactForm, objects: true, only: []Point{Call, Result}, apply: applyRedact},
}

func (e *effect) appliesAt(p Point) bool { return e.only == nil || slices.Contains(e.only, p) }

func ruleName(rule *ast.Rule) string { return rule.Head.Ref()[0].String() }

func effectOf(rule *ast.Rule) *effect {
	for _, e := range effects {
		if e.name == ruleName(rule) {
			return e
		}
	}
	return nil
}

func effectNames() []string {
	var names []string
	for _, e := range effects {
		names = append(names, e.name)
	}
	return names
}

func applyDeny(d *Decision, value ast.Value, from *program) error {
	return appendReasons(&d.Reasons, value, from.notAllowed)
}

func applyAsk(d *Decision, value ast.Value, from *program) error {
	return appendReasons(&d.Asks, value, from.needsApproval)
}

func appendReasons(list *[]string, value ast.Value, ifEmpty string) error {
	var reasons []string
	err := appendStrings(&reasons, value)
	for _, reason := range reasons {
		*list = append(*list, cmp.Or(reason, ifEmpty))
	}
	return err
}

func applyAllow(d *Decision, value ast.Value, from *program) error {
	allowed, isBoolean := value.(ast.Boolean)
	if value != nil && !isBoolean {
		return fmt.Errorf("must be a boolean, but is of type %s", ast.ValueName(value))
	}
	if !allowed {
		d.Reasons = append(d.Reasons, from.notAllowed)
	}
	return nil
}

func applyWarn(d *Decision, value ast.Value, _ *program) error {
	return appendStrings(&d.Warnings, value)
}

func applyLabel(d *Decision, value ast.Value, _ *program) error {
	return appendStrings(&d.Labels, value)
}

func appendStrings(list *[]string, value ast.Value) error {
	if value == nil {
		return nil
	}
	set, ok := value.(ast.Set)
	if !ok {
		return fmt.Errorf("must be a set of strings, but is of type %s", ast.ValueName(value))
	}
	for _, member := range set.Slice() {
		text, ok := member.Value.(ast.String)
		if !ok {
			return fmt.Errorf("must be a set of strings, but has a member of type %s", ast.ValueName(member.Value))
		}
		*list = append(*list, string(text))
	}
	return nil
}

// A printer writes the output of Rego's print for concurrent evaluations.
type printer struct {
	mu  sync.Mutex
	out io.Writer
}

func newPrinter(out io.Writer) *printer {
	if out == nil {
		out = io.Discard
	}
	return &printer{out: out}
}

// Print never fails, since a broken log must not change a decision.
func (p *printer) Print(ctx regoprint.Context, text string) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	for line := range strings.SplitSeq(strings.TrimSuffix(text, "\n"), "\n") {
		fmt.Fprintf(p.out, "%s: %s\n", at(ctx.Location), line)
	}
	return nil
}
