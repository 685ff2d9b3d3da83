package lazyregexp

import (
	"strings"
	"sync"
)

const (
	maxName  = 256
	maxNames = 256
)

// Names is a pattern for short texts that come again with every call, such as the names and
// descriptions of a tool's arguments. It remembers its verdicts.
type Names struct {
	pattern *Regexp

	mu       sync.Mutex
	verdicts map[string]bool
}

// ForNames is New for such a pattern.
func ForNames(pattern string) *Names { return &Names{pattern: New(pattern)} }

// MatchString is [regexp.Regexp.MatchString].
func (n *Names) MatchString(name string) bool {
	if len(name) > maxName {
		return n.pattern.MatchString(name)
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	matches, known := n.verdicts[name]
	if !known {
		if n.verdicts == nil || len(n.verdicts) == maxNames {
			n.verdicts = map[string]bool{}
		}
		matches = n.pattern.MatchString(name)
		n.verdicts[strings.Clone(name)] = matches // the name may be a piece of a long text
	}
	return matches
}
