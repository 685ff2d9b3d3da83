package sandbox

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// maxTempLength leaves room below TMPDIR for the name of a Unix socket, whose
// whole path must fit in about 104 bytes.
const maxTempLength = 48

// placeVariables name folders that default to somewhere under HOME.
var placeVariables = []string{
	"XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME", "XDG_RUNTIME_DIR",
	"npm_config_cache", "NPM_CONFIG_CACHE", "UV_CACHE_DIR", "UV_TOOL_DIR", "PIP_CACHE_DIR",
}

// furnish makes the folders that the server starts with, and returns its environment.
func (s *Sandbox) furnish() ([]string, error) {
	g := s.grants
	if err := os.MkdirAll(g.private, 0o700); err != nil {
		return nil, err
	}
	// The server has had its way with what is inside, so no link is followed out of it.
	private, err := os.OpenRoot(g.private)
	if err != nil {
		return nil, err
	}
	defer private.Close()
	if err := errors.Join(private.MkdirAll("home", 0o700), private.MkdirAll("tmp", 0o700)); err != nil {
		return nil, err
	}
	temp := g.temp()
	if len(temp) > maxTempLength {
		temp = shortAlias(temp)
	}
	env := setVariables(s.command.Env, "TMPDIR="+temp, "TMP="+temp, "TEMP="+temp)
	if s.spec.Learn {
		return env, nil
	}
	for _, path := range slices.Concat(g.write, g.masked) {
		if exists(path) {
			continue
		}
		if err := os.MkdirAll(path, 0o700); err != nil {
			return nil, err
		}
	}
	home, err := private.OpenRoot("home")
	if err != nil {
		return nil, err
	}
	defer home.Close()
	for _, name := range g.namesUnderHome() {
		if err := link(home, name, filepath.Join(g.userHome, name)); err != nil {
			return nil, err
		}
	}
	env = slices.DeleteFunc(env, func(entry string) bool {
		name, value, _ := strings.Cut(entry, "=")
		return slices.Contains(placeVariables, name) && !withinAny(resolved(value), g.write)
	})
	return setVariables(env, "HOME="+g.home()), nil
}

// namesUnderHome lists the grants in the user's home, relative to it. Of a
// grant of the whole home, the dot files are left out, so that caches stay private.
func (g *grants) namesUnderHome() (names []string) {
	if g.userHome == "" {
		return nil
	}
	written, _ := os.UserHomeDir()
	var paths []string
	for _, path := range g.linked {
		if rest, ok := strings.CutPrefix(path, filepath.Clean(written)+"/"); ok {
			path = filepath.Join(g.userHome, rest)
		}
		switch path = filepath.Clean(path); {
		case within(g.userHome, resolved(path)):
			paths = append(paths, entries(g.userHome, "[^.]*")...)
		case within(path, g.userHome) && !within(path, g.private):
			paths = append(paths, path)
		}
	}
	for _, path := range outermost(paths) {
		name, _ := filepath.Rel(g.userHome, path)
		names = append(names, name)
	}
	return names
}

// link makes name a link to target. What the server had put there is moved aside.
func link(home *os.Root, name, target string) error {
	if text, _ := home.Readlink(name); text == target {
		return nil
	}
	for folder := filepath.Dir(name); folder != "."; folder = filepath.Dir(folder) {
		if _, err := home.Readlink(folder); err == nil {
			_ = home.Remove(folder) // left by a wider grant
		}
	}
	if err := home.MkdirAll(filepath.Dir(name), 0o700); err != nil {
		return err
	}
	if _, err := home.Lstat(name); err == nil {
		aside := name + ".before-grant"
		if err := errors.Join(home.RemoveAll(aside), home.Rename(name, aside)); err != nil {
			return err
		}
	}
	// Another session may be starting the same server.
	if err := home.Symlink(target, name); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// setVariables returns a copy of env in which entries replace those of the same names.
func setVariables(env []string, entries ...string) []string {
	kept := slices.DeleteFunc(slices.Clone(env), func(old string) bool {
		name, _, _ := strings.Cut(old, "=")
		return slices.ContainsFunc(entries, func(entry string) bool { return strings.HasPrefix(entry, name+"=") })
	})
	return append(kept, entries...)
}

func lookupVariable(env []string, name string) string {
	for _, entry := range slices.Backward(env) {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value
		}
	}
	return ""
}
