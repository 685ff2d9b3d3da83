package targets

import (
	"path"
	"strings"

	"github.com/mcphost/mcphost/internal/lazyregexp"
	"github.com/mcphost/mcphost/internal/opa/shell"
)

var (
	takesOnlyFiles = set("cat tac less more rm rmdir cp mv ln touch mkdir ls tee cd pushd source . type")
	takesFiles     = set("head tail wc nl od xxd hexdump strings base64 sort uniq cut diff cmp stat file du tree chmod chown truncate " +
		"shred dd tar zip unzip gzip gunzip rsync scp grep egrep fgrep rg ag sed awk gawk jq yq")

	windowsPath = lazyregexp.New(`(^|[\s"'=])([A-Za-z]:\\|\\\\[\w.?-]+\\|%\w+%\\)`)
	leadingCd   = lazyregexp.New(`^\s*cd\s[^;&|\n]*&&`)
	// After one of these a command runs even if the cd has failed.
	unconditional = lazyregexp.New(`[;\n]|\|\||(^|[^&>])&([^&>]|$)`)
)

func (f *pathFinder) addCommands(m member, r reading) {
	hasWindowsPath := windowsPath.MatchString(r.script)
	if hasWindowsPath || onWindows && strings.Contains(r.script, `\`) { // cmd and PowerShell keep backslashes
		f.addScript(m, reading{strings.ReplaceAll(r.script, `\`, "/"), r.maybe}, false)
	}
	f.addScript(m, r, hasWindowsPath)
}

// addScript follows each cd. Any of them may fail or be undone, so the earlier folders remain possible.
// If the text is mangled, Bash's reading of its backslashes has made drives into relative paths.
func (f *pathFinder) addScript(m member, text reading, mangled bool) {
	script, in := text.script, f.startOf(m).in
	movesFirst := leadingCd.MatchString(script) && !unconditional.MatchString(strings.TrimSpace(script))
	all := invocations(script)
	if text.hidesCommands(all) {
		f.add(Path{Source: Source{Argument: m.name, Value: script}, Problem: RunTime}, in)
	}
	for i, c := range all {
		source := Source{Argument: m.name, Program: c.program, InShell: true}
		command := &ShellCommand{Script: script, Settles: i == 0 && movesFirst, TakesFiles: takesOnlyFiles[c.program] || takesFiles[c.program]}
		for _, w := range c.args {
			command.Args = append(command.Args, w.Text)
		}
		add := func(p Path, w shell.Word) {
			if !mangled || !otherRoot.MatchString(w.Text) || strings.HasPrefix(w.Text, "/") {
				f.addWord(p, w, in)
			}
		}
		for _, r := range c.Redirections {
			if (r.Reads || r.Writes) && !socketFile.MatchString(r.Target.Text) {
				add(Path{Source: source, Writes: r.Writes}, r.Target)
			}
		}
		for _, a := range c.Assignments {
			if a.Value.Kind != shell.Computed && !strings.HasSuffix(a.Name, "PATH") {
				add(Path{Source: source, Guess: true, Command: command}, a.Value)
			}
		}
		operands := c.operands()
		for _, w := range operands {
			if c.Via != "find" || w.Text != "{}" { // that lies in a folder which find was given
				add(Path{Source: source, Guess: !c.takesFile(w), Command: command}, w)
			}
		}
		if c.program == "cd" || c.program == "pushd" {
			next := folders{""}
			if last := len(operands) - 1; last >= 0 && operands[last].Kind == shell.Literal && operands[last].Text != "-" {
				next = in.enter(operands[last].Text)
			} else if last < 0 || operands[last].Text == "-" {
				f.add(Path{Source: Source{m.name, "cd", c.program, true}, Problem: Home, ExpectsRelative: true}, in)
			}
			if command.Settles {
				in = nil
			}
			in = in.and(next)
		}
	}
}

func (c invocation) takesFile(w shell.Word) bool {
	if isOption(w.Text) || strings.Trim(w.Text, "0123456789+-") == "" {
		return false
	}
	return takesOnlyFiles[c.program] || strings.HasPrefix(w.Text, "@") && w.Kind == shell.Computed ||
		takesFiles[c.program] && (w.Kind == shell.Computed || strings.ContainsAny(w.Text, "./"))
}

var (
	harmlessDevice = lazyregexp.New(`^/dev/(null|zero|u?random|tty|std(in|out|err)|fd/([012]|63))$`)
	remoteURL      = lazyregexp.New(`^(--?[\w-]+=)?[A-Za-z][\w+.-]+://[^/]`)
	attachedValue  = lazyregexp.New(`^(?:--?[\w-]+=|-[A-Za-z]+)(.{2,})$`)
)

func (f *pathFinder) addWord(p Path, w shell.Word, in folders) {
	p.Value, p.ExpectsRelative = w.Text, true
	texts, ok := []string{w.Text}, true
	if w.Kind == shell.Pattern {
		texts, ok = expandBraces(w.Text)
	}
	if w.Kind == shell.Computed || !ok {
		p.Spellings, p.Problem, p.Guess = []string{w.Text}, RunTime, p.Guess && ok
		f.add(p, in)
		return
	}
	for _, text := range texts {
		if remoteURL.MatchString(text) && !fileScheme.MatchString(text) && !strings.Contains(text, "=file:") && !parentStep.MatchString(text) {
			continue
		}
		for i, piece := range pieces(text) {
			found := p
			found.Guess = (p.Guess || i > 0) && !looksLikePath(piece)
			found.Spellings = []string{piece}
			switch {
			case piece == "" || harmlessDevice.MatchString(piece) || found.Guess && !mayBeName(piece):
				continue
			case fileScheme.MatchString(piece):
				if found.Spellings = uriSpellings(piece); found.Spellings == nil {
					found.Problem = Unclear
				}
			case w.Kind == shell.Pattern:
				found.Spellings = append(found.Spellings, climbing(piece)...)
			}
			f.add(found, in)
		}
	}
}

// pieces returns a word, and then the parts of it that may be paths, as in --out=FILE, -oFILE,
// key=@FILE and HEAD:FILE.
func pieces(word string) []string {
	all := []string{word}
	if match := attachedValue.FindStringSubmatch(word); match != nil {
		word = match[1]
		all = append(all, word)
	}
	if strings.ContainsAny(word, "=@<:,") && !strings.ContainsAny(word, " \n") && !fileScheme.MatchString(word) && !windowsRoot.MatchString(word) {
		all = append(all, strings.FieldsFunc(word, func(r rune) bool { return strings.ContainsRune("=@<:,", r) })...)
	}
	return all
}

// mayBeName spares options, prose and code a look at the disk.
func mayBeName(word string) bool {
	const longestName = 255
	for name := range strings.SplitSeq(word, "/") {
		if len(name) > longestName {
			return false
		}
	}
	return !isOption(word) && !strings.Contains(word, "\n") && !otherRoot.MatchString(word) && (!onWindows || !strings.ContainsAny(word, `:*?"<>|`))
}

// climbing returns the pattern with ".." for each inner name that matches it, as .* does in older shells.
func climbing(pattern string) []string {
	names, changed := strings.Split(pattern, "/"), false
	for i, name := range names[:len(names)-1] {
		if matches, _ := path.Match(name, ".."); matches && name != ".." && strings.HasPrefix(name, ".") {
			names[i], changed = "..", true
		}
	}
	if !changed {
		return nil
	}
	return []string{strings.Join(names, "/")}
}

var innermostBraces = lazyregexp.New(`\{([^{}]*,[^{}]*)\}`)

// expandBraces returns the words that a{b,c} stands for, unless they are too many.
func expandBraces(word string) (expanded []string, ok bool) {
	const maxSteps = 256
	pending := []string{word}
	for step := 0; len(pending) > 0; step++ {
		word, pending = pending[0], pending[1:]
		span := innermostBraces.FindStringSubmatchIndex(word)
		if span == nil {
			expanded = append(expanded, word)
			continue
		}
		options := word[span[2]:span[3]]
		if step+len(pending)+strings.Count(options, ",") > maxSteps || len(word) > maxFolderLength {
			return nil, false
		}
		for option := range strings.SplitSeq(options, ",") {
			pending = append(pending, word[:span[0]]+option+word[span[1]:])
		}
	}
	return expanded, true
}
