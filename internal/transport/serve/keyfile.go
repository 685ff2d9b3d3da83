package serve

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"unicode"

	"github.com/tailscale/hujson"

	"github.com/mcphost/mcphost/internal/config"
	"github.com/mcphost/mcphost/internal/config/dialect"
	"github.com/mcphost/mcphost/internal/state"
)

// This file reads and writes the keys file, which people also edit, and the generated key.

const (
	version   = 1 // of the keys file
	keyPrefix = "mcphost_"
	// ownKeyID names whoever has the generated key.
	ownKeyID = "owner"

	maxIDBytes = 256
)

// A Key is an entry of the keys file.
type Key struct {
	ID     string   `json:"id"`
	SHA256 string   `json:"sha256"`
	Groups []string `json:"groups,omitempty"`
	Scopes []string `json:"scopes,omitempty"`
}

type digest = [sha256.Size]byte

func digestOf(token string) digest { return sha256.Sum256([]byte(token)) }

func newSecret() string { return keyPrefix + rand.Text() }

// keysPath returns the file whose keys are accepted, or "" if none are.
func keysPath(c config.Serve) (string, error) {
	if c.Keys != "" || c.OIDC != nil {
		return c.Keys, nil
	}
	folder, err := state.Folder()
	return filepath.Join(folder, "serve", "keys.json"), err
}

func (k Key) check() error {
	if k.ID == "" || len(k.ID) > maxIDBytes || k.ID != strings.TrimSpace(k.ID) || strings.ContainsFunc(k.ID, func(r rune) bool { return !unicode.IsPrint(r) }) {
		return fmt.Errorf("a key's name must be up to %d printable characters, with no space at either end", maxIDBytes)
	}
	for _, scope := range k.Scopes {
		if err := config.CheckScope(scope); err != nil {
			return err
		}
	}
	return nil
}

// parseKeys reads JSON, with comments and trailing commas if need be.
func parseKeys(text string) (map[digest]Key, error) {
	plain, err := hujson.Standardize([]byte(text))
	if err != nil {
		return nil, fmt.Errorf("it is not JSON: %s", strings.TrimPrefix(err.Error(), "hujson: "))
	}
	var header struct{ Version int }
	_ = json.Unmarshal(plain, &header) // what is wrong shows below
	if header.Version > version {
		return nil, errors.New("it was written by a newer mcphost; upgrade this one")
	}
	var file struct {
		Version int
		Keys    []Key
	}
	decoder := json.NewDecoder(bytes.NewReader(plain))
	decoder.DisallowUnknownFields()
	const form = `write {"version": 1, "keys": [{"id": …, "sha256": …, "groups": […], "scopes": […]}]}`
	if err := decoder.Decode(&file); err != nil {
		return nil, fmt.Errorf("%s; %s", strings.TrimPrefix(err.Error(), "json: "), form)
	}
	if file.Version != version || file.Keys == nil {
		return nil, errors.New(`it lacks "version" or "keys"; ` + form)
	}
	keys := map[digest]Key{}
	for i, key := range file.Keys {
		if err := key.check(); err != nil {
			return nil, fmt.Errorf("key %d: %w", i+1, err)
		}
		sum, err := hex.DecodeString(key.SHA256)
		if err != nil || len(sum) != sha256.Size {
			return nil, fmt.Errorf(`the "sha256" of %q is not 64 hex digits; it is the key's digest, and not the key itself`, key.ID)
		}
		if other, taken := keys[digest(sum)]; taken {
			return nil, fmt.Errorf(`%q and %q have the same "sha256"; keep one`, other.ID, key.ID)
		}
		keys[digest(sum)] = key
	}
	return keys, nil
}

// readKeys also returns the file's text.
func readKeys(path string) (keys map[digest]Key, text string, err error) {
	content, err := dialect.ReadFile(path)
	if err == nil {
		text = dialect.Decode(content)
		keys, err = parseKeys(text)
	}
	if err != nil {
		return nil, "", fmt.Errorf("cannot use the keys file %s: %w", path, err)
	}
	return keys, text, nil
}

