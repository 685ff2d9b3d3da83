package config

import (
	"cmp"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/mcphost/mcphost/internal/secrets"
)

// variables expands the references of every dialect.
type variables struct {
	workspace string // empty for the working folder
	managed   bool   // nothing may come from the environment
	syntax    syntax
	readFile  func(path string) (string, error)
	fromFile  map[string]string // the entry's envFile

	place       place  // where the text goes
	callerID    string // empty until there is a caller
	keepsCaller bool   // a reference to the caller is left as a mark
	usesCaller  bool   // there has been one
	callersFile bool   // the envFile is each caller's own

	names []string // of the variables that were asked for
	given []string // what the references stood for, as NAME=VALUE
	unset []string // the names that are not set, where the client lets that pass
}

// An expansion is text with its references replaced.
type expansion struct {
	text string
	// stable has no credentials in the place of references, so it can identify a server.
	stable string
}

// What else a shell would expand, such as ${1} or ${name%.*}, is left for the shell.
var reference = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\$?\$\{(?:/|[A-Za-z_]\w*(?::-[^{}]*)?|(?:env|file|caller|input|config|command|workspaceFolder):[^{}]+)\}|\{(?:env|file):[^{}\s"']+\}|\$[A-Za-z_]\w*`)
})

var referenceOrEscape = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\$[$!]|` + reference().String()) })

// expand replaces each reference once: what it stands for is not looked at again.
func (v *variables) expand(text string) (expansion, []error) {
	if v.syntax.none || !strings.ContainsAny(text, "${") {
		return expansion{text, text}, nil
	}
	var expanded, stable strings.Builder
	var errs []error
	copied, pattern := 0, reference
	if v.syntax.escapes {
		pattern = referenceOrEscape
	}
	for _, span := range pattern().FindAllStringIndex(text, -1) {
		written := text[span[0]:span[1]]
		value, secret, err := v.valueOf(written, text)
		if err != nil {
			value, errs = written, append(errs, err)
		}
		expanded.WriteString(text[copied:span[0]] + value)
		if secret {
			value = written
		} else if strings.Contains(value, "://") {
			value = withoutCredentials(value)
		}
		stable.WriteString(text[copied:span[0]] + value)
		copied = span[1]
	}
	return expansion{expanded.String() + text[copied:], stable.String() + text[copied:]}, errs
}

func (v *variables) valueOf(written, text string) (value string, secret bool, err error) {
	switch isBare := !strings.HasSuffix(written, "}"); {
	case strings.HasPrefix(written, "$$"), written == "$!":
		return written[1:], false, nil
	case isBare && v.syntax.bare:
		return v.variable(written, written[1:])
	case isBare:
		return written, false, nil
	case v.managed && !strings.HasPrefix(written, "${caller:"):
		value, err := managedValue(written)
		return value, false, err
	}
	inner := written[strings.IndexByte(written, '{')+1 : len(written)-1]
	switch kind, rest, _ := strings.Cut(inner, ":"); {
	case rest == "" || rest[0] == '-':
		if value, ok := v.predefined(kind); ok {
			return value, false, nil
		}
		return v.variable(written, inner)
	case kind == "env":
		return v.variable(written, rest)
	case kind == "caller":
		value, err := v.callerValue(written, text)
		return value, false, err
	case kind == "file":
		content, err := v.readFile(rest)
		content = strings.TrimSpace(content)
		v.given = append(v.given, "SECRET="+content)
		return content, true, err
	default:
		return "", false, fmt.Errorf("only VS Code can fill in %s; use ${env:NAME} or an envFile, or let VS Code start the server through mcphost install", written)
	}
}

// variable returns the value of NAME or NAME:-DEFAULT, which is the text in a reference.
func (v *variables) variable(written, text string) (value string, secret bool, err error) {
	name, fallback, hasFallback := strings.Cut(text, ":-")
	v.names = append(v.names, name)
	value, set := v.lookup(name)
	if !set && !hasFallback {
		value, ok := v.syntax.unset(written)
		if !ok {
			return "", secrets.IsSecretName(name), fmt.Errorf("the variable %s is not set; set it where mcphost starts, or write ${%[1]s:-DEFAULT}", name)
		}
		if strings.HasSuffix(written, "}") || name == strings.ToUpper(name) { // another $word may be part of a password
			v.unset = append(v.unset, name)
		}
		return value, secrets.IsSecretName(name), nil
	}
	value = cmp.Or(value, fallback)
	v.given = append(v.given, name+"="+value)
	return value, secrets.IsSecretName(name), nil
}

func (v *variables) lookup(name string) (string, bool) {
	value, inFile := v.fromFile[name]
	if own, set := os.LookupEnv(name); set && (!inFile || !v.callersFile) { // all callers would get the same
		return own, true
	}
	return value, inFile
}

func (v *variables) predefined(name string) (string, bool) {
	workspace, err := filepath.Abs(v.workspace)
	switch name {
	case "cwd":
		return workspace, err == nil && v.syntax.cwd
	case "workspaceFolder", "workspaceRoot":
		return workspace, err == nil
	case "workspaceFolderBasename", "workspaceRootFolderName":
		return filepath.Base(workspace), err == nil
	case "userHome":
		home, err := os.UserHomeDir()
		return home, err == nil
	case "pathSeparator", "/":
		return string(filepath.Separator), true
	case "CLAUDE_PLUGIN_ROOT", "CLAUDE_PROJECT_DIR": // Claude Code sets them only for what it starts itself
		return cmp.Or(os.Getenv(name), workspace), err == nil
	}
	return "", false
}

// withoutCredentials drops the password of a URL, and the parameters that are named as secrets.
func withoutCredentials(address string) string {
	u, err := url.Parse(address)
	if err != nil {
		return address
	}
	_, hasPassword := u.User.Password()
	parameters := strings.Split(u.RawQuery, "&")
	open := slices.DeleteFunc(slices.Clone(parameters), isSecretParameter)
	if !hasPassword && len(open) == len(parameters) {
		return address
	}
	u.RawQuery = strings.Join(open, "&")
	return u.Redacted()
}

func isSecretParameter(parameter string) bool {
	name, _, _ := strings.Cut(parameter, "=")
	return secrets.IsSecretName(name)
}
