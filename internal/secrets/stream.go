package secrets

import (
	"bytes"
	"context"
	"slices"
)

// Stream finds secrets in a log that is read line by line. It is not safe for
// concurrent use.
type Stream struct {
	scanner *Scanner
	// patience is how many more lines may pass without a line of a private key
	// before the key counts as over. It is 0 outside one.
	patience int
	last     layout // of the key's last full line
}

// layout counts the words on either side of a key's line. A logger's prefix
// changes from line to line, but not in this.
type layout struct {
	known         bool
	before, after int
}

// keyPatience allows for armor headers, and for other writers to the same log.
const keyPatience = 10

var keyHeaderStart = lazyRegexp(`^` + keyHeader)

// NewStream starts a Stream.
func (s *Scanner) NewStream() *Stream { return &Stream{scanner: s} }

// Find is Scanner.Find for the next line, without its ending. It also finds the
// lines of a private key that began earlier, and of a given value with several.
func (t *Stream) Find(ctx context.Context, line []byte) ([]Match, error) {
	c := t.scanner.catalog()
	key := t.followKey(c, line) // first, to keep its place even if ctx has ended
	found, err := t.scanner.Find(ctx, line)
	if err != nil {
		return nil, err
	}
	values, err := c.valueLines.find(ctx, line)
	if err != nil {
		return nil, err
	}
	if len(key)+len(values) == 0 {
		return found, nil
	}
	return c.settle(ctx, line, slices.Concat(key, found, values))
}

// followKey returns the parts of line that continue a key, and notes whether
// one is open after it.
func (t *Stream) followKey(c *catalog, line []byte) (found []Match) {
	if t.patience > 0 {
		t.patience--
		found = t.keyParts(line[:min(len(line), maxKey)])
	}
	if !bytes.Contains(line, []byte(dashes)) {
		return found
	}
	begin, end := bytes.LastIndex(line, []byte(dashes+"BEGIN")), bytes.LastIndex(line, []byte(dashes+"END"))
	if end > begin {
		t.patience = 0
	} else if begin >= 0 && keyHeaderStart().Match(line[begin:]) && slices.ContainsFunc(c.rules, func(r *rule) bool { return r.id == privateKeyID }) {
		t.patience, t.last = keyPatience, layout{}
	}
	return found
}

func (t *Stream) keyParts(line []byte) (found []Match) {
	line, _, isLast := bytes.Cut(line, []byte(dashes+"END"))
	runs := slices.Collect(base64Runs(line))
	for i, run := range runs {
		if isBodyLine(run.in(line)) {
			found = append(found, Match{run.start, run.end, privateKeyID})
			t.patience, t.last = keyPatience, layout{true, i, len(runs) - i - 1}
		}
	}
	if found != nil || !t.last.known {
		return found
	}
	if around := t.last.before + t.last.after; len(runs) == around+1 || isLast && len(runs) == t.last.before+1 {
		short := runs[t.last.before]
		t.last = layout{} // only the last line is short
		return []Match{{short.start, short.end, privateKeyID}}
	}
	return nil
}
