package proctree

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

var (
	errNotFound error = notFoundError{}
	errFolder         = errors.New("it is a folder")
)

type notFoundError struct{}

func (notFoundError) Error() string { return "command not found" }
func (notFoundError) Unwrap() error { return fs.ErrNotExist }

// LookPath finds the executable name on the PATH in env, or on this process's
// if env is nil. On Windows it tries the extensions in PATHEXT. A name with a
// separator is not searched for; such a name and any relative entry of PATH
// start at dir, or at the working folder if dir is empty.
//
// The result is absolute. Symbolic links are not resolved, since programs such
// as a virtual environment's python depend on the path that they are run by.
//
// The error matches [fs.ErrNotExist] if there is no such file. Any other error
// means that it cannot be run.
func LookPath(name string, env []string, dir string) (string, error) {
	path, err := lookPath(name, environment(env), dir)
	if err != nil {
		return "", fmt.Errorf("cannot run %s: %w", quoted(name), err)
	}
	return path, nil
}

func lookPath(name string, env []string, dir string) (string, error) {
	if !hasSeparator(name) {
		return searchPath(name, env, dir)
	}
	path, err := executableAt(name, env, dir)
	if err != nil && !filepath.IsAbs(name) {
		if err := checkDir(dir); err != nil {
			return "", err
		}
		return "", fmt.Errorf("%s: %w", path, err)
	}
	return path, err
}

func searchPath(name string, env []string, dir string) (string, error) {
	list, ok := lookupVariable(env, "PATH")
	if !ok {
		list = defaultPath
	}
	failure := errNotFound
	for _, folder := range pathFolders(list) {
		path, err := executableAt(folder+string(filepath.Separator)+name, env, dir)
		if err == nil {
			return path, nil
		}
		// Like a shell, look past a file that cannot be run, but remember it.
		if errors.Is(failure, errNotFound) && isFile(path) {
			failure = fmt.Errorf("%s: %w", path, err)
		}
	}
	return "", fmt.Errorf("%w (searched PATH %s)", failure, quoted(list))
}

// executableAt returns the path that it tried even when it fails.
func executableAt(name string, env []string, dir string) (string, error) {
	path, err := absolute(name, dir)
	if err != nil {
		return name, err
	}
	for _, candidate := range spellings(path, env) {
		if isFile(candidate) {
			return candidate, checkExecutable(candidate)
		}
	}
	if err := checkFile(path); err != nil {
		return path, err
	}
	return path, errors.New("its name has none of the extensions in PATHEXT")
}

func isFile(path string) bool {
	return checkFile(path) == nil
}

func checkFile(path string) error {
	switch info, err := os.Stat(path); {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENOTDIR):
		return errNotFound
	case err != nil:
		return err
	case info.IsDir():
		return errFolder
	}
	return nil
}
