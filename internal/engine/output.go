package engine

import (
	"errors"
	"log/slog"
	"os"
	"slices"
	"sync/atomic"
	"time"
)

// stallTime is how long a client that has closed its input may leave its output unread.
const stallTime = 10 * time.Second

var errStalled = errors.New("the client has closed its input, and has read nothing for " + stallTime.String())

// An output is the file that a client reads. A write to it fails once the client seems to have
// left without closing it. A stream goes around Write for what it can send without waiting.
type output struct {
	*os.File
	hungUp func() bool
	log    *slog.Logger
}

func (o output) Write(text []byte) (int, error) {
	var written atomic.Int64
	done := make(chan error, 1)
	go func() { // a write to a blocking file cannot be interrupted
		for piece := range slices.Chunk(text, 64<<10) {
			n, err := o.File.Write(piece)
			written.Add(int64(n))
			if err != nil {
				done <- err
				return
			}
		}
		done <- nil
	}()
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for seen, since := int64(0), time.Now(); time.Since(since) < stallTime; {
		select {
		case err := <-done:
			return int(written.Load()), err
		case <-ticker.C:
		}
		if now := written.Load(); now != seen || !o.hungUp() {
			seen, since = now, time.Now()
		}
	}
	o.log.Warn(errStalled.Error() + "; dropping the rest of its answers")
	return int(written.Load()), errStalled
}
