package engine

import (
	"runtime"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mcphost/mcphost/internal/wire"
)

const (
	// largeMessage is the size from which a message's memory is worth giving back.
	largeMessage = 256 << 10
	// hugeMessage is the size from which a collection is cheap beside the message.
	hugeMessage = 4 << 20
	// reclaimAfter is how long another large message is waited for.
	reclaimAfter = time.Second
	// smallMessages is how many of those leave about half a megabyte behind.
	smallMessages = 64
)

// A reclaimer frees what messages leave behind. On its own, Go would let the
// heap grow to twice what one needs, and an idle process would keep that for minutes.
type reclaimer struct {
	collects bool         // see Options.OwnsProcess
	largest  atomic.Int64 // message read since memory was last given back
	small    atomic.Int64 // messages so far

	mu    sync.Mutex
	timer *time.Timer
}

// Read is told the size of each message that arrives.
func (r *reclaimer) Read(size int) {
	if size < largeMessage {
		if r.collects && r.small.Add(1)%smallMessages == 1 { // the first comes after all that the start has left
			r.giveBackLater()
		}
		return
	}
	// The spare buffer was too small for it, so its pieces are garbage of its own size.
	if size >= hugeMessage && int64(size) > r.largest.Load() {
		r.giveBack()
		r.largest.Store(int64(size))
	}
	r.giveBackLater()
}

// Examined is told that size again after the guard, which may have outlasted the
// wait that Read began, and may leave nothing large to write.
func (r *reclaimer) Examined(size int) {
	if size >= largeMessage {
		r.giveBackLater()
	}
}

// Wrote is told the size of a message that has left, and that nothing refers to.
func (r *reclaimer) Wrote(size int) {
	if size < largeMessage {
		return
	}
	if r.collects && size >= hugeMessage {
		runtime.GC()
	}
	r.giveBackLater()
}

func (r *reclaimer) giveBackLater() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.timer == nil {
		r.timer = time.AfterFunc(reclaimAfter, r.giveBackAll)
	}
	r.timer.Reset(reclaimAfter)
}

// giveBackAll collects twice, since what a sync.Pool holds survives once. OPA's pools
// refer to the last input.
func (r *reclaimer) giveBackAll() {
	if r.collects {
		runtime.GC()
	}
	r.giveBack()
}

func (r *reclaimer) giveBack() {
	r.largest.Store(0)
	wire.DropSpare()
	if r.collects {
		debug.FreeOSMemory()
	}
}

func (r *reclaimer) close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.timer == nil {
		return
	}
	if pending := r.timer.Stop(); pending {
		wire.DropSpare()
	}
}
