package serve

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"reflect"
	"sync"
	"sync/atomic"

	"github.com/mcphost/mcphost/internal/wire"
)

var errUnknownKey = errors.New("it is not a key of this endpoint")

// A keyring holds the keys that are accepted, and follows their file.
type keyring struct {
	path    string
	own     map[digest]Key // the generated key, if there is one
	current atomic.Pointer[map[digest]*identity]

	mu    sync.Mutex // held while loading
	watch watch
}

func (s *Server) loadKeys(log *slog.Logger) error {
	path, err := keysPath(s.config)
	if err != nil || path == "" || s.config.NoAuth {
		return err
	}
	k := &keyring{path: path, watch: watch{paths: []string{path}}}
	if s.config.Keys == "" {
		if s.ownKey, err = loadOwnKey(log); err != nil {
			return err
		}
		k.own = map[digest]Key{digestOf(s.ownKey): {ID: ownKeyID}}
	}
	k.current.Store(new(map[digest]*identity))
	k.replace(nil)
	k.watch.changed()
	s.keys = k
	switch err := k.load(); {
	case !errors.Is(err, fs.ErrNotExist):
		return err
	case k.own == nil:
		return fmt.Errorf("%w; make it with: mcphost serve --new-key NAME", err)
	}
	return nil
}

func (k *keyring) load() error {
	keys, _, err := readKeys(k.path)
	if err == nil {
		k.replace(keys)
	}
	return err
}

// replace puts keys in force, and revokes those that are gone or have changed.
func (k *keyring) replace(keys map[digest]Key) {
	before, next := *k.current.Load(), map[digest]*identity{}
	for _, set := range []map[digest]Key{k.own, keys} {
		for sum, key := range set {
			caller := wire.Caller{Subject: key.ID, Method: byKey, Groups: key.Groups, Scopes: key.Scopes}
			next[sum] = before[sum]
			if next[sum] == nil || !reflect.DeepEqual(next[sum].caller, caller) {
				_, generated := k.own[sum]
				next[sum] = &identity{caller: caller, revoked: make(chan struct{}), operator: generated}
			}
		}
	}
	k.current.Store(&next)
	for sum, who := range before {
		if next[sum] != who {
			close(who.revoked)
		}
	}
}

func (k *keyring) poll(log *slog.Logger) {
	k.mu.Lock()
	defer k.mu.Unlock()
	switch err := k.watch.reload(k.load); {
	case errors.Is(err, fs.ErrNotExist):
		k.replace(nil)
		log.Warn("the keys file " + k.path + " is gone, so its keys are no longer accepted")
	case err != nil:
		log.Warn("the keys that were last loaded stay in force, also any that you meant to remove", "error", err)
	}
}

func (k *keyring) verify(token string) (*identity, error) {
	sum := digestOf(token)
	who := (*k.current.Load())[sum]
	if who == nil {
		k.lookForNew()
		who = (*k.current.Load())[sum]
	}
	if who == nil {
		return nil, errUnknownKey
	}
	return who, nil
}

// lookForNew lets a key work as soon as it has been made.
func (k *keyring) lookForNew() {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.watch.changed() {
		k.watch.failed = k.load() != nil
	}
}
