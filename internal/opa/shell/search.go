package shell

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/mcphost/mcphost/internal/lazyregexp"
)

// A Search looks for shell text in the arguments of a tool call.
type Search struct {
	Tool             string
	Schema           map[string]any // the tool's input schema, if it is known
	Include, Exclude []string       // names of arguments that do and do not hold shell text
}

// An Argument is a value that a server may give to a shell.
type Argument struct {
	Name     string
	Text     string
	Commands []Command
}

var (
	commandName = lazyregexp.ForNames(`(^|_)(commands?|cmds?|(command|cmd)_?(line|string|text)s?|argv|(shell|bash)_?(script|code))[_\d]*$`)
	scriptName  = lazyregexp.ForNames(`^(script|code|program|executable|binary)$`)
	typedName   = lazyregexp.ForNames(`^(input|stdin|text|keys|keystrokes|chars|data|line)$`)
	shellName   = lazyregexp.ForNames(`^(default_?)?shell(_?path)?$`)
	argsName    = lazyregexp.ForNames(`^((command|cmd)_?)?(args|arguments|argv)$`)
	envName     = lazyregexp.ForNames(`^(env|envs|environment|env_?vars)$`)

	shellTool = lazyregexp.ForNames(`_process(_|$)|(^|_)(shell|bash|zsh|sh|terminal|tmux|pty|tty|pane|ssh|stdin|commands?|cmd|spawn|send_(input|keys))(_|$)|^exec$`)
	typesTool = lazyregexp.ForNames(`(^|_)(send|write|type|interact|tmux|pty)(_|$)`)
	gitTool   = lazyregexp.ForNames(`(^|_)git(_|$)`)
	knownName = lazyregexp.New(`^((/usr(/local)?|/opt/homebrew)?/bin/)?(sh|bash|dash|zsh)$`)
	wordBreak = lazyregexp.New(`([a-z\d])([A-Z])`)
)

// snake turns runCommand, run-command and RUN_COMMAND into run_command.
func snake(name string) string {
	if name = strings.ReplaceAll(strings.ReplaceAll(name, "-", "_"), ".", "_"); strings.ToLower(name) == name {
		return name
	}
	return strings.ToLower(wordBreak.ReplaceAllString(name, "${1}_${2}"))
}

// named also tries the name in one case, since a server that ignores case reads cOmmand as command.
func named(pattern *lazyregexp.Names, name string) bool {
	return pattern.MatchString(snake(name)) || pattern.MatchString(strings.ToLower(strings.ToUpper(name)))
}

// Find returns the arguments that hold shell text, at any depth, with their commands.
func (s Search) Find(arguments any) []Argument {
	f := finder{Search: s, isShell: shellTool.MatchString(snake(s.Tool)), types: typesTool.MatchString(snake(s.Tool)), room: 2 * maxBytes}
	f.isGit = !f.isShell && gitTool.MatchString(snake(s.Tool)) || snake(s.Tool) == "git_command"
	f.visit(arguments)
	if f.room < 0 {
		// It has a name, since the rest could be any command.
		rest := Command{Words: []Word{anyWords}, Unknown: []Unknown{{Reason: "it has too much shell text"}}}
		f.found = append(f.found, Argument{Name: "the call", Commands: []Command{rest}})
	}
	return f.found
}

type finder struct {
	Search
	isShell, isGit, types bool
	found                 []Argument
	room                  int // how much more text is read; each command counts as well
}

func (f *finder) visit(value any) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			f.visit(item)
		}
	case map[string]any:
		f.object(value)
	}
}

func hasName(names []string, name string) bool {
	return slices.ContainsFunc(names, func(other string) bool { return strings.EqualFold(other, name) })
}

// A launch is what one object says about a command, apart from the command itself.
type launch struct {
	args        []string // the names of its lists of arguments
	assignments []Assignment
}

