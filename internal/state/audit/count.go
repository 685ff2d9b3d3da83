package audit

import (
	"bytes"
	"context"
	"errors"
	"io"
	"maps"
	"math"
	"slices"
	"time"
)

const (
	maxSpans = 60
	minSpans = 30
	maxNames = 1000
)

// Counts are the calls in equal spans of time.
type Counts struct {
	Start          time.Time
	Step           time.Duration
	Calls, Refused []int    // the second are among the first
	Servers, Tools []string // sorted; all in the period, whatever the other filters say
}

// Count counts the calls of all pages. Without Since it starts at the oldest, and without
// Until it ends now.
func (q PageQuery) Count(ctx context.Context) (Counts, error) {
	files, err := q.files()
	if err != nil {
		return Counts{}, err
	}
	records := newRewinder(files, math.MaxInt64, q.Since)
	defer records.close()

	t := tally{calls: map[int64]int{}, refused: map[int64]int{}, seen: map[string]bool{}, servers: map[string]bool{}, tools: map[string]bool{}}
	wanted, open := q.selector(), openCalls{}
	for ctx.Err() == nil {
		s, runEnds, err := records.next()
		if errors.Is(err, io.EOF) || err == nil && time.Unix(0, s.Time).Before(q.Since) {
			return t.counts(q.Since, q.Until), nil
		} else if err != nil {
			return Counts{}, err
		}
		complete := open.add(s)
		if runEnds {
			complete = append(complete, open.abandon(s)...)
		}
		for _, stubs := range complete {
			if first := stubs[len(stubs)-1]; q.covers(time.Unix(0, first.Time)) {
				t.noteNames(first.line)
				t.add(stubs, wanted)
			}
		}
	}
	return Counts{}, context.Cause(ctx)
}

// selector returns a test for wanted items. It parses none for the sake of a server or a tool,
// which most items may have.
func (q PageQuery) selector() func([]stub) bool {
	var members [][]byte
	for name, value := range map[string]string{`,"name":`: q.Server, `,"tool":`: q.Tool} {
		if value != "" {
			var member encoder
			member.quoted(name, value)
			members = append(members, member.Bytes())
		}
	}
	rest := newSearch(Query{Event: q.Event, Verdict: q.Verdict}, q.Text)
	return func(stubs []stub) bool {
		for _, member := range members {
			if !anyHas(stubs, member) {
				return false
			}
		}
		if len(rest.exact)+len(rest.words) == 0 {
			return true
		}
		_, ok := rest.item(stubs)
		return ok
	}
}

// anyHas looks for a member. As in readStub, no text can pass for one.
func anyHas(stubs []stub, member []byte) bool {
	return slices.ContainsFunc(stubs, func(s stub) bool { return bytes.Contains(s.line, member) })
}

type tally struct {
	calls, refused       map[int64]int // by minute since 1970
	seen, servers, tools map[string]bool
}

// add counts an item if it is a wanted call.
func (t tally) add(stubs []stub, wanted func([]stub) bool) {
	first := stubs[len(stubs)-1]
	if first.call == 0 && !anyHas(stubs, []byte(`"event":"call"`)) || !wanted(stubs) {
		return
	}
	minute := first.Time / int64(time.Minute)
	t.calls[minute]++
	if anyHas(stubs, []byte(`verdict":"refused"`)) {
		t.refused[minute]++
	}
}

// noteNames parses a line only if its server and tool look new.
func (t tally) noteNames(line []byte) {
	server, _ := between(line, `"server":{"id":"`, '"')
	tool, _ := between(line, `,"tool":"`, '"')
	key := string(server) + `"` + string(tool)
	if t.seen[key] || len(t.seen) >= maxNames {
		return
	}
	t.seen[key] = true
	if e, ok := parseEntry(line); ok {
		t.servers[e.Server.Name], t.tools[e.Tool] = true, true
	}
	delete(t.tools, "")
}

func (t tally) counts(since, until time.Time) Counts {
	if until.IsZero() {
		until = time.Now()
	}
	last := until.Add(-1).Unix() / 60
	first := last - minSpans + 1
	if !since.IsZero() {
		first = min(since.Unix()/60, last)
	}
	for minute := range t.calls {
		first, last = min(first, minute), max(last, minute)
	}
	step := stepFor(last - first)
	_, zone := until.Local().Zone()
	first -= ((first+int64(zone/60))%step + step) % step // so that spans start on the local clock's hours and days
	spans := (last-first)/step + 1
	c := Counts{
		Start: time.Unix(first*60, 0), Step: time.Duration(step) * time.Minute, Calls: make([]int, spans), Refused: make([]int, spans),
		Servers: slices.Sorted(maps.Keys(t.servers)), Tools: slices.Sorted(maps.Keys(t.tools)),
	}
	for minute, calls := range t.calls {
		c.Calls[(minute-first)/step] += calls
		c.Refused[(minute-first)/step] += t.refused[minute]
	}
	return c
}

// stepFor returns a round number of minutes that divides a period into about maxSpans at most.
func stepFor(minutes int64) int64 {
	const hour, day = 60, 24 * 60
	for _, step := range []int64{1, 2, 5, 10, 30, hour, 3 * hour, 6 * hour, 12 * hour} {
		if minutes <= step*maxSpans {
			return step
		}
	}
	return (minutes/(day*maxSpans) + 1) * day
}
