package main

import (
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"github.com/mcphost/mcphost/examples/policies"
	"github.com/mcphost/mcphost/internal/config/limits"
)

const (
	repository = "../.."
	pinCommand = "go test ./cmd/mcphost -run TestSurface -pin"
)

var pinAdditions = flag.Bool("pin", false, "add what is new to the files in api/")

// wantPinned compares lines with a file in api/. The flag only ever adds to the
// file, so that no promise is withdrawn by habit.
func wantPinned(t *testing.T, name string, lines []string) {
	t.Helper()
	path := filepath.Join(repository, "api", name)
	text, err := os.ReadFile(path)
	if !errors.Is(err, fs.ErrNotExist) {
		stopOn(t, err)
	}
	pinned := strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' || r == '\r' })
	if gone := without(pinned, lines); gone != "" {
		t.Errorf("this breaks the promise of compatibility in docs/internals/releasing.md, since these lines of api/%s no longer hold:%s\n"+
			"Bring them back. Only a line that was never released may be deleted, by hand.", name, gone)
	}
	switch added := without(lines, pinned); {
	case added == "":
	case *pinAdditions:
		all := slices.Compact(slices.Sorted(slices.Values(slices.Concat(pinned, lines))))
		stopOn(t, os.WriteFile(path, []byte(strings.Join(all, "\n")+"\n"), 0o644))
	default:
		t.Errorf("these are not in api/%s:%s\nIf users are to rely on them, run: %s", name, added, pinCommand)
	}
}

// without lists the lines that are not among others.
func without(lines, others []string) (list string) {
	for _, line := range lines {
		if !slices.Contains(others, line) {
			list += "\n\t" + line
		}
	}
	return list
}

func TestSurfaceOfCommands(t *testing.T) {
	var lines []string
	for _, cmd := range allCommands() {
		path := cmd.CommandPath()
		lines = append(lines, path)
		for _, alias := range cmd.Aliases {
			lines = append(lines, cmd.Parent().CommandPath()+" "+alias)
		}
		cmd.LocalFlags().VisitAll(func(f *pflag.Flag) {
			lines = append(lines, fmt.Sprintf("%s --%s %s", path, f.Name, f.Value.Type()))
			if f.Shorthand != "" {
				lines = append(lines, fmt.Sprintf("%s -%s is --%s", path, f.Shorthand, f.Name))
			}
		})
	}
	wantPinned(t, "commands.txt", lines)
}

func TestSurfaceOfNames(t *testing.T) {
	var lines []string
	for _, name := range limits.Names() {
		lines = append(lines, "limit "+name)
	}
	builtins, err := fs.ReadDir(policies.FS, ".")
	stopOn(t, err)
	for _, builtin := range builtins {
		lines = append(lines, "policy builtin:"+builtin.Name())
	}
	kinds := map[string]string{"RefusalCode": "code", "Outcome": "outcome"}
	for _, c := range parsePackage(t, "internal/wire").constants() {
		if kind := kinds[c.typeName]; kind != "" {
			value, err := strconv.Unquote(c.literal)
			stopOn(t, err)
			lines = append(lines, "refusal "+kind+" "+value)
		}
	}
	wantPinned(t, "names.txt", lines)
}