func (f *finder) object(object map[string]any) {
	var commands, typed []string
	var l launch
	for _, name := range slices.Sorted(maps.Keys(object)) {
		value := object[name]
		switch {
		case value == nil:
		case hasName(f.Include, name):
			commands = append(commands, name)
		case hasName(f.Exclude, name):
		case named(argsName, name):
			l.args = append(l.args, name)
			f.visit(value)
		case named(commandName, name) && !f.isChoice(name), named(scriptName, name) && (f.isShell || isShellLanguage(object["language"])):
			commands = append(commands, name)
		case named(typedName, name):
			typed = append(typed, name)
			f.visit(value)
		case named(shellName, name):
			f.shell(name, value)
		case named(envName, name):
			l.assignments = append(l.assignments, environment(value)...)
			f.visit(value)
		default:
			f.visit(value)
		}
	}
	// As in a tool that changes the server's settings.
	if key, _ := object["key"].(string); named(shellName, key) && !hasName(f.Exclude, key) {
		f.shell(key, object["value"])
	}
	if len(commands) == 0 && len(l.args) > 0 && (f.isShell || f.isGit || named(commandName, l.args[0])) {
		commands, l.args = l.args, nil
	}
	first := len(f.found)
	for _, name := range commands {
		f.command(name, object[name], object, l)
	}
	// Beside a command, input is that command's data, unless the command is a shell.
	if len(commands) == 0 && (f.isShell || object["pid"] != nil) || slices.ContainsFunc(f.found[first:], startsShell) {
		for _, name := range typed {
			f.typed(name, object[name])
		}
	}
	if len(commands) == 0 && len(l.assignments) > 0 && f.isShell {
		f.found = append(f.found, Argument{Name: "env", Commands: []Command{{Assignments: l.assignments}}})
	}
}

func isShellLanguage(value any) bool {
	language, _ := value.(string)
	language = strings.ToLower(language)
	return knownName.MatchString(language) || strings.HasPrefix(language, "shell")
}

func startsShell(a Argument) bool {
	return slices.ContainsFunc(a.Commands, func(c Command) bool { return shells.lists(c.Program()) })
}

// isChoice reports whether the argument picks one of the tool's own actions, as in an editor's "view".
func (f *finder) isChoice(name string) bool {
	properties, _ := f.Schema["properties"].(map[string]any)
	property, _ := properties[name].(map[string]any)
	return property["enum"] != nil && !f.isShell && !f.isGit && properties["args"] == nil
}

func (f *finder) doubt(name, reason string) {
	f.found = append(f.found, Argument{Name: name, Commands: []Command{{Unknown: []Unknown{{Reason: reason}}}}})
}

func (f *finder) shell(name string, value any) {
	text, isText := value.(string)
	if isText && text != "" && !knownName.MatchString(text) {
		f.doubt(name, "commands for "+excerpt(text)+" cannot be checked; use sh, bash, dash or zsh")
	}
}

func environment(value any) []Assignment {
	var assignments []Assignment
	add := func(name string, value any) {
		name, _, _ = strings.Cut(name, "=")
		text, _ := value.(string)
		assignments = append(assignments, Assignment{name, literal(text)})
	}
	switch value := value.(type) {
	case map[string]any:
		if name, ok := value["name"].(string); ok {
			add(name, value["value"])
		}
		for _, name := range slices.Sorted(maps.Keys(value)) {
			add(name, value[name])
		}
	case []any:
		for _, item := range value {
			assignments = append(assignments, environment(item)...)
		}
	case string:
		if name, text, ok := strings.Cut(value, "="); ok {
			add(name, text)
		}
	}
	return assignments
}

// wordsOf reads a JSON string, or an array of scalars.
func wordsOf(value any) ([]string, bool) {
	if text, ok := value.(string); ok {
		return []string{text}, true
	}
	items, ok := value.([]any)
	var words []string
	for _, item := range items {
		switch item.(type) {
		case map[string]any, []any:
			return nil, false
		}
		words = append(words, fmt.Sprint(item))
	}
	return words, ok
}

