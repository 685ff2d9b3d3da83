// Package scaffold writes a new plugin project, which holds its own copy of the SDK.
package scaffold

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Write creates the project in dir. If any of its files exists, it writes none;
// only a .gitignore is left as it is.
func (l Language) Write(dir string) error {
	absolute, err := filepath.Abs(dir)
	if err != nil {
		return err
	}
	files, err := l.project(pluginName(filepath.Base(absolute)))
	if err != nil {
		return err
	}
	if _, err := os.Lstat(filepath.Join(dir, ".gitignore")); err == nil {
		delete(files, ".gitignore")
	}
	names := slices.Sorted(maps.Keys(files))
	for _, name := range names {
		file := filepath.Join(dir, name)
		if _, err := os.Lstat(file); err == nil {
			return fmt.Errorf("%s exists, so nothing was written; choose another folder", file)
		} else if !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	for _, name := range names {
		if err := create(filepath.Join(dir, name), files[name]); err != nil {
			return err
		}
	}
	return nil
}

// pluginName makes of a folder's name one that a manifest may have, and that Rego can spell after a dot.
func pluginName(folder string) string {
	const maxLength = 64
	name := strings.Join(strings.FieldsFunc(folder, func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9')
	}), "_")
	if name = strings.TrimLeft(name, "0123456789_"); name == "" {
		return "plugin"
	}
	return name[:min(len(name), maxLength)]
}

func create(file string, content []byte) error {
	if err := os.MkdirAll(filepath.Dir(file), 0o777); err != nil {
		return err
	}
	f, err := os.OpenFile(file, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	_, err = f.Write(content)
	return errors.Join(err, f.Close())
}
