package history

import (
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mcphost/mcphost/internal/state"
	"github.com/mcphost/mcphost/internal/state/postgres"
)

// BenchmarkCountedCall reads a history and commits one call to it, as under a quota. It uses
// files, or the database at BENCH_STORE. Writers of one caller stand for replicas.
func BenchmarkCountedCall(b *testing.B) {
	b.Setenv("MCPHOST_HOME", b.TempDir())
	keeping := Keeping{Memory: 24 * time.Hour, Wanted: func() View { return View{Calls: true} }}
	if url := os.Getenv("BENCH_STORE"); url != "" {
		store, err := postgres.Open(b.Context(), url, slog.Default())
		if err != nil {
			b.Fatal(err)
		}
		defer store.Close()
		keeping.Store = store
	}
	for _, shape := range []struct{ callers, writers int }{{1, 1}, {1, 3}, {16, 16}} {
		b.Run(fmt.Sprintf("callers=%d/writers=%d", shape.callers, shape.writers), func(b *testing.B) {
			var calls atomic.Int64
			var writers sync.WaitGroup
			run := rand.Text()
			for i := range shape.writers {
				h := keeping.Open(fmt.Sprintf("%02d%s", i%shape.callers, run))
				writers.Go(func() {
					defer h.Close()
					for calls.Add(1) <= int64(b.N) {
						if err := countCall(h); err != nil {
							b.Error(err)
							return
						}
					}
				})
			}
			writers.Wait()
		})
	}
}

func countCall(h *History) error {
	h.Lock()
	defer h.Unlock()
	for {
		if err := h.Take(true); err != nil {
			return err
		}
		h.Input(View{Calls: true})
		if err := h.Commit(nil, &Call{Server: "s", Tool: "t"}, nil); !errors.Is(err, state.ErrConflict) {
			return err
		}
	}
}
