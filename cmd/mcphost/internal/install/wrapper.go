package install

import (
	"slices"
	"strings"

	"github.com/mcphost/mcphost/internal/config/dialect"
	"github.com/mcphost/mcphost/internal/state"
)

// A Wrapper is how mcphost is to be started.
type Wrapper struct {
	Program   string   // absolute
	Flags     []string // for every server; without any, one that is wrapped keeps its own
	AllowHTTP bool     // for the remote ones
	// ShareLabels gives the servers of one client the same --session.
	ShareLabels bool
	// Reach says why mcphost cannot stand in for a server. If it is nil, mcphost is taken to be able to.
	Reach func(Remote) error

	// These are about one file.
	client    dialect.Client
	session   string
	inProject bool

	// These are about one entry that is wrapped already.
	name      []string // the --name that it keeps
	variables []variable
}

// A variable is one of an entry's, with its value as JSON.
type variable struct{ name, source string }

// Flag returns the words for a flag and its value. No value is a word that starts with a dash.
func Flag(name, value string) []string {
	if strings.HasPrefix(value, "-") {
		return []string{"--" + name + "=" + value}
	}
	return []string{"--" + name, value}
}

// forFile returns the Wrapper for the servers in a file, by its absolute path.
// One model uses all the servers of a client, so they get one session.
func (w *Wrapper) forFile(path string) *Wrapper {
	if w == nil {
		return nil
	}
	own := *w
	own.client, own.inProject = clientOf(path), dialect.ProjectFolder(path) != ""
	if own.session = string(own.client); own.session == "" {
		own.session = "file-" + state.Digest(realPath(path))[:8]
	}
	return &own
}

// over returns the Wrapper for an entry that is wrapped already.
func (w *Wrapper) over(installed installedCommand, variables []variable) *Wrapper {
	own := *w
	own.AllowHTTP, own.variables = w.AllowHTTP || installed.allowHTTP, variables
	if len(w.Flags) == 0 {
		own.name, own.Flags = installed.name, w.chosenFlags(installed)
		own.ShareLabels = w.ShareLabels && flagValues(own.Flags, "session") == nil
	}
	return &own
}

// chosenFlags returns those of a wrapped entry's flags that the user gave.
func (w *Wrapper) chosenFlags(installed installedCommand) []string {
	flags := installed.flags
	if last := len(flags) - 2; last >= 0 && slices.Equal(flags[last:], Flag("session", w.session)) {
		return flags[:last]
	}
	return flags
}

func (w *Wrapper) flagsFor(name string) []string {
	flags := slices.Concat(Flag("name", name), w.Flags)
	if w.name != nil {
		flags = slices.Concat(w.name, w.Flags)
	}
	if w.ShareLabels {
		flags = append(flags, Flag("session", w.session)...)
	}
	return flags
}

func (w *Wrapper) remoteFlagsFor(name string) []string {
	flags := withoutSandbox(w.flagsFor(name))
	if w.AllowHTTP {
		return append(flags, "--allow-http")
	}
	return flags
}

// withoutSandbox drops the flags that a remote server would be refused with.
func withoutSandbox(flags []string) (rest []string) {
	for i := 0; i < len(flags); i++ {
		switch {
		case !strings.HasPrefix(flags[i], "--sandbox"):
			rest = append(rest, flags[i])
		case !strings.Contains(flags[i], "="):
			i++ // its value
		}
	}
	return rest
}
