package audit

import (
	"maps"
	"slices"
	"strings"
)

const (
	maxName      = 256
	maxReason    = 512
	maxItems     = 8 // reasons, sources, or targets of one kind
	maxWords     = 32
	maxRules     = 32
	maxSources   = 64 // policies or plugins
	maxArguments = 64 << 10

	// maxLine is above the longest record, even with every byte escaped.
	maxLine = 2 << 20

	ellipsis = "…"
)

// bound shortens what is too long, leaving the caller's slices and maps alone.
func (e *Entry) bound() {
	for _, name := range []*string{
		&e.Server.ID, &e.Server.Name, &e.Event, &e.From, &e.Method, &e.Tool, &e.Arguments,
		&e.Verdict, &e.Code, &e.Limit, &e.Outcome, &e.ApprovalID,
		&e.Session, &e.Client, &e.Caller, &e.Issuer, &e.By, &e.Approver, &e.ApproverIssuer,
		&e.Rules.Digest, &e.User, &e.Host, &e.Release,
	} {
		*name = e.clip(*name, maxName)
	}
	e.Server.Command = e.clipList(e.Server.Command, maxWords, maxName)
	e.Reasons = e.clipList(e.Reasons, maxItems, maxReason)
	e.Sources = e.clipList(e.Sources, maxItems, maxName)
	e.ChangedBy = e.clipList(e.ChangedBy, maxItems, maxName)
	e.Redactions = e.clipCounts(e.Redactions)
	e.FullArguments = e.clip(e.FullArguments, maxArguments)
	e.clipShadow()
	t := &e.Targets
	for _, list := range []*[]string{&t.Paths, &t.Hosts, &t.Programs, &t.SQL, &t.Tables} {
		*list = e.clipList(*list, maxItems, maxName)
	}
	e.Rules.Policies, e.Rules.Plugins = e.clipSources(e.Rules.Policies), e.clipSources(e.Rules.Plugins)
}

func (e *Entry) clipSources(list []Source) (clipped []Source) {
	for i, s := range list {
		if i == maxSources {
			e.Cut = true
			return append(clipped, Source{Name: ellipsis})
		}
		clipped = append(clipped, Source{e.clip(s.Name, maxName), e.clip(s.SHA256, maxName)})
	}
	return clipped
}

func (e *Entry) clip(text string, size int) string {
	if len(text) <= size {
		return text
	}
	e.Cut = true
	return strings.ToValidUTF8(text[:size], "") + ellipsis
}

func (e *Entry) clipList(list []string, items, size int) (clipped []string) {
	for i, text := range list {
		if i == items {
			e.Cut = true
			return append(clipped, ellipsis)
		}
		clipped = append(clipped, e.clip(text, size))
	}
	return clipped
}

// clipCounts keeps the total.
func (e *Entry) clipCounts(counts map[string]int) map[string]int {
	if len(counts) == 0 {
		return nil
	}
	clipped := map[string]int{}
	for i, rule := range slices.Sorted(maps.Keys(counts)) {
		name := e.clip(rule, maxName)
		if i >= maxRules {
			name, e.Cut = ellipsis, true
		}
		clipped[name] += counts[rule]
	}
	return clipped
}
