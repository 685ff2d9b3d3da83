package serve

import (
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/mcphost/mcphost/internal/config/dialect"
	"github.com/mcphost/mcphost/internal/wire"
)

var errUnknownKey = errors.New("it is not a key of this endpoint")

// A keyring holds the keys that are accepted, and follows their file.
type keyring struct {
	path    string
	own     map[digest]Key // the generated key, if there is one
	current atomic.Pointer[map[digest]*identity]
	holders atomic.Pointer[map[owner]bool] // the callers who have one of those

	mu     sync.Mutex // held while loading
	watch  watch
	loaded map[digest]Key // those of the file that are in force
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
	before, next, holders := *k.current.Load(), map[digest]*identity{}, map[owner]bool{}
	for _, set := range []map[digest]Key{k.own, keys} {
		for sum, key := range set {
			caller := wire.Caller{Subject: key.ID, Method: byKey, Groups: key.Groups, Scopes: key.Scopes}
			next[sum] = before[sum]
			if next[sum] == nil || !reflect.DeepEqual(next[sum].caller, caller) {
				_, generated := k.own[sum]
				next[sum] = &identity{caller: caller, revoked: make(chan struct{}), operator: generated}
			}
			holders[next[sum].owner()] = true
		}
	}
	k.loaded = keys
	k.holders.Store(&holders) // first, or a new caller's session could be ended
	k.current.Store(&next)
	for sum, who := range before {
		if next[sum] != who {
			close(who.revoked)
		}
	}
}

// shutOut reports whether a caller came by a key, and has none any more.
func (k *keyring) shutOut(o owner) bool { return o.issuer == "" && !(*k.holders.Load())[o] }

func (k *keyring) poll(log *slog.Logger) {
	k.mu.Lock()
	defer k.mu.Unlock()
	switch err := k.watch.reload(k.load); {
	case errors.Is(err, fs.ErrNotExist):
		k.replace(nil)
		log.Warn("the keys file " + k.path + " is gone, so its keys are no longer accepted")
	case err != nil:
		k.dropRemoved()
		log.Warn("no key is added or changed until the file is mended; those whose digest is still in it stay in force", "error", err)
	}
}

// dropRemoved revokes the keys that a file with a mistake no longer mentions. The caller holds k.mu.
func (k *keyring) dropRemoved() {
	content, _ := dialect.ReadFile(k.path) // a file that cannot be read vouches for no key
	text, kept := strings.ToLower(dialect.Decode(content)), map[digest]Key{}
	for sum, key := range k.loaded {
		if strings.Contains(text, hex.EncodeToString(sum[:])) {
			kept[sum] = key
		}
	}
	k.replace(kept)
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
