package local

import (
	"bytes"
	"encoding/json"
	"log/slog"
	"maps"
	"path/filepath"
	"sync"
	"time"

	"github.com/mcphost/mcphost/internal/oplog"
	"github.com/mcphost/mcphost/internal/state"
)

const (
	maxRemembered      = 256
	maxRememberedBytes = 32 << 20
	// saveDelay gathers the answers of a start. Waiting for the end would lose them
	// whenever a client kills mcphost.
	saveDelay = 300 * time.Millisecond
)

// A Library holds the answers of lazy servers once, for all sessions. Its zero value is
// ready, and it is safe for concurrent use.
type Library struct {
	mu      sync.Mutex
	shelves map[string]*shelf
}

// A shelf holds the answers under one id.
type shelf struct {
	id    string
	file  state.File[answers] // without a path if there is no cache folder
	log   *slog.Logger
	users int // guarded by the library's lock

	storing sync.Mutex // held while the file is written, and taken before mu

	mu      sync.Mutex
	answers answers
	fetches map[string]*fetch // by what the clients offer
	saving  *time.Timer       // set while there are changes to store
}

type answers struct {
	Responses map[string]json.RawMessage `json:"responses"`
}

// A fetch is one session's start of the server, for answers that others wait for too.
type fetch struct {
	shelf    *shelf
	offered  string
	done     chan struct{}
	answered bool // so what is still missing cannot be remembered
}

// Open returns one session's memory of the answers under an id, which it must close. An
// answer that mask would change holds a secret, and is never kept.
func (b *Library) Open(id string, mask func(string) string, log *slog.Logger) *Memory {
	return &Memory{library: b, shelf: b.take(id, log), mask: mask, given: map[string]Given{}}
}

func (b *Library) take(id string, log *slog.Logger) *shelf {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.shelves == nil {
		b.shelves = map[string]*shelf{}
	}
	s := b.shelves[id]
	if s == nil {
		s = readShelf(id, log)
		b.shelves[id] = s
	}
	s.users++
	return s
}

func (b *Library) release(s *shelf) {
	s.save()
	b.mu.Lock()
	defer b.mu.Unlock()
	s.users--
	if s.users == 0 {
		delete(b.shelves, s.id)
	}
}

func readShelf(id string, log *slog.Logger) *shelf {
	s := &shelf{id: id, log: oplog.WarnOnce(log), answers: answers{Responses: map[string]json.RawMessage{}}, fetches: map[string]*fetch{}}
	folder, err := state.CacheFolder()
	if err != nil {
		return s
	}
	s.file = state.File[answers]{Path: filepath.Join(folder, "answers", id+".json"), Version: 1, Log: log}
	if stored, err := s.file.Read(); err == nil { // without it, the server is simply started
		maps.Copy(s.answers.Responses, stored.Responses)
	}
	return s
}

// get returns an answer, which must not be changed, or nil.
func (s *shelf) get(key string) []byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.answers.Responses[key]
}

// put sets an answer, or removes it if text is nil, and has a change stored soon.
func (s *shelf) put(key string, text []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	responses := s.answers.Responses
	if bytes.Equal(responses[key], text) {
		return
	}
	delete(responses, key)
	size := len(text)
	for _, other := range responses {
		size += len(other)
	}
	if len(responses) >= maxRemembered || size > maxRememberedBytes {
		clear(responses)
	}
	if text != nil {
		responses[key] = text
	}
	if s.saving == nil && s.file.Path != "" {
		s.saving = time.AfterFunc(saveDelay, s.save)
	}
}

// save stores the answers for the next run, if they have changed.
func (s *shelf) save() {
	s.storing.Lock()
	defer s.storing.Unlock()
	responses := s.takeChanges()
	if responses == nil {
		return
	}
	err := s.file.Update(func(stored *answers) bool {
		stored.Responses = responses
		return true
	})
	if err != nil {
		s.log.Warn("it will be started at once next time, since its lists cannot be stored", "error", err)
	}
}

// takeChanges returns all the answers, or nil if none has changed since the last call.
func (s *shelf) takeChanges() map[string]json.RawMessage {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.saving == nil {
		return nil
	}
	s.saving.Stop()
	s.saving = nil
	return maps.Clone(s.answers.Responses)
}

// join returns the fetch for clients with this offer, and whether it has only now begun.
func (s *shelf) join(offered string) (_ *fetch, begun bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if f := s.fetches[offered]; f != nil {
		return f, false
	}
	s.fetches[offered] = &fetch{shelf: s, offered: offered, done: make(chan struct{})}
	return s.fetches[offered], true
}

func (f *fetch) end(answered bool) {
	s := f.shelf
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.fetches, f.offered)
	f.answered = answered
	close(f.done)
}
