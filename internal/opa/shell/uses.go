package shell

import (
	"slices"
	"strings"
)

// A Use says how a shell gets an argument.
type Use int

// The uses.
const (
	Unused Use = iota
	Run        // it is a command, or a command's words
	Typed      // it is typed into a process, which may be a shell
)

// A Sorter tells which arguments a Search reads, for a caller that goes through them by itself.
type Sorter struct {
	isShell bool
	names   map[string]nameKind // the objects in an array repeat their names
}

type nameKind struct{ command, args, script, typed bool }

// NewSorter returns a Sorter for the calls of a tool.
func NewSorter(tool string) *Sorter {
	return &Sorter{tool != "" && shellTool.MatchString(snake(tool)), map[string]nameKind{}}
}

func (s *Sorter) kind(name string) nameKind {
	k, ok := s.names[name]
	if !ok {
		k = nameKind{named(commandName, name), named(argsName, name), named(scriptName, name), named(typedName, name)}
		s.names[name] = k
	}
	return k
}

// UseOf returns as much as a name alone tells: Run if it holds a command, and Typed if a shell
// may get it in another way.
func (s *Sorter) UseOf(name string) Use {
	switch k := s.kind(name); {
	case k.args && (s.isShell || k.command) && !strings.EqualFold(name, "argv"), k.typed && s.isShell:
		return Typed
	case k.command, k.script && s.isShell:
		return Run
	}
	return Unused
}

// Uses returns the use of each member of an object that has one.
func (s *Sorter) Uses(object map[string]any) map[string]Use {
	var commands, args, typed []string
	for name, value := range object {
		switch k := s.kind(name); {
		case value == nil:
		case k.args:
			if s.isShell || k.command {
				args = append(args, name)
			}
		case k.command, k.script && (s.isShell || isShellLanguage(object["language"])):
			commands = append(commands, name)
		case k.typed:
			typed = append(typed, name)
		}
	}
	if commands == nil {
		commands = args
	}
	isShell := func(name string) bool {
		words, _ := wordsOf(object[name])
		return len(words) > 0 && startsShell(Argument{Commands: Commands(words[0])})
	}
	takesInput := commands == nil && (s.isShell || object["pid"] != nil) || typed != nil && slices.ContainsFunc(commands, isShell)
	if commands == nil && !takesInput {
		return nil
	}
	uses := map[string]Use{}
	for _, name := range commands {
		uses[name] = Run
	}
	for _, name := range typed {
		if takesInput {
			uses[name] = Typed
		}
	}
	return uses
}
