package state

import (
	"crypto/rand"
	"path/filepath"
)

const keySize = 32

type keyRecord struct {
	Key []byte `json:"key"`
}

// Key returns the user's secret key, which it makes on first use. If the key
// cannot be stored, it says so and returns one that only this process has.
func Key(report func(format string, args ...any)) []byte {
	fresh := make([]byte, keySize)
	rand.Read(fresh)
	key, err := storedKey(fresh, report)
	if err != nil {
		report("using a temporary key, so other mcphost processes will not recognise this one's markers: %v", err)
		return fresh
	}
	return key
}

func storedKey(fresh []byte, report func(string, ...any)) ([]byte, error) {
	folder, err := Folder()
	if err != nil {
		return nil, err
	}
	file := File[keyRecord]{
		Path: filepath.Join(folder, "key.json"), Version: 1, Report: report,
		Valid: func(r *keyRecord) bool { return len(r.Key) == keySize },
	}
	if record, err := file.Read(); err == nil { // needs no lock, so a read-only disk will do
		return record.Key, nil
	}
	var key []byte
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
