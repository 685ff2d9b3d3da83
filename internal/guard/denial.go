package guard

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/mcphost/mcphost/internal/config"
	"github.com/mcphost/mcphost/internal/oplog"
	"github.com/mcphost/mcphost/internal/state/audit"
	"github.com/mcphost/mcphost/internal/wire"
)

// This file tells the operator and the model what a sandbox has refused. The server
// chooses the paths and hosts, so they are masked, escaped and bounded.

const (
	maxReported    = 500 // different denials in a session
	maxCallDenials = 5
	maxTarget      = 200 // bytes of a path or host that are shown
	maxNamedTools  = 3
)

// A Denial is an access that a sandbox has refused or, while it learns, would refuse.
type Denial struct {
	Action string // such as "read", "write" or "connect to"
	Target string // a path or a host
	Reason string // empty if it is just not granted
	// Flag with the value Grant would allow it. Grant is empty if nothing would.
	Flag, Grant string
	Objection   string // why no grant is to be proposed, if there is such a reason
	// Routine is set if it is of interest only to a call that fails.
	Routine bool
}

// Denied reports a denial, once, and keeps it for the calls in flight.
func (g *Guard) Denied(d Denial) {
	flights := g.sandbox.inFlight()
	learns := g.rules.server.Sandbox.Mode == config.SandboxLearn
	if !learns {
		for _, f := range flights {
			f.call.addDenial(d)
		}
	}
	if d.Routine || !g.isNews(d.Action+" "+d.Target+" "+d.Reason) {
		return
	}
	text := g.describeDenial(d, toolsOf(flights), learns, g.Mask)
	g.rules.options.Log.Logger().Info("sandbox: " + text)
	g.auditSandbox(audit.Record{Verdict: audit.VerdictRefused, DryRun: learns, Reasons: []string{text}}, flights)
}

// isNews reports whether a subject is to be reported, and notes that it has been.
func (g *Guard) isNews(subject string) bool {
	s := g.sandbox
	s.mu.Lock()
	count := len(s.reported)
	isNew := count <= maxReported && !s.reported[subject]
	if isNew {
		s.reported[subject] = true
	}
	s.mu.Unlock()
	if isNew && count == maxReported {
		text := fmt.Sprintf("the sandbox has made %d different reports; it still applies, but the rest are not logged", maxReported)
		g.rules.log.Warn(text)
		g.audit(audit.Record{Event: audit.EventWarning, Reasons: []string{text}})
	}
	return isNew && count < maxReported
}

func (g *Guard) auditSandbox(record audit.Record, flights []flight) {
	record.Event = audit.EventSandbox
	if tools := toolsOf(flights); len(tools) == 1 {
		record.Tool = tools[0]
	}
	g.audit(record)
}

// toolsOf names the first few tools that are in flight.
func toolsOf(flights []flight) (tools []string) {
	for _, f := range flights {
		if len(tools) < maxNamedTools && !slices.Contains(tools, f.call.label) {
			tools = append(tools, f.call.label)
		}
	}
	return tools
}

func (g *Guard) describeDenial(d Denial, tools []string, learns bool, mask func(string) string) string {
	shown := func(text string, size int) string { return Shorten(oplog.Visible(mask(text)), size) }
	verb := " may not "
	if learns {
		verb = " would not be allowed to "
	}
	text := g.rules.server.Name + verb + d.Action + " " + quoteWord(shown(withTilde(d.Target), maxTarget))
	if len(tools) > 0 {
		text += " during " + shown(strings.Join(tools, " or "), maxTarget)
	}
	if d.Reason != "" {
		text += ": " + shown(d.Reason, maxReason)
	}
	if d.Objection != "" {
		return text + "; no grant is suggested, as " + d.Objection
	}
	// A grant that had to be masked or cut would not work.
	if grant := withTilde(d.Grant); grant != "" && shown(grant, maxTarget) == grant {
		text += "; grant it with " + d.Flag + " " + quoteWord(grant)
	}
	return text
}

func withTilde(path string) string {
	home, _ := os.UserHomeDir()
	if rest, ok := strings.CutPrefix(path, home); ok && len(home) > 1 && (rest == "" || rest[0] == '/') {
		return "~" + rest
	}
	return path
}

// quoteWord keeps text from passing for mcphost's own words, and from running if it is pasted into a shell.
func quoteWord(text string) string {
	if text != "" && strings.Trim(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789~/._-:@+") == "" {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

// addDenial keeps the latest few, since the last is the likeliest cause of a failure.
func (c *call) addDenial(d Denial) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !slices.Contains(c.denials, d) {
		c.denials = append(c.denials[max(0, len(c.denials)-maxCallDenials+1):], d)
	}
}

func (c *call) forgetDenials() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.denials = nil
}

// addDenials has each failed output in the message say what the sandbox refused during its call.
func (f *Findings) addDenials(outputs []wire.Part) {
	var edits []wire.Edit
	for _, output := range outputs {
		result, failure := output.Get("result"), output.Get("error")
		c := f.callBehind(output.Value)
		if c == nil || !failure.IsSet() && !result.Get("isError").Bool(false) {
			continue
		}
		notice := cmp.Or(f.guard.denialNotice(c), f.guard.homeNotice(c, output.Value))
		content, message := result.Get("content"), failure.Get("message")
		switch {
		case notice == "":
		case message.IsString():
			edits = append(edits, message.Replace(wire.Quote(message.Text()+"\n"+notice)))
		case hasElements(content):
			_, end := content.Span()
			edits = append(edits, wire.Splice(end-1, end-1, append([]byte(","), textBlock(notice)...)))
		case result.IsObject():
			edits = append(edits, result.Set("content", wire.Array([][]byte{textBlock(notice)})))
		}
	}
	if len(edits) == 0 {
		return
	}
	if noted := f.message.Edited(edits...); noted.Fault == nil && noted.Stats.Bytes <= maxClientBytes {
		f.message = noted
	}
}

func (g *Guard) denialNotice(c *call) string {
	if run := g.sandbox.currentRun(); run != nil {
		run.Flush()
	}
	c.mu.Lock()
	denials := slices.Clone(c.denials)
	c.mu.Unlock()
	if slices.ContainsFunc(denials, func(d Denial) bool { return !d.Routine }) {
		denials = slices.DeleteFunc(denials, func(d Denial) bool { return d.Routine })
	}
	var lines []string
	for _, d := range denials {
		lines = append(lines, "mcphost: sandbox: "+g.describeDenial(d, []string{c.label}, false, g.maskForClient))
	}
	if len(lines) == 0 {
		return ""
	}
	return strings.Join(append(lines, "Only the user can change what the sandbox allows. Tell them, and do not look for a way around it."), "\n")
}

// homeNotice is for a call that says ~, and fails with a word about the private home. A
// server that compares paths as text does not see that the links there lead to its grants.
func (g *Guard) homeNotice(c *call, output wire.Value) string {
	g.sandbox.mu.Lock()
	private := g.sandbox.home
	g.sandbox.mu.Unlock()
	home, err := os.UserHomeDir()
	if err != nil || private == "" || !bytes.Contains(c.arguments, []byte(`"~`)) || !bytes.Contains(output.Raw(), []byte(private)) {
		return ""
	}
	return fmt.Sprintf("mcphost: sandbox: %s takes ~ for its private home; for the user's files, write %s in the place of ~", g.rules.server.Name, home)
}
