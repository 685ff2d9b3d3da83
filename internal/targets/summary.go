package targets

import "github.com/mcphost/mcphost/internal/opa/shell"

// A Kind is what an argument's name says that it holds. It lets a caller pass over the usual
// arguments without decoding them.
type Kind int

// The kinds.
const (
	Other      Kind = iota // only its value can tell
	Text                   // neither a path nor, mostly, a host
	PathName               // a path
	MaybePath              // a path, unless the schema says otherwise
	HostName               // a host or a URL
	Command                // a shell command
	ShellInput             // what a shell may get with a command, or have typed into it
)

// KindOf returns the kind of a tool's arguments of a name.
func KindOf(tool, name string) Kind {
	g := newGlossary(pathVocabulary, Options{Tool: tool})
	switch r, use := g.lookUp(name), g.sorter.UseOf(name); {
	case newGlossary(hostVocabulary, Options{}).lookUp(name) == named:
		return HostName
	case r == named:
		return PathName
	case r == likely:
		return MaybePath
	case r == command, use == shell.Run:
		return Command
	case use == shell.Typed:
		return ShellInput
	case r == text:
		return Text
	}
	return Other
}

// Programs returns the names of those that the commands in a call's arguments run. It leaves
// out what is typed into a running process, which may be anything.
func Programs(arguments map[string]any) (names []string) {
	g := newGlossary(pathVocabulary, Options{})
	walk(&object{members: arguments}, func(m member) {
		if g.role(m.name) != command {
			return
		}
		for _, script := range m.scripts() {
			for _, c := range shell.Commands(script) {
				if name := c.Program(); name != "" {
					names = append(names, name)
				}
			}
		}
	})
	return names
}
