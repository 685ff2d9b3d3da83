//go:build unix

package proctree

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// defaultPath is searched when PATH is unset, as execvp does.
const defaultPath = "/usr/bin:/bin"

func hasSeparator(name string) bool { return strings.Contains(name, "/") }

func spellings(path string, _ []string) []string { return []string{path} }

func pathFolders(list string) []string {
	folders := filepath.SplitList(list)
	for i, folder := range folders {
		if folder == "" {
			folders[i] = "."
		}
	}
	return folders
}

func absolute(path, dir string) (string, error) {
	if !filepath.IsAbs(path) && dir != "" {
		path = dir + "/" + path
	}
	if !filepath.IsAbs(path) {
		cwd, err := os.Getwd()
		if err != nil {
			return "", err
		}
		path = cwd + "/" + path
	}
	// After a symbolic link, only the kernel knows where ".." leads.
	if slices.Contains(strings.Split(path, "/"), "..") {
		return path, nil
	}
	return filepath.Clean(path), nil
}

func checkSearchable(dir string) error { return unix.Access(dir, unix.X_OK) }

func checkExecutable(path string) error {
	if err := unix.Access(path, unix.X_OK); err != nil {
		return fmt.Errorf("it is not executable: %w", err)
	}
	return nil
}

// explainExecError improves on execve's errno, which is ENOENT for a missing
// interpreter too, and EACCES for a folder.
func explainExecError(path string, errno error) error {
	if err := checkFile(path); err != nil {
		return err
	}
	if err := checkExecutable(path); err != nil {
		return err
	}
	interpreter := interpreterOf(path)
	switch missing := errors.Is(errno, unix.ENOENT) || errors.Is(errno, unix.ENOTDIR); {
	case missing && strings.HasSuffix(interpreter, "\r"):
		return fmt.Errorf("its #! interpreter %q does not exist: the script has Windows line endings", interpreter)
	case missing && interpreter != "" && !isFile(interpreter):
		return fmt.Errorf("its #! interpreter %q does not exist", interpreter)
	case missing:
		return errors.New("the dynamic loader or interpreter that it needs does not exist")
	case interpreter != "" && errors.Is(errno, unix.EACCES):
		return fmt.Errorf("its #! interpreter %q is not executable: %w", interpreter, errno)
	case errors.Is(errno, unix.ENOEXEC):
		return fmt.Errorf("%w: it is neither a program for this machine nor a script with a #! line", errno)
	}
	return errno
}

// interpreterOf returns the program on a script's #! line, or "".
func interpreterOf(path string) string {
	// O_NONBLOCK, in case it is a named pipe.
	file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return ""
	}
	defer file.Close()
	head := make([]byte, 512)
	n, _ := file.ReadAt(head, 0)
	line, isScript := bytes.CutPrefix(head[:n], []byte("#!"))
	if !isScript {
		return ""
	}
	line = bytes.TrimLeft(line, " \t")
	if end := bytes.IndexAny(line, " \t\n"); end >= 0 {
		line = line[:end]
	}
	return string(line)
}
