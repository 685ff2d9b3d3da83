package secrets

import (
	"encoding/binary"
	"math/bits"
)

// sieve finds the places where any of some hundred shapes may begin, in a few
// instructions a byte. It is a shift-or over pairs of bytes: the shapes are
// dealt into 8 buckets, and byte i of a pair's entry has a bucket's bit set if
// none of its shapes has that pair at position i.
type sieve [pairMask + 1]uint64

const (
	// pairMask drops case, and enough else to keep the sieve in the cache.
	pairMask   = 0x1f5f
	sievePairs = 5 // leaves room in a word for the verdicts on 4 offsets
	buckets    = 8
	noVerdicts = 1<<32 - 1
)

func newSieve() *sieve {
	s := new(sieve)
	for i := range s {
		s[i] = 1<<(8*sievePairs) - 1
	}
	return s
}

// add returns the shape's bucket. Shapes share one with others that are as
// sharp, because a wide position blunts its whole bucket.
func (s *sieve) add(sh shape) (bucket int) {
	if sharpness := sh.sharpness(); sharpness <= sievePairs {
		bucket = sharpness - minSharpness
	} else {
		for c := range sh[0].all {
			bucket = buckets/2 + int(c)%(buckets/2)
		}
	}
	for i := range sievePairs {
		firsts, seconds := sh.masked(i, pairMask&0xff), sh.masked(i+1, pairMask>>8)
		for second := range seconds.all {
			for first := range firsts.all {
				s[int(second)<<8|int(first)] &^= 1 << (8*i + bucket)
			}
		}
	}
	return bucket
}

// masked is a position as the sieve sees it. Anything may follow a shape.
func (s shape) masked(i int, mask byte) (masked asciiSet) {
	set := allASCII
	if i < len(s) {
		set = s[i]
	}
	for c := range set.all {
		masked.add(c & mask)
	}
	return masked
}

// sift reports, in order, each offset at which a shape of some bucket may begin.
func (s *sieve) sift(text []byte, report func(at, bucket int)) {
	state := ^uint64(0)
	// Verdicts lag behind the bytes, so the text's end is padded to flush them.
	var tail [24]byte
	for base, rest, padded := 0, text, false; ; {
		var n int
		n, state = s.run(rest, state)
		base, rest = base+n, rest[n:]
		if n > 0 {
			for verdicts := ^uint32(state >> 32); verdicts != 0; {
				bit := bits.Len32(verdicts) - 1
				verdicts &^= 1 << bit
				if at := base - sievePairs - bit/8; at >= 0 && at < len(text) {
					report(at, bit%8)
				}
			}
			continue
		}
		if padded {
			return
		}
		rest, padded = tail[:copy(tail[:], rest)+11], true
	}
}

// run consumes text, 4 bytes at a time, until the state holds a verdict.
func (s *sieve) run(text []byte, state uint64) (int, uint64) {
	const pairMasks = pairMask<<16 | pairMask
	_ = s[0]
	at := 0
	for at <= len(text)-8 {
		word := binary.LittleEndian.Uint64(text[at : at+8 : at+8])
		even, odd := uint32(word)&pairMasks, uint32(word>>8)&pairMasks
		state = state<<32 | (s[even&pairMask]<<24 | s[odd&pairMask]<<16 | (s[even>>16&pairMask]<<8 | s[odd>>16&pairMask]))
		at += 4
		if state>>32 != noVerdicts {
			break
		}
	}
	return at, state
}