// AddKey makes a key with the id, groups and scopes of k, and adds its digest to the keys file.
// It tells log if that id already has a key.
func AddKey(c config.Serve, k Key, log *slog.Logger) (secret string, err error) {
	if err := k.check(); err != nil {
		return "", err
	}
	path, err := keysPath(c)
	if err != nil {
		return "", err
	}
	if path == "" {
		return "", errors.New(`with "oidc", keys are accepted only from a file that "keys" names; add "keys": "keys.json" to "serve"`)
	}
	unlock, err := state.Lock(path + ".lock")
	if err != nil {
		return "", err
	}
	defer unlock()
	keys, text, err := readKeys(path)
	if info, statErr := os.Stat(path); errors.Is(statErr, fs.ErrNotExist) || statErr == nil && info.Size() == 0 {
		text, err = fmt.Sprintf("{\"version\": %d, \"keys\": [\n]}\n", version), nil
	}
	if err != nil {
		return "", err
	}
	if k.ID == ownKeyID && c.Keys == "" {
		log.Warn(fmt.Sprintf("%q is also the caller of the generated key, so both keys share processes and history; give another person another name", k.ID))
	}
	for _, other := range keys {
		if other.ID == k.ID {
			log.Warn(fmt.Sprintf("%q already has a key, and both now stand for the same caller; to retire the older one, remove its line from %s", k.ID, path))
			break
		}
	}
	secret = newSecret()
	sum := digestOf(secret)
	k.SHA256 = hex.EncodeToString(sum[:])
	content, err := withKey(text, k)
	if err != nil {
		return "", fmt.Errorf("cannot use the keys file %s: %w", path, err)
	}
	return secret, overwrite(path, content)
}

// withKey adds a key on a line of its own, and leaves the rest as it was written.
func withKey(text string, k Key) ([]byte, error) {
	file, _ := hujson.Parse([]byte(text)) // it has just been read
	list := file.Find("/keys")
	if list == nil {
		return nil, errors.New(`write "keys" in lower case`)
	}
	keys, _ := list.Value.(*hujson.Array) // parseKeys has checked it
	entry, _ := json.Marshal(k)           // strings always marshal
	// A comment at the end of the last line belongs to the key before.
	before := append(bytes.TrimRight(bytes.Clone(keys.AfterExtra), " \t\r\n"), "\n  "...)
	keys.Elements = append(keys.Elements, hujson.Value{BeforeExtra: before, Value: hujson.Literal(entry)})
	keys.AfterExtra = []byte("\n")
	return file.Pack(), nil
}

// overwrite writes in place, so that the file keeps its owner and stays mounted in a container.
func overwrite(path string, content []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	if err == nil {
		err = file.Truncate(int64(len(content)))
	}
	return errors.Join(err, file.Sync(), file.Close())
}

type ownKey struct {
	Key string `json:"key"`
}

// loadOwnKey returns the generated key. It is kept, so that a client's entry outlasts a restart.
func loadOwnKey(log *slog.Logger) (secret string, err error) {
	folder, err := state.Folder()
	if err != nil {
		return "", err
	}
	file := state.File[ownKey]{
		Path: filepath.Join(folder, "serve", "own-key.json"), Version: 1, Log: log,
		Valid: func(k *ownKey) bool { return strings.HasPrefix(k.Key, keyPrefix) && len(k.Key) > len(keyPrefix)+16 },
	}
	err = file.Update(func(k *ownKey) bool {
		missing := k.Key == ""
		if missing {
			k.Key = newSecret()
		}
		secret = k.Key
		return missing
	})
	if err != nil {
		return "", fmt.Errorf(`cannot keep a generated key (%w); set MCPHOST_HOME to a folder that can be written, or name a file in "keys"`, err)
	}
	return secret, nil
}
