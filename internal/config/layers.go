package config

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/mcphost/mcphost/internal/config/dialect"
	"github.com/mcphost/mcphost/internal/state"
)

// ProjectFile is the name of a project's file.
const ProjectFile = ".mcphost.jsonc"

// UserFile returns the path of the user's file, or "" if there is no folder for it.
func UserFile() string {
	folder, err := state.ConfigFolder()
	if err != nil {
		return ""
	}
	path, _ := filepath.Abs(filepath.Join(folder, "config.jsonc"))
	return path
}

// files are the layers below the flags: the user's, the one that --config names, and projects'.
type files struct {
	managed *layer // nil without one; it is not among the layers, since it is matched differently
	layers  []*layer
	notices []string
	errs    []error
}

func readFiles(flags *Flags) *files {
	f, named := new(files), flags.File
	f.readManaged()
	all := named == "" && !flags.namesServer()
	namesUser := named != "" && dialect.SameFile(named, UserFile())
	if namesUser || !flags.IgnoreFiles {
		f.readUser(all || namesUser)
	}

	here := projectPath(".")
	for _, path := range []string{UserFile(), here} {
		if path != "" && !flags.IgnoreFiles {
			f.checkNames(path, named)
		}
	}
	switch {
	case named == "" || namesUser:
		named = ""
	case dialect.SameFile(named, here):
		named = here
	case dialect.SameFile(named, filepath.Join(filepath.Dir(named), ProjectFile)):
		named = projectPath(filepath.Dir(named))
		f.readProject(named, true, true)
	default:
		path, _ := filepath.Abs(named)
		f.read(&layer{path: path, foreign: true, runs: true})
	}
	if here != "" && (named == here || !flags.IgnoreFiles) {
		f.readProject(here, !flags.namesServer(), named == here)
	}
	return f
}

func (f *files) readUser(runs bool) {
	path := UserFile()
	switch _, err := os.Lstat(path); {
	case isAbsent(err):
	case errors.Is(err, fs.ErrPermission): // as in a container that runs as another user
		f.notices = append(f.notices, fmt.Sprintf("%s does not apply, since its folder cannot be read", path))
	default:
		f.read(&layer{path: path, runs: runs})
	}
}

func isAbsent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

func (f *files) read(l *layer) {
	content, err := dialect.ReadFile(l.path)
	switch {
	case err != nil:
		f.errs = append(f.errs, fmt.Errorf("cannot read %s: %w", l.path, err))
	case filepath.Ext(l.path) == ".toml":
		f.errs = append(f.errs, fmt.Errorf("%s is TOML, and --config reads JSON; for Codex, run: mcphost install --client codex", l.path))
	default:
		l.parse(content)
		f.add(l)
	}
}

func (f *files) add(l *layer) {
	if l.project {
		l.checkTightens(f.layers)
	}
	if l.managed {
		l.checkManaged()
	}
	for _, e := range l.entries {
		for _, earlier := range f.layers {
			if other := earlier.byName[e.Name]; other != nil && other.defines && e.defines && earlier.runs && l.runs {
				l.mistake(e.Key, `a project cannot replace the server %q of %s; rename this one, or keep only its "enabled" and "mcphost"`, e.Name, other.Key.Origin())
			}
		}
	}
	f.layers = append(f.layers, l)
	f.errs = append(f.errs, l.mistakes...)
}

// definitions returns the entries of the servers that the plan is to have.
func (f *files) definitions() (defined []*entry) {
	for _, l := range f.layers {
		for _, e := range l.entries {
			if l.runs && e.defines {
				defined = append(defined, e)
			}
		}
	}
	return defined
}
