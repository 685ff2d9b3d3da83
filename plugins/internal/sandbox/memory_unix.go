//go:build unix

package sandbox

import (
	"context"
	"math"

	"github.com/tetratelabs/wazero/experimental"
	"golang.org/x/sys/unix"
)

// A reservation is address space in which a memory grows without moving. On
// Go's heap each growth is a copy, and the peak several times the limit.
type reservation struct {
	space  []byte
	usable uint64
}

// withReservedMemory falls back to Go's heap where address space is short.
func withReservedMemory(ctx context.Context, initial, most int64) (_ context.Context, release func()) {
	if most > math.MaxInt {
		return ctx, func() {}
	}
	space, err := unix.Mmap(-1, 0, int(most), unix.PROT_NONE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		return ctx, func() {}
	}
	r := &reservation{space: space}
	if r.Reallocate(uint64(initial)) == nil {
		r.Free()
		return ctx, func() {}
	}
	allocate := func(_, _ uint64) experimental.LinearMemory { return r }
	return experimental.WithMemoryAllocator(ctx, experimental.MemoryAllocatorFunc(allocate)), r.Free
}

func (r *reservation) Reallocate(size uint64) []byte {
	if size > uint64(len(r.space)) {
		return nil
	}
	if size > r.usable {
		if unix.Mprotect(r.space[r.usable:size], unix.PROT_READ|unix.PROT_WRITE) != nil {
			return nil
		}
		r.usable = size
	}
	return r.space[:size:size]
}

// Free may be called twice, since the engine omits it when instantiation fails.
func (r *reservation) Free() {
	if r.space != nil {
		_ = unix.Munmap(r.space) // cannot fail for a whole mapping
		r.space = nil
	}
}
