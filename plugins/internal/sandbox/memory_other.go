//go:build !unix

package sandbox

import "context"

// withReservedMemory leaves the memory on Go's heap, where growing copies it.
func withReservedMemory(ctx context.Context, _, _ int64) (_ context.Context, release func()) {
	return ctx, func() {}
}
