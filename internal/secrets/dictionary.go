package secrets

import (
	"context"
	"encoding/binary"
)

// dictionary finds exact values with an Aho-Corasick automaton. Between
// matches it strides over the text, looking only at samples. The nil dictionary
// finds nothing.
type dictionary struct {
	nodes []node // the root is first
	words []word // the first is unused
	// head is how many leading bytes of each value were sampled into grams.
	head  int
	grams [1 << gramBits / 64]uint64
}

type node struct {
	child, sibling int32
	fallback       int32 // the longest proper suffix that is also a node
	word           int32 // the longest value that ends here
	label          byte
}

type word struct {
	length int
	rule   string
}

const (
	gramSize = 4
	gramBits = 15
	maxHead  = 32
)

func newDictionary(ruleByValue map[string]string) *dictionary {
	d := &dictionary{nodes: make([]node, 1), words: make([]word, 1), head: maxHead}
	for value, rule := range ruleByValue {
		if value != "" {
			d.insert(value, rule)
			d.head = min(d.head, len(value))
		}
	}
	if len(d.words) == 1 {
		return nil
	}
	for value := range ruleByValue {
		for at := 0; at+gramSize <= min(d.head, len(value)); at++ {
			slot, bit := gram([]byte(value[at : at+gramSize]))
			d.grams[slot] |= bit
		}
	}
	d.link()
	return d
}

func gram(text []byte) (slot uint32, bit uint64) {
	hash := binary.LittleEndian.Uint32(text) * 0x9e3779b1 >> (32 - gramBits)
	return hash / 64, 1 << (hash % 64)
}

func (d *dictionary) insert(value, rule string) {
	var at int32
	for _, label := range []byte(value) {
		next := d.child(at, label)
		if next == 0 {
			next = int32(len(d.nodes))
			d.nodes = append(d.nodes, node{sibling: d.nodes[at].child, label: label})
			d.nodes[at].child = next
		}
		at = next
	}
	d.nodes[at].word = int32(len(d.words))
	d.words = append(d.words, word{len(value), rule})
}

// link sets the fallbacks, level by level.
func (d *dictionary) link() {
	for queue := make([]int32, 1, len(d.nodes)); len(queue) > 0; queue = queue[1:] {
		parent := queue[0]
		for at := d.nodes[parent].child; at != 0; at = d.nodes[at].sibling {
			n := &d.nodes[at]
			if parent != 0 {
				n.fallback = d.step(d.nodes[parent].fallback, n.label)
			}
			if n.word == 0 {
				n.word = d.nodes[n.fallback].word
			}
			queue = append(queue, at)
		}
	}
}

func (d *dictionary) child(parent int32, label byte) int32 {
	at := d.nodes[parent].child
	for at != 0 && d.nodes[at].label != label {
		at = d.nodes[at].sibling
	}
	return at
}

func (d *dictionary) step(at int32, label byte) int32 {
	for {
		if next := d.child(at, label); next != 0 || at == 0 {
			return next
		}
		at = d.nodes[at].fallback
	}
}

func (d *dictionary) find(ctx context.Context, text []byte) (found []Match, err error) {
	if d == nil {
		return nil, nil
	}
	var state int32
	for at, checkAt := 0, chunkSize; at < len(text); {
		if at >= checkAt {
			if err := ctx.Err(); err != nil {
				return nil, err
			}
			checkAt = at + chunkSize
		}
		if state == 0 {
			if at = d.stride(text, at, checkAt); at+d.head > len(text) {
				break
			}
		}
		state = d.step(state, text[at])
		at++
		if i := d.nodes[state].word; i != 0 {
			m := Match{at - d.words[i].length, at, d.words[i].rule}
			if n := len(found); n > 0 && found[n-1].Start < m.Start && m.Start < found[n-1].End {
				found[n-1].End = at
			} else {
				found = append(found, m)
			}
		}
	}
	return found, nil
}

// stride skips offsets at which no value starts: one that started within a
// stride would have the sampled gram in its head.
func (d *dictionary) stride(text []byte, at, limit int) int {
	if d.head < gramSize {
		return at
	}
	for at < limit && at+d.head <= len(text) {
		if slot, bit := gram(text[at+d.head-gramSize:]); d.grams[slot]&bit != 0 {
			break
		}
		at += d.head - gramSize + 1
	}
	return at
}
