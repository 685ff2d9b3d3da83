package audit

import (
	"bytes"
	"cmp"
	"strconv"
	"time"
)

// A place orders the records of all files.
type place struct {
	Time int64  `json:"t"` // in nanoseconds
	Run  string `json:"r"`
	Seq  int    `json:"s"`
}

func (p place) compare(other place) int {
	if p.Time != other.Time {
		return cmp.Compare(p.Time, other.Time)
	}
	return cmp.Or(cmp.Compare(p.Run, other.Run), cmp.Compare(p.Seq, other.Seq))
}

// A stub is what it takes to order and group a record, for a tenth of the cost of parsing it.
type stub struct {
	place
	call  int
	opens bool // it is the first record of its item
	line  []byte
	named string // its file, if that is one which the user has named
}

// maxTail is above the length of the members from "continues" on.
const maxTail = 240

// readStub relies on the encoder's order of members, and on quotes in texts being escaped.
func readStub(line []byte) (s stub, ok bool) {
	if _, _, whole := splitHash(line); !whole {
		return stub{}, false
	}
	_, rest, _ := bytes.Cut(line, []byte(","))
	stamp, rest := between(rest, `"time":"`, '"')
	run, rest := between(rest, `,"run":"`, '"')
	seq, rest := between(rest, `,"seq":`, ',')
	event, rest := between(rest, `},"event":"`, '"')
	var t time.Time
	if t.UnmarshalText(stamp) != nil || rest == nil {
		return stub{}, false
	}
	s.Time, s.Run, s.line = t.UnixNano(), string(run), bytes.Clone(line)
	s.Seq, _ = strconv.Atoi(string(seq))
	if bytes.HasPrefix(rest, []byte(`,"call":`)) {
		call, _ := between(rest, ":", ',')
		s.call, _ = strconv.Atoi(string(call))
	}
	s.opens = s.call == 0 || string(event) != EventResult && !bytes.Contains(rest[max(0, len(rest)-maxTail):], []byte(`"continues":true`))
	return s, true
}

func between(text []byte, start string, end byte) (inside, rest []byte) {
	after, ok := bytes.CutPrefix(text, []byte(start))
	if !ok {
		_, after, _ = bytes.Cut(text, []byte(start))
	}
	inside, rest, _ = bytes.Cut(after, []byte{end})
	return inside, rest
}
