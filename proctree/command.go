package proctree

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime"
	"slices"
	"strings"
)

// A Command says what to run. No shell interprets it.
type Command struct {
	// Path is the executable, as [LookPath] returns it.
	Path string
	// Args is argv, including argv[0]. If empty, it is Path alone.
	Args []string
	// Env is the whole environment, as "NAME=value"; nil means this process's.
	// Of entries with the same name, the last is used.
	Env []string
	// Dir is the working folder; empty means this process's.
	Dir string

	// ExtraFiles become the root's descriptors from 3 on. Linux only.
	ExtraFiles []*os.File
	// Namespaces holds the CLONE_NEW flags of the namespaces that the root
	// starts in. In a new user namespace it keeps its ids, and has the
	// capabilities to set up mounts and the network. Linux only.
	Namespaces uintptr
}

// complete checks c and fills in its defaults.
func (c Command) complete() (Command, error) {
	if c.Path == "" {
		return c, errNotFound
	}
	if runtime.GOOS != "linux" && (len(c.ExtraFiles) > 0 || c.Namespaces != 0) {
		return c, errors.New("extra files and namespaces need Linux")
	}
	if len(c.Args) == 0 {
		c.Args = []string{c.Path}
	}
	c.Env = environment(c.Env)
	for _, text := range slices.Concat([]string{c.Path, c.Dir}, c.Args, c.Env) {
		if strings.ContainsRune(text, 0) {
			return c, errors.New("a path, argument or environment variable contains a NUL byte")
		}
	}
	if err := checkDir(c.Dir); err != nil {
		return c, err
	}
	var err error
	c.Path, err = absolute(c.Path, c.Dir)
	return c, err
}

func checkDir(dir string) error {
	if dir == "" {
		return nil
	}
	switch info, err := os.Stat(dir); {
	case errors.Is(err, fs.ErrNotExist):
		// Not wrapped, or it would read as "command not found".
		return fmt.Errorf("working folder %s does not exist", quoted(dir))
	case err != nil:
		return fmt.Errorf("working folder: %w", err)
	case !info.IsDir():
		return fmt.Errorf("working folder %s is not a folder", quoted(dir))
	}
	if err := checkSearchable(dir); err != nil {
		return fmt.Errorf("working folder %s: %w", quoted(dir), err)
	}
	return nil
}

// environment returns env, or ours for nil, with one entry for each name.
// Runtimes disagree on which duplicate wins, so none may reach the root.
func environment(env []string) []string {
	if env == nil {
		env = os.Environ()
	}
	unique := make([]string, 0, len(env))
	seen := make(map[string]bool, len(env))
	for _, entry := range slices.Backward(env) {
		if name, _ := splitVariable(entry); entry != "" && !seen[name] {
			seen[name] = true
			unique = append(unique, entry)
		}
	}
	slices.Reverse(unique)
	return unique
}

// lookupVariable finds an upper-case name in the result of environment.
func lookupVariable(env []string, name string) (string, bool) {
	for _, entry := range env {
		if key, value := splitVariable(entry); key == name {
			return value, true
		}
	}
	return "", false
}

// splitVariable returns the name in the form in which the OS compares it.
func splitVariable(entry string) (name, value string) {
	if entry == "" {
		return "", ""
	}
	// Windows has names that begin with "=", such as "=C:".
	name, value, _ = strings.Cut(entry[1:], "=")
	name = entry[:1] + name
	if runtime.GOOS == "windows" {
		name = strings.ToUpper(name)
	}
	return name, value
}

// quoted is %q without doubling the backslashes of a Windows path.
func quoted(path string) string {
	return strings.ReplaceAll(fmt.Sprintf("%q", path), `\\`, `\`)
}