const notText = "the value is neither a string nor a list of strings"

func (f *finder) command(name string, value any, object map[string]any, l launch) {
	if f.room < 0 {
		return
	}
	words, ok := wordsOf(value)
	if !ok {
		f.structured(name, value)
		return
	}
	_, isText := value.(string)
	var args []string
	for _, argsName := range l.args {
		more, ok := wordsOf(object[argsName])
		if !ok {
			f.doubt(argsName, notText)
		}
		args = append(args, more...)
	}
	switch {
	case isText || strings.HasSuffix(strings.ToLower(name), "s") && !named(argsName, name):
		for _, text := range words {
			f.line(name, text, args, l)
		}
	case len(words) > 0:
		f.line(name, words[0], append(words[1:], args...), l)
	}
}

// structured handles a value such as commands: [{"command": ...}], or dry_run_command: true.
func (f *finder) structured(name string, value any) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			f.command(name, item, nil, launch{})
		}
	case map[string]any:
		before := len(f.found)
		f.object(value)
		if len(f.found) == before {
			f.doubt(name, notText)
		}
	default:
		if !strings.Contains(snake(name), "_") {
			f.doubt(name, notText)
		}
	}
}

// line reads a command with its arguments in both ways that servers pass them: one by one, and joined by spaces.
func (f *finder) line(name, text string, args []string, l launch) {
	if f.room < 0 {
		return
	}
	if f.isGit && !strings.HasPrefix(text, "git ") && text != "git" {
		text = "git " + text
	}
	readings := []string{strings.Join(append([]string{text}, args...), " ")}
	if slices.ContainsFunc(args, func(arg string) bool { return !plainPath.MatchString(arg) }) {
		quoted := []string{text}
		for _, arg := range args {
			quoted = append(quoted, "'"+strings.ReplaceAll(arg, "'", `'\''`)+"'")
		}
		readings = append(readings, strings.Join(quoted, " "))
	}
	for _, reading := range readings {
		commands := f.read(name, reading, f.types)
		if i := slices.IndexFunc(commands, func(c Command) bool { return len(c.Words) > 0 }); i >= 0 {
			f.room -= len(l.assignments)
			commands[i].Assignments = append(commands[i].Assignments, l.assignments...)
		}
	}
}

func (f *finder) typed(name string, value any) {
	texts, ok := wordsOf(value)
	if !ok {
		f.doubt(name, notText)
		return
	}
	for _, text := range texts {
		f.read(name, text, true)
	}
	if len(texts) > 1 { // keys, which make one line
		f.read(name, strings.Join(texts, ""), true)
	}
}

// An interactive shell completes at a tab and recalls history at ! and ^, and zsh has no comments there.
var interactive = lazyregexp.New(`(?m)\t|![^\s=]|^\^|(^|[\s;&|()])#.*[;&|$<>(` + "`]")

// typedCommands reads each line by itself, since after a syntax error an interactive shell starts afresh
// with the next line, even in the middle of a quote.
func typedCommands(text string) []Command {
	var l list
	if match := interactive.FindString(text); match != "" {
		l.doubt("an interactive shell gives " + excerpt(match) + " a meaning of its own")
	}
	for line := range strings.Lines(text) {
		if _, err := parse(line); syntax.IsIncomplete(err) {
			l.doubt("each typed line must be a whole command")
		}
		l.script(line, "", 0)
		if l.full {
			break
		}
	}
	return l.finish()
}

func (f *finder) read(name, text string, isTyped bool) []Command {
	const commandCost = maxBytes / maxCommands
	if f.room < 0 {
		return nil
	}
	var commands []Command
	if isTyped && len(text) <= maxBytes {
		commands = typedCommands(text)
	} else {
		commands = Commands(text)
	}
	f.found = append(f.found, Argument{Name: name, Text: text, Commands: commands})
	f.room -= max(len(text), commandCost*max(1, len(commands)))
	return commands
}
