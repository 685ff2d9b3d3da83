package wasi

import (
	"context"
	"encoding/binary"
	"math"
	"slices"

	"github.com/mcphost/mcphost/plugins/internal/sandbox"
)

// The only descriptors.
const (
	stdin = iota
	stdout
	stderr
)

// onStreams answers errno for the three streams; no other descriptor exists.
func onStreams(errno uint32) call {
	return func(_ context.Context, _ sandbox.Memory, args []uint64) (uint32, error) {
		if uint32(args[0]) > stderr {
			return badFile, nil
		}
		return errno, nil
	}
}

func read(_ context.Context, memory sandbox.Memory, args []uint64) (uint32, error) {
	if uint32(args[0]) != stdin {
		return badFile, nil
	}
	return put32(memory, args[3], 0), nil
}

func (s *system) write(ctx context.Context, memory sandbox.Memory, args []uint64) (uint32, error) {
	const vectorSize = 8
	stream := s.stdout
	if fd := uint32(args[0]); fd == stderr {
		stream = s.stderr
	} else if fd != stdout {
		return badFile, nil
	}
	// A write may be short, so the excess is left for the guest's next call.
	vectors, ok := memory.Slice(uint32(args[1]), uint64(min(uint32(args[2]), maxItems))*vectorSize)
	if !ok {
		return badAddress, nil
	}
	var written uint32
	for vector := range slices.Chunk(vectors, vectorSize) {
		size := min(binary.LittleEndian.Uint32(vector[4:]), math.MaxInt32-written)
		data, ok := memory.Slice(binary.LittleEndian.Uint32(vector), uint64(size))
		if !ok {
			return badAddress, nil
		}
		if err := sandbox.InChunks(ctx, data, func(chunk []byte) { _, _ = stream.Write(chunk) }); err != nil {
			return 0, err
		}
		written += size
	}
	return put32(memory, args[3], written), nil
}

// characterDevice makes C's stdio take the streams for a terminal, and so
// flush at each line: a plugin never exits, which would flush the rest.
const characterDevice = 2

func descriptorStatus(_ context.Context, memory sandbox.Memory, args []uint64) (uint32, error) {
	const mayRead, mayWrite = 1 << 1, 1 << 6
	status := [24]byte{0: characterDevice, 8: mayWrite}
	if fd := uint32(args[0]); fd == stdin {
		status[8] = mayRead
	} else if fd > stderr {
		return badFile, nil
	}
	return put(memory, args[1], status[:]), nil
}

func fileStatus(_ context.Context, memory sandbox.Memory, args []uint64) (uint32, error) {
	if uint32(args[0]) > stderr {
		return badFile, nil
	}
	status := [64]byte{16: characterDevice}
	return put(memory, args[1], status[:]), nil
}
