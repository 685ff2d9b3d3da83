// Package batch builds the command line that runs a .cmd or .bat file on
// Windows. It is portable so that it can be tested anywhere.
//
// cmd.exe parses the line, and parses the arguments again wherever the script
// says %*. Carets would be used up by the first pass, but quotes protect
// through both. Whatever quotes cannot protect is refused.
package batch

import (
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf16"
)

// maxLine is cmd.exe's limit, in UTF-16 units.
const maxLine = 8191

// IsScript reports whether Windows would hand path to cmd.exe.
func IsScript(path string) bool {
	// Windows ignores dots and spaces at the end of a name.
	name := strings.ToLower(strings.TrimRight(path, ". "))
	return strings.HasSuffix(name, ".cmd") || strings.HasSuffix(name, ".bat")
}

// CommandLine returns the command line for cmd.exe that runs script with args.
// Errors give an argument's position and not its text, which may be a secret.
func CommandLine(script string, args []string) (string, error) {
	words := make([]string, 0, 1+len(args))
	percents := 0
	for i, word := range append([]string{script}, args...) {
		// A variable needs two percent signs, in any words; one alone is literal.
		percents += strings.Count(word, "%")
		switch {
		case strings.Contains(word, `"`):
			return "", refusal(i, "a double quote")
		case strings.ContainsFunc(word, unicode.IsControl):
			return "", refusal(i, "a line break or other control character")
		case percents > 1:
			return "", refusal(i, "the command's second percent sign")
		case i == 0 || word == "" || strings.ContainsFunc(word, needsQuotes):
			word = quote(word)
		}
		words = append(words, word)
	}
	// No AutoRun commands, no !variables!, and strip just the outer quotes.
	line := `cmd.exe /d /e:on /v:off /s /c "` + strings.Join(words, " ") + `"`
	if len(utf16.Encode([]rune(line))) > maxLine {
		return "", errors.New("its arguments are longer than cmd.exe allows for a .cmd or .bat file")
	}
	return line, nil
}

func needsQuotes(r rune) bool {
	return r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune(`-_./\:@+`, r)
}

// quote doubles trailing backslashes, or the program that the script runs
// would take the closing quote as escaped.
func quote(word string) string {
	backslashes := word[len(strings.TrimRight(word, `\`)):]
	return `"` + word + backslashes + `"`
}

func refusal(position int, what string) error {
	where := "its path"
	if position > 0 {
		where = fmt.Sprintf("argument %d", position)
	}
	return fmt.Errorf("%s contains %s, which cannot be passed safely to a .cmd or .bat file; "+
		"run the program that the file starts instead", where, what)
}
