package audit

import "time"

const (
	repeatWindow = 10 * time.Second
	// maxNotices is how many different notices are written in one window. The rest are
	// counted by their kind alone.
	maxNotices = 256
)

// isNotice reports whether a peer can cause any number of such records without making a call.
func (r *Record) isNotice() bool {
	switch r.Event {
	case EventRefusal, EventRedaction, EventLimit, EventWarning:
		return r.Call == 0
	case EventShadow:
		return r.Call == 0 && r.Verdict == VerdictChanged
	}
	return false
}

// repeats counts the notices of one window that are not written.
type repeats struct {
	byText map[string]*Record
	order  []*Record
}

// counts reports whether r has been counted. If not, it is to be written.
func (p *repeats) counts(r Record) bool {
	text := spell(r)
	if p.byText[text] == nil && len(p.order) >= maxNotices {
		r = Record{Event: r.Event, From: r.From, Code: r.Code, Limit: r.Limit, DryRun: r.DryRun, Verdict: r.Verdict, Shadow: r.Shadow.kind(), Repeats: 1}
		text = spell(r)
	}
	if earlier := p.byText[text]; earlier != nil {
		earlier.Repeats++
		return true
	}
	if p.byText == nil {
		p.byText = map[string]*Record{}
	}
	p.byText[text], p.order = &r, append(p.order, &r)
	return r.Repeats > 0
}

func spell(r Record) string {
	r.Rules = Rules{Digest: r.Rules.Digest}
	e := Entry{Record: r}
	e.bound()
	var text encoder
	text.entry(&e)
	return text.String()
}

// endWindow writes the counts. The caller holds l.mu.
func (l *Log) endWindow() {
	if l.window == nil {
		return
	}
	l.window.Stop()
	for _, r := range l.repeats.order {
		if r.Repeats > 0 {
			_ = l.report(l.write(*r)) // the next record says that it was lost
		}
	}
	l.window, l.repeats = nil, repeats{}
}

// counted is counts, within a window that it starts if need be. The caller holds l.mu.
func (l *Log) counted(r Record) bool {
	if l.window == nil {
		l.window = time.AfterFunc(repeatWindow, func() {
			l.mu.Lock()
			defer l.mu.Unlock()
			l.endWindow()
		})
	}
	return l.repeats.counts(r)
}
