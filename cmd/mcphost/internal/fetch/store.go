package fetch

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/mcphost/mcphost/internal/state"
)

// Store writes the module below folder, and returns its absolute path. Each version has a
// folder of its own, so a config that pins an older one keeps working. If check fails
// on a module that was not there before, it is removed again.
func (m Module) Store(folder string, check func(path string) error) (string, error) {
	path, err := filepath.Abs(filepath.Join(folder, m.SHA256[:16], m.Name+".wasm"))
	if err != nil {
		return "", err
	}
	if sum, _ := state.FileDigest(path); sum == m.SHA256 {
		return path, check(path)
	}
	if err = replace(path, m.Binary); err != nil {
		err = fmt.Errorf("cannot store the plugin: %w", err)
	} else {
		err = check(path)
	}
	if err != nil {
		_ = state.Remove(path)
		_ = os.Remove(filepath.Dir(path)) // if it is empty
	}
	return path, err
}

func replace(path string, content []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	temporary, err := os.CreateTemp(filepath.Dir(path), ".new-*")
	if err != nil {
		return err
	}
	defer func() { _ = state.Remove(temporary.Name()) }()
	_, err = temporary.Write(content)
	if err := errors.Join(err, temporary.Sync(), temporary.Close()); err != nil {
		return err
	}
	return state.Rename(temporary.Name(), path)
}
