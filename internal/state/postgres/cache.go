package postgres

import (
	"context"
	"errors"
	"io/fs"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/mcphost/mcphost/internal/state"
)

const (
	// channel carries the name of each document that has changed, except by Swap.
	channel = "mcphost"
	// maxAge is how soon a change is seen if its notification is lost, as behind a pooler.
	maxAge = time.Second
)

// A cache holds the documents that Cached was asked for, which are few.
type cache struct {
	mu      sync.Mutex
	entries map[string]*entry
}

type entry struct {
	state.Document // zero if there is none

	read    time.Time // zero if it is out of date
	changes int       // that were announced
}

// outdate has the next Cached read the document again.
func (c *cache) outdate(name string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if e := c.entries[name]; e != nil {
		e.read, e.changes = time.Time{}, e.changes+1
	}
}

func (c *cache) get(name string) entry {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.entries == nil {
		c.entries = map[string]*entry{}
	}
	if c.entries[name] == nil {
		c.entries[name] = new(entry)
	}
	return *c.entries[name]
}

// put stores an entry, unless a change was announced while it was read.
func (c *cache) put(name string, e entry) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.entries[name].changes == e.changes {
		c.entries[name] = &e
	}
}

// Cached implements [state.Store].
func (s *Store) Cached(name string) (state.Document, error) {
	e := s.cache.get(name)
	if time.Since(e.read) > maxAge {
		e.read = time.Now()
		d, err := s.Get(name, e.Revision)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return state.Document{}, err
		}
		if d.Revision != e.Revision {
			e.Document = d
		}
		s.cache.put(name, e)
	}
	if e.Revision == 0 {
		return state.Document{}, fs.ErrNotExist
	}
	return e.Document, nil
}

// listen applies notifications to the cache until ctx ends.
func (s *Store) listen(ctx context.Context) {
	for {
		_ = s.listenOnce(ctx) // maxAge holds meanwhile, and the operations report an outage
		select {
		case <-ctx.Done():
			return
		case <-time.After(maxAge):
		}
	}
}

func (s *Store) listenOnce(ctx context.Context) error {
	conn, err := pgx.ConnectConfig(ctx, s.pool.Config().ConnConfig)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	if _, err := conn.Exec(ctx, "LISTEN "+channel); err != nil {
		return err
	}
	for {
		notification, err := conn.WaitForNotification(ctx)
		if err != nil {
			return err
		}
		s.cache.outdate(notification.Payload)
	}
}
