package main

import (
	"cmp"
	"fmt"
	"go/ast"
	"go/types"
	"os"
	"os/exec"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// storedFormats describes what the test finds in the source: each state.File by
// its package and type, and each other package that writes files. In a sample's
// path, N stands for the version.
var storedFormats = map[string]struct{ name, sample string }{
	"internal/state/approval Details":           {"approval details", "internal/state/approval/testdata/details-vN.json"},
	"internal/state/approval index":             {"approval index", "internal/state/approval/testdata/index-vN.json"},
	"internal/state/audit":                      {"audit log", "internal/state/audit/testdata/vN.jsonl"},
	"internal/state/audit position":             {"audit cursor", "internal/state/audit/testdata/cursor-vN.json"},
	"internal/fleet BundleStatus":               {"bundle status", "internal/fleet/testdata/bundle-vN.json"},
	"internal/fleet enrolment":                  {"enrolment for reports", "internal/fleet/testdata/enrolment-vN.json"},
	"internal/config grant":                     {"project trust", "internal/config/testdata/trust-vN.json"},
	"internal/transport/credentials record":     {"sign-in tokens", "internal/transport/credentials/testdata/vN.json"},
	"internal/engine":                           {"debug log", "internal/engine/testdata/debug-vN.jsonl"},
	"internal/transport/local answers":          {"lazy server's answers", "internal/transport/local/testdata/answers-vN.json"},
	"cmd/mcphost/internal/install originals":    {"entries before install", "cmd/mcphost/internal/install/testdata/originals-vN.json"},
	"cmd/mcphost/internal/install additions":    {"additions for a hook", "cmd/mcphost/internal/install/testdata/additions-vN.json"},
	"internal/state/pin record":                 {"pins", "internal/state/pin/testdata/vN.json"},
	"internal/state/postgres":                   {"store's tables", "internal/state/postgres/testdata/tables-vN.sql"},
	"internal/state/recording":                  {"recording", "internal/engine/testdata/recording-vN.jsonl"},
	"internal/guard/history labelFile":          {"session labels", "internal/guard/history/testdata/labels-vN.json"},
	"internal/transport/serve":                  {"callers' keys", "internal/transport/serve/testdata/keys-vN.json"},
	"internal/transport/serve ownKey":           {"generated key", "internal/transport/serve/testdata/own-key-vN.json"},
	"internal/guard/history":                    {"caller's history", "internal/guard/history/testdata/caller-vN.jsonl"},
	"internal/state keyRecord":                  {"key", "internal/state/testdata/key-vN.json"},
	"internal/transport/sandbox/suggest Record": {"sandbox record", "internal/transport/sandbox/suggest/testdata/vN.json"},
	"internal/state/status Report":              {"status", "internal/state/status/testdata/vN"},
}

// formatless are the packages that open files, but for no format that must last.
var formatless = []string{
	"cmd/mcphost", "cmd/mcphost/internal/install", "cmd/mcphost/internal/fetch", "cmd/mcphost/internal/scaffold", // the user's own files
	"plugins/internal/cache", "plugins/internal/sandbox", // compiled code, keyed by what compiled it
	"proctree", "proctree/internal/keeper", // scripts and /proc
	"internal/transport/sandbox", "internal/transport/sandbox/internal/helper", // decoys and /proc
	"internal/transport/sandbox/egress", // certificates for one run
}

// Every version up to the current one must still open, so each has a line and a sample.
func TestSurfaceOfFormats(t *testing.T) {
	var lines []string
	for key, current := range findFormats(t) {
		format, known := storedFormats[key]
		switch {
		case !known:
			t.Errorf("%s writes files; list it in storedFormats or formatless", key)
			continue
		case current < 1:
			t.Errorf("%s needs a constant version", key)
		}
		for version := 1; version <= current; version++ {
			lines = append(lines, fmt.Sprintf("%s, version %d", format.name, version))
			wantSampleInUse(t, strings.Replace(format.sample, "vN", "v"+strconv.Itoa(version), 1))
		}
	}
	wantPinned(t, "formats.txt", lines)
}

func wantSampleInUse(t *testing.T, sample string) {
	if _, err := os.Stat(path.Join(repository, sample)); err != nil {
		t.Errorf("each version of a format needs a sample: %v", err)
	}
	folder, name, _ := strings.Cut(sample, "/testdata/")
	for literal := range nodesOf[*ast.BasicLit](parsePackage(t, folder).tests) {
		if literal.Value == strconv.Quote("testdata/"+name) {
			return
		}
	}
	t.Errorf("no test opens %s", sample)
}

// findFormats returns the current version of each format, or 0 if it has none.
func findFormats(t *testing.T) map[string]int {
	list := exec.Command("go", "list", "-deps", "-f", "{{.ImportPath}}", ".")
	list.Stderr = t.Output()
	packages, err := list.Output()
	stopOn(t, err)
	formats := map[string]int{}
	for name := range strings.FieldsSeq(string(packages)) {
		folder, ours := strings.CutPrefix(name, modulePath)
		if !ours {
			continue
		}
		p := parsePackage(t, folder)
		versions := p.stateFiles()
		if p.writesFiles() && folder != "internal/state" && !slices.Contains(formatless, folder) || folder == "internal/state/postgres" {
			versions[""] = "version"
		}
		for typeName, version := range versions {
			formats[strings.TrimSpace(folder+" "+typeName)], _ = strconv.Atoi(cmp.Or(p.constants()[version].literal, version))
		}
	}
	return formats
}

var stateFileType = regexp.MustCompile(`^(?:state\.)?File\[(\w+)\]$`)

// stateFiles returns the Version of each state.File[T], by T.
func (p sourcePackage) stateFiles() map[string]string {
	versions := map[string]string{}
	for literal := range nodesOf[*ast.CompositeLit](p.files) {
		match := stateFileType.FindStringSubmatch(types.ExprString(literal.Type))
		if match == nil || len(literal.Elts) == 0 { // as returned with an error
			continue
		}
		versions[match[1]] = ""
		for _, element := range literal.Elts {
			if field, ok := element.(*ast.KeyValueExpr); ok && types.ExprString(field.Key) == "Version" {
				versions[match[1]] = types.ExprString(field.Value)
			}
		}
	}
	return versions
}

func (p sourcePackage) writesFiles() bool {
	for call := range nodesOf[*ast.CallExpr](p.files) {
		if slices.Contains([]string{"os.Create", "os.CreateTemp", "os.OpenFile", "os.WriteFile"}, types.ExprString(call.Fun)) {
			return true
		}
	}
	return false
}
