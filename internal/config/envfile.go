package config

import (
	"regexp"
	"strings"
	"sync"

	"github.com/mcphost/mcphost/internal/config/dialect"
)

// envStatement matches a blank line, a comment or an assignment. Its groups are the name,
// and the value in double, single or no quotes. The dotenv libraries give no line for an
// error, and drop the backslashes of a Windows path and the $WORD of a password.
var envStatement = sync.OnceValue(func() *regexp.Regexp {
	const (
		comment = `(?:#.*)?`
		quoted  = `[ \t]*(?:"((?:\\.|[^"\\]|\\\n)*\\?)"|'([^']*)')[ \t]*` + comment
		bare    = `([ \t]*[^"'\s].*?)??(?:[ \t]+` + comment + `)?`
	)
	return regexp.MustCompile(`^[ \t]*(?:` + comment + `|(?:export[ \t]+)?([\w.-]+)[ \t]*=(?:` + quoted + `|` + bare + `))\n`)
})

func (r *reader) envFile(n dialect.Node) map[string]string {
	defer r.at(inPath)()
	path := resolve(r.clientFolder(), r.text(n))
	r.callersFile = r.usesCaller
	if len(r.problems) > 0 || r.callersFile && r.callerID == "" {
		return nil
	}
	text, err := r.readNamed(path)
	if err != nil {
		r.problem(n, "%w", err)
		return nil
	}
	values, unescape := map[string]string{}, strings.NewReplacer(`\n`, "\n", `\r`, "\r", `\"`, `"`, `\\`, `\`)
	for rest, line := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)+"\n", 1; rest != ""; {
		match := envStatement().FindStringSubmatch(rest)
		if match == nil || strings.Contains(match[0], "\x00") { // it is not quoted, since it may be a secret
			r.problem(n, "%s:%d: this line is not understood; write NAME=VALUE or a # comment, and close its quotes", path, line)
			return nil
		}
		if match[1] != "" {
			values[match[1]] = unescape.Replace(match[2]) + match[3] + strings.TrimSpace(match[4])
		}
		rest, line = rest[len(match[0]):], line+strings.Count(match[0], "\n")
	}
	return values
}
