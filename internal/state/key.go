package state

import (
	"crypto/rand"
	"log/slog"
	"path/filepath"
)

const keySize = 32

type keyRecord struct {
	Key []byte `json:"key"`
}

// Key returns the user's secret key, which it makes on first use. If the key
// cannot be stored, it says so and returns one that only this process has.
func Key(log *slog.Logger) []byte {
	fresh := make([]byte, keySize)
	rand.Read(fresh)
	key, err := storedKey(fresh, log)
	if err != nil {
		log.Warn("using a temporary key, so other mcphost processes will not recognise this one's markers", "error", err)
		return fresh
	}
	return key
}

// SharedKey returns the key in a store, which it makes on first use.
func SharedKey(store Store) ([]byte, error) {
	fresh := make([]byte, keySize)
	rand.Read(fresh)
	file := keyFile("")
	file.Store = store
	return keyIn(file, fresh)
}

// ReadKey returns the key in a state folder. It takes no lock and writes nothing.
// Its error is [fs.ErrNotExist] if there is no key.
func ReadKey(folder string) ([]byte, error) {
	record, err := keyFile(folder).Read()
	if err != nil {
		return nil, err
	}
	return record.Key, nil
}

func keyFile(folder string) File[keyRecord] {
	return File[keyRecord]{
		Path: filepath.Join(folder, "key.json"), Version: 1,
		Valid: func(r *keyRecord) bool { return len(r.Key) == keySize },
	}
}

func storedKey(fresh []byte, log *slog.Logger) ([]byte, error) {
	folder, err := Folder()
	if err != nil {
		return nil, err
	}
	key, err := ReadKey(folder)
	if err == nil {
		return key, nil
	}
	file := keyFile(folder)
	file.Log = log
	return keyIn(file, fresh)
}

func keyIn(file File[keyRecord], fresh []byte) (key []byte, err error) {
	err = file.Update(func(r *keyRecord) bool {
		missing := r.Key == nil
		if missing {
			r.Key = fresh
		}
		key = r.Key
		return missing
	})
	return key, err
}
