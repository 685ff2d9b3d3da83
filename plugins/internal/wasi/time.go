package wasi

import (
	"context"
	"encoding/binary"
	"math"
	"slices"
	"time"

	"github.com/mcphost/mcphost/plugins/internal/sandbox"
)

const (
	subscriptionSize = 48
	eventSize        = 32
)

// now reads a clock, in nanoseconds. The two CPU clocks run with the monotonic one.
func (s *system) now(clock uint32) (_ uint64, ok bool) {
	const realTime, threadTime = 0, 3
	if clock == realTime {
		return uint64(time.Now().UnixNano()), true
	}
	// Go's runtime takes a monotonic time of zero for a broken clock.
	return uint64(time.Since(s.started)) + 1, clock <= threadTime
}

func (s *system) clockTime(_ context.Context, memory sandbox.Memory, args []uint64) (uint32, error) {
	now, ok := s.now(uint32(args[0]))
	if !ok {
		return invalid, nil
	}
	return put64(memory, args[2], now), nil
}

func (s *system) clockResolution(_ context.Context, memory sandbox.Memory, args []uint64) (uint32, error) {
	if _, ok := s.now(uint32(args[0])); !ok {
		return invalid, nil
	}
	return put64(memory, args[1], uint64(time.Microsecond)), nil
}

// A subscription is an event, and the time until it happens.
type subscription struct {
	event [eventSize]byte
	wait  time.Duration
}

func (s *system) subscribe(encoded []byte) subscription {
	const clockEvent, writeEvent, absolute = 0, 2, 1
	var sub subscription
	kind, clockOrFile := encoded[8], binary.LittleEndian.Uint32(encoded[16:])
	copy(sub.event[:], encoded[:8]) // the guest's own tag
	sub.event[10] = kind
	errno := &sub.event[8]

	now, isClock := s.now(clockOrFile)
	switch {
	case kind > writeEvent, kind == clockEvent && !isClock:
		*errno = invalid
	case kind == clockEvent:
		wait := binary.LittleEndian.Uint64(encoded[24:])
		if encoded[40]&absolute != 0 {
			wait -= min(wait, now)
		}
		sub.wait = time.Duration(min(wait, math.MaxInt64))
	case clockOrFile > stderr: // the streams are always ready
		*errno = badFile
	}
	return sub
}

func (s *system) poll(ctx context.Context, memory sandbox.Memory, args []uint64) (uint32, error) {
	count := uint64(uint32(args[2]))
	if count == 0 || count > maxItems {
		return invalid, nil
	}
	in, inFits := memory.Slice(uint32(args[0]), count*subscriptionSize)
	out, outFits := memory.Slice(uint32(args[1]), count*eventSize)
	if !inFits || !outFits {
		return badAddress, nil
	}
	subscriptions := make([]subscription, 0, count)
	soonest := time.Duration(math.MaxInt64)
	for encoded := range slices.Chunk(in, subscriptionSize) {
		sub := s.subscribe(encoded)
		subscriptions, soonest = append(subscriptions, sub), min(soonest, sub.wait)
	}
	if soonest > 0 {
		select {
		case <-time.After(soonest):
		case <-ctx.Done():
			return 0, ctx.Err()
		}
	}
	var events uint32
	for _, sub := range subscriptions {
		if sub.wait == soonest {
			copy(out[events*eventSize:], sub.event[:])
			events++
		}
	}
	return put32(memory, args[3], events), nil
}
