package audit

import (
	"bytes"
	"encoding/json"
	"strconv"
	"strings"
	"time"
)

// An encoder spells an Entry as encoding/json would, in a third of the time: each
// call waits for two records.
type encoder struct{ bytes.Buffer }

// entry writes e without its closing brace.
func (w *encoder) entry(e *Entry) {
	w.WriteString(recordStart + strconv.Itoa(e.Version) + `,"time":"`)
	w.Write(e.Time.AppendFormat(w.AvailableBuffer(), time.RFC3339Nano))
	w.quoted(`","run":`, e.Run)
	w.integer(`,"seq":`, int64(e.Seq))
	w.quoted(`,"server":{"id":`, e.Server.ID)
	w.quoted(`,"name":`, e.Server.Name)
	w.list(`,"command":`, e.Server.Command)
	w.quoted(`},"event":`, e.Event)
	w.count(`,"call":`, int64(e.Call))
	w.text(`,"from":`, e.From)
	w.text(`,"method":`, e.Method)
	w.text(`,"tool":`, e.Tool)
	w.text(`,"arguments":`, e.Arguments)
	w.text(`,"verdict":`, e.Verdict)
	w.targets(&e.Targets)
	w.text(`,"full_arguments":`, e.FullArguments)
	w.text(`,"session":`, e.Session)
	w.text(`,"client":`, e.Client)
	w.text(`,"caller":`, e.Caller)
	w.text(`,"issuer":`, e.Issuer)
	w.text(`,"by":`, e.By)
	w.text(`,"approver":`, e.Approver)
	w.text(`,"approver_issuer":`, e.ApproverIssuer)
	w.rules(&e.Rules)
	if e.Sandbox != nil {
		w.value(`,"sandbox":`, e.Sandbox)
	}
	w.text(`,"code":`, e.Code)
	w.text(`,"limit":`, e.Limit)
	w.text(`,"outcome":`, e.Outcome)
	w.flag(`,"dry_run":`, e.DryRun)
	w.list(`,"reasons":`, e.Reasons)
	w.list(`,"sources":`, e.Sources)
	w.text(`,"approval_id":`, e.ApprovalID)
	if len(e.Redactions) > 0 {
		w.value(`,"redactions":`, e.Redactions)
	}
	w.list(`,"changed_by":`, e.ChangedBy)
	w.count(`,"duration_ns":`, int64(e.Duration))
	if e.Status != nil {
		w.integer(`,"status":`, int64(*e.Status))
	}
	if e.Shadow != nil {
		w.value(`,"shadow":`, e.Shadow)
	}
	w.count(`,"repeats":`, int64(e.Repeats))
	w.text(`,"user":`, e.User)
	w.text(`,"host":`, e.Host)
	w.text(`,"mcphost":`, e.Release)
	w.flag(`,"continues":`, e.Continues)
	w.flag(`,"cut":`, e.Cut)
	w.count(`,"lost":`, int64(e.Lost))
	w.flag(`,"first":`, e.First)
	w.text(`,"prev":`, e.Prev)
}

func (w *encoder) value(before string, value any) {
	w.WriteString(before)
	library := json.NewEncoder(w)
	library.SetEscapeHTML(false)
	_ = library.Encode(value) // texts and numbers always encode
	w.Truncate(w.Len() - len("\n"))
}

func (w *encoder) quoted(before, text string) {
	if strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' || r == '"' || r == '\\' }) {
		w.value(before, text)
		return
	}
	w.WriteString(before)
	w.Write(append(append(append(w.AvailableBuffer(), '"'), text...), '"'))
}

func (w *encoder) integer(before string, n int64) {
	w.WriteString(before)
	w.Write(strconv.AppendInt(w.AvailableBuffer(), n, 10))
}

// The rest leave out a member that is empty.

func (w *encoder) text(before, text string) {
	if text != "" {
		w.quoted(before, text)
	}
}

func (w *encoder) count(before string, n int64) {
	if n != 0 {
		w.integer(before, n)
	}
}

func (w *encoder) flag(before string, set bool) {
	if set {
		w.WriteString(before + "true")
	}
}

func (w *encoder) list(before string, texts []string) {
	if len(texts) == 0 {
		return
	}
	w.WriteString(before)
	separator := "["
	for _, text := range texts {
		w.quoted(separator, text)
		separator = ","
	}
	w.WriteByte(']')
}

func (w *encoder) targets(t *Targets) {
	const name = `,"targets":`
	start := w.Len()
	w.WriteString(name)
	w.list(`,"paths":`, t.Paths)
	w.list(`,"hosts":`, t.Hosts)
	w.list(`,"programs":`, t.Programs)
	w.list(`,"sql":`, t.SQL)
	w.list(`,"tables":`, t.Tables)
	w.flag(`,"partial":`, t.Partial)
	members := w.Bytes()[start+len(name):]
	if len(members) == 0 {
		w.Truncate(start)
		return
	}
	members[0] = '{' // in place of the first comma
	w.WriteByte('}')
}

func (w *encoder) rules(r *Rules) {
	if len(r.Policies)+len(r.Plugins)+len(r.Revisions) > 0 {
		w.value(`,"rules":`, *r)
	} else if r.Digest != "" {
		w.quoted(`,"rules":{"digest":`, r.Digest)
		w.WriteByte('}')
	}
}
