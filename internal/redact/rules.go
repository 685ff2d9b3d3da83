package redact

import (
	"context"
	"encoding/base64"
	"fmt"
	"regexp"

	"github.com/mcphost/mcphost/internal/secrets"
	"github.com/mcphost/mcphost/internal/wire"
)

// A Rule is a policy's order to mask something. One of its first three fields is set.
type Rule struct {
	Pointer string
	Regex   *regexp.Regexp
	Key     string
	With    *string // nil for a marker
}

// policyRule names the markers of Rules.
const policyRule = "policy"

// A Scope applies rules to a call's arguments or to its output.
type Scope struct {
	Holder wire.Part // the object with the "arguments", or the "result" or "error"
	Rules  []Rule
	IsCall bool
}

// Check reports a pointer that cannot be masked. It would be a rule that
// silently does nothing, or one that breaks the message.
func (r Rule) Check(holder wire.Part) error {
	switch target := holder.At(r.Pointer); {
	case r.Pointer == "":
	case !target.Exists():
		return fmt.Errorf("redact: nothing is at the pointer %q; make the rule depend on that value, or use key", r.Pointer)
	case !target.IsData() && !target.IsPayload():
		return fmt.Errorf("redact: the pointer %q names a part of the protocol's own structure; point to a value inside it", r.Pointer)
	}
	return nil
}

func (p *pass) applyRules(scope Scope) {
	var regexes []Rule
	keys := map[string]Rule{}
	for _, rule := range scope.Rules {
		switch {
		case rule.Regex != nil:
			regexes = append(regexes, rule)
		case rule.Key != "":
			keys[rule.Key] = rule
		case rule.Check(scope.Holder) == nil:
			p.maskValue(scope.Holder.At(rule.Pointer), rule)
		}
	}
	members := []string{"result", "error", "statusMessage"}
	if scope.IsCall {
		members = []string{"arguments"}
	}
	for _, name := range members {
		root := scope.Holder.Member(name)
		if len(keys) > 0 {
			p.maskMembers(root, keys)
		}
		if len(keys)+len(regexes) == 0 {
			continue
		}
		p.each(root, func(c *wire.Cursor, text *passage) {
			if c.Use == wire.Symbol {
				return
			}
			if len(keys) > 0 {
				text.spans = append(text.spans, embeddedMembers(text.text(), keys, 0)...)
			}
			for _, rule := range regexes {
				for _, s := range p.find(rule.find, text.text()) {
					s.with = rule.With
					text.spans = append(text.spans, s)
				}
			}
		})
	}
}

// find returns the regex's matches, or their first group where that took part.
func (r Rule) find(_ context.Context, text []byte) ([]secrets.Match, error) {
	var matches []secrets.Match
	for _, at := range r.Regex.FindAllSubmatchIndex(text, -1) {
		if len(at) > 2 && at[2] >= 0 {
			at = at[2:]
		}
		if at[0] < at[1] {
			matches = append(matches, secrets.Match{Start: at[0], End: at[1], Rule: policyRule})
		}
	}
	return matches, nil
}

func (r Rule) span(v wire.Value, depth int) span {
	secret := v.Text()
	if !v.IsString() {
		secret = string(v.Raw())
	}
	start, end := v.Span()
	return span{start: start, end: end, rule: policyRule, secret: secret, with: r.With, depth: depth, whole: true}
}

func (p *pass) maskValue(v wire.Part, rule Rule) {
	s := p.withMarkers([]span{rule.span(v.Value, 0)})[0]
	if v.IsPayload() { // clients check that it is base64
		s.with = new(base64.StdEncoding.EncodeToString([]byte(*s.with)))
	}
	p.values = append(p.values, asString(s.start, s.end, s))
}

// eachMember visits the values of the members that keys names, but not those inside them.
func eachMember(root wire.Part, keys map[string]Rule, member func(wire.Part, Rule), other func(*wire.Cursor)) {
	covered := 0
	root.Walk(func(c *wire.Cursor) {
		if start, _ := c.Span(); start < covered {
			return
		}
		if !c.IsKey {
			other(c)
		} else if rule, ok := keys[c.Text()]; ok {
			// A protocol key such as "content" keeps its structure; one such as "text" is data.
			if v := c.MemberValue(); v.IsData() && (c.Use != wire.Keyword || v.IsString()) {
				member(v, rule)
				_, covered = v.Span()
			}
		}
	})
}

func (p *pass) maskMembers(root wire.Part, keys map[string]Rule) {
	eachMember(root, keys, p.maskValue, func(*wire.Cursor) {})
}

// embeddedMembers returns the spans of the members that keys names, if text is JSON.
func embeddedMembers(text []byte, keys map[string]Rule, depth int) []span {
	var spans []span
	eachMember(wire.Part{Value: embeddedJSON(text)}, keys,
		func(v wire.Part, rule Rule) { spans = append(spans, rule.span(v.Value, depth)) },
		func(c *wire.Cursor) {
			if start, _ := c.Span(); depth < maxDepth {
				raw := interior(c.Value)
				spans = append(spans, encoded(raw, start+1, embeddedMembers(unescape(raw), keys, depth+1))...)
			}
		})
	return spans
}
