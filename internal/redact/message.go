package redact

import (
	"cmp"
	"context"
	"slices"

	"github.com/mcphost/mcphost/internal/secrets"
	"github.com/mcphost/mcphost/internal/wire"
)

// A pass collects what is to be masked in one message. Everything is found in
// the original text: masking half of a secret first would hide the other half.
type pass struct {
	*Redactor
	ctx      context.Context
	err      error
	passages map[wire.Value]*passage // those with spans, or costly to decode again
	values   []span                  // whole values, measured in the message
}

const costlyText = 4096

// each calls visit for every text in root, which may add spans to it.
func (p *pass) each(root wire.Part, visit func(*wire.Cursor, *passage)) {
	var fresh passage
	root.Walk(func(c *wire.Cursor) {
		if p.err != nil {
			return
		}
		if known := p.passages[c.Value]; known != nil {
			visit(c, known)
			return
		}
		var ok bool
		if fresh, ok = passageAt(root, c); !ok {
			return
		}
		if visit(c, &fresh); len(fresh.spans) > 0 || len(fresh.framed) >= costlyText {
			if p.passages == nil {
				p.passages = map[wire.Value]*passage{}
			}
			p.passages[c.Value] = new(fresh)
		}
	})
}

func (p *pass) find(f finder, text []byte) []span {
	spans, err := find(p.ctx, f, f, text, 0)
	p.err = cmp.Or(p.err, err, p.ctx.Err())
	return spans
}

// Secrets of these lengths are masked wherever else the message has them, since
// the other copy may lack the words that gave the first one away.
const (
	minCopyInText = 12
	minCopyAlone  = 6
)

func (p *pass) findSecrets(root wire.Part) {
	ruleBySecret := map[string]string{}
	p.each(root, func(_ *wire.Cursor, text *passage) {
		text.add(p.find(p.Scanner.Find, text.framed))
		for _, s := range text.spans {
			if len(s.secret) >= minCopyAlone && ruleBySecret[s.secret] == "" {
				ruleBySecret[s.secret] = s.rule
			}
		}
	})
	if len(ruleBySecret) == 0 {
		return
	}
	long := map[string]string{}
	for secret, rule := range ruleBySecret {
		if len(secret) >= minCopyInText {
			long[secret] = rule
		}
	}
	copies := secrets.Literals(long)
	p.each(root, func(c *wire.Cursor, text *passage) {
		if c.Use != wire.Prose && !text.blob {
			return
		}
		if rule := ruleBySecret[string(text.text())]; rule != "" && !c.IsKey {
			text.spans = append(text.spans, span{end: len(text.text()), rule: rule, secret: string(text.text())})
		} else {
			text.spans = append(text.spans, p.find(copies.Find, text.text())...)
		}
	})
}

// A Job says what to mask in a message.
type Job struct {
	Secrets bool // throughout
	Scopes  []Scope
}

// Message returns m with the job done. A response is read under its request's
// method. After an error, which is the context's, m must not be forwarded.
func (r *Redactor) Message(ctx context.Context, m *wire.Message, method string, job Job) (*wire.Message, error) {
	if !job.Secrets && len(job.Scopes) == 0 {
		return m, nil
	}
	ctx, cancel := r.deadline(ctx)
	defer cancel()
	p := &pass{Redactor: r, ctx: ctx}
	if job.Secrets {
		p.findSecrets(m.Whole(method))
	}
	for _, scope := range job.Scopes {
		p.applyRules(scope)
	}
	masks := p.values
	for _, text := range p.passages {
		masks = append(masks, text.masks(r)...)
	}
	if p.err != nil {
		return nil, p.err
	}
	slices.SortStableFunc(masks, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	var edits []wire.Edit
	covered := 0
	for _, s := range masks {
		if s.start >= covered { // not inside a value that is masked whole
			edits, covered = append(edits, wire.Splice(s.start, s.end, []byte(*s.with))), s.end
		}
	}
	return m.Edited(edits...), nil
}

// Report returns input.secrets for the named members of holder.
func (r *Redactor) Report(ctx context.Context, holder wire.Part, members ...string) ([]byte, error) {
	ctx, cancel := r.deadline(ctx)
	defer cancel()
	p := &pass{Redactor: r, ctx: ctx}
	var findings [][]byte
	for _, name := range members {
		root := holder.Member(name)
		p.findSecrets(root)
		root.Walk(func(c *wire.Cursor) {
			if text := p.passages[c.Value]; text != nil && p.err == nil {
				for _, s := range merge(slices.Clone(text.spans)) {
					findings = append(findings, wire.Object(
						wire.Member{Name: "rule", JSON: wire.Quote(s.rule)},
						wire.Member{Name: "pointer", JSON: wire.Quote("/" + name + c.Pointer())}))
					p.err = ctx.Err()
				}
			}
		})
	}
	return wire.Array(findings), p.err
}
