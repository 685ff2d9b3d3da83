package audit

import (
	"cmp"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"runtime/debug"
	"sync"
	"time"

	"github.com/mcphost/mcphost/internal/state"
	"github.com/mcphost/mcphost/internal/wire"
)

// Options says where a Log goes and whom it is about.
type Options struct {
	// Path is a file that other processes may share. Without it, the Log has
	// files of its own in the state folder.
	Path string
	// Required has a failure to write be an error even without a Path.
	Required bool
	Server   state.Server
	Release  string        // mcphost's version; by default, as Go has recorded it
	Key      func() []byte // the user's key; called at most once, and only if needed
	Log      *slog.Logger
}

// A Log writes one run's records. It is safe for concurrent use. A nil Log does nothing.
type Log struct {
	options Options
	run     string
	key     func() []byte

	mu     sync.Mutex
	to     destination // nil once closed
	seq    int
	lost   int
	warned bool
	begun  [4096]int // the latest calls that have a record, each at its number's remainder

	repeats repeats
	window  *time.Timer // nil unless repeats are being counted
}

// A destination gives an entry its time and its place in a chain, and stores it.
type destination interface {
	append(*Entry) error
	close() error
}

// Open fails only if Path is set and cannot be used. Otherwise it does not touch the disk.
func Open(options Options) (*Log, error) {
	options.Release = cmp.Or(options.Release, builtVersion())
	var id [8]byte
	rand.Read(id[:])
	l := &Log{options: options, run: hex.EncodeToString(id[:]), key: sync.OnceValue(options.Key)}
	if options.Path == "" {
		l.to = &ownFiles{server: state.Digest(options.Server.ID)[:12], run: l.run, caps: defaultCaps, log: options.Log}
		return l, nil
	}
	file, err := openShared(options.Path)
	if err != nil {
		return nil, fmt.Errorf("cannot use the audit log: %w", err)
	}
	l.to = file
	return l, nil
}

// Write hands r to the system before it returns, so that it outlives the process.
// Only a Log that has a Path or is Required returns errors; any other reports the first and carries on.
func (l *Log) Write(r Record) error {
	if l == nil {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if r.isNotice() && l.to != nil && l.counted(r) {
		return nil
	}
	if r.Event == EventExit {
		l.endWindow()
	}
	return l.report(l.write(r))
}

// report keeps count of failed writes.
func (l *Log) report(err error) error {
	if err == nil {
		l.lost = 0
		return nil
	}
	l.lost++
	if l.options.Path != "" || l.options.Required {
		return fmt.Errorf("cannot write the audit log: %w", err)
	}
	if !l.warned && l.to != nil {
		l.warned = true
		l.options.Log.Warn("carrying on without the audit log until it can be written", "error", err)
	}
	return nil
}

func (l *Log) write(r Record) error {
	if l.to == nil {
		return os.ErrClosed
	}
	l.seq++
	e := Entry{Version: version, Run: l.run, Seq: l.seq, Server: Server(l.options.Server), Record: r, Link: Link{Lost: l.lost}}
	begun := &l.begun[uint(r.Call)%uint(len(l.begun))]
	if r.Event != EventResult {
		e.Origin = Origin{User: wire.Caller{}.ID(), Host: hostName(), Release: l.options.Release}
		e.Continues = r.Call != 0 && *begun == r.Call
	}
	if err := l.to.append(&e); err != nil {
		return err
	}
	*begun = max(*begun, r.Call)
	return nil
}

var builtVersion = sync.OnceValue(func() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		return info.Main.Version
	}
	return ""
})

var hostName = sync.OnceValue(func() string {
	name, _ := os.Hostname()
	return name
})

// Append writes records for a process that keeps no Log, such as an answer to an approval
// or an accepted pin. It returns any failure, and needs no Key.
func Append(options Options, records ...Record) error {
	l, err := Open(options)
	if err != nil {
		return err
	}
	for i := 0; i < len(records) && err == nil; i++ {
		err = l.write(records[i])
	}
	if err := errors.Join(err, l.Close()); err != nil {
		return fmt.Errorf("cannot write the audit log: %w", err)
	}
	return nil
}

// Digest stands for a call's arguments. It is keyed, so that whoever has only
// the log cannot test guesses against it.
func (l *Log) Digest(canonicalArguments []byte) string {
	if l == nil {
		return ""
	}
	mac := hmac.New(sha256.New, l.key())
	_, _ = io.WriteString(mac, "mcphost audit arguments\x00") // the key has other uses
	mac.Write(canonicalArguments)
	return hex.EncodeToString(mac.Sum(nil)[:16])
}

// Close ends the Log. It may be called more than once.
func (l *Log) Close() error {
	if l == nil {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.endWindow()
	to := l.to
	if l.to = nil; to == nil {
		return nil
	}
	return to.close()
}
