package opa

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/storage"
	"github.com/open-policy-agent/opa/v1/storage/inmem"
)

// documents are the data that one source's rules read but do not define: its data files and the settings.
type documents struct {
	root *ast.Term

	// Nothing writes to the store, so all evaluations share one read transaction.
	store       storage.Store
	transaction storage.Transaction
}

func newDocuments(data, settings ast.Object) *documents {
	root := ast.NewObject(ast.Item(settingsRoot[1], ast.NewTerm(settings)))
	data.Foreach(root.Insert)
	store := inmem.NewFromASTObject(root)
	return &documents{ast.NewTerm(root), store, storage.NewTransactionOrDie(context.Background(), store)}
}

// at returns the value that a constant reference into data names, or nil.
func (d *documents) at(ref ast.Ref) *ast.Term {
	value, err := d.root.Value.Find(ref[1:])
	if err != nil {
		return nil
	}
	return ast.NewTerm(value)
}

func isDataFile(path string) bool {
	return slices.Contains([]string{"data.json", "data.yaml", "data.yml"}, filepath.Base(path))
}

// addDataFile puts the file's value at the path of its folder, as `opa build --bundle` does.
func (c *contents) addDataFile(path string, text []byte, ps *problems) {
	value, err := parseData(path, bytes.TrimPrefix(text, []byte("\ufeff")))
	if flaw, ok := errors.AsType[lineError](err); ok {
		ps.add(place{path, flaw.line}, "%s", flaw.text)
		return
	} else if err != nil {
		ps.add(inFile(path), "%v; correct the file", err)
		return
	}
	if folder, _ := filepath.Rel(c.name, filepath.Dir(path)); folder != "." { // the file was found under c.name
		for _, key := range slices.Backward(strings.Split(folder, string(filepath.Separator))) {
			value = ast.ObjectTerm(ast.Item(ast.StringTerm(key), value))
		}
	}
	c.addData(path, value, ps)
}

var errNoValue = errors.New("it holds no value, not even {}")

func parseData(path string, text []byte) (*ast.Term, error) {
	if bytes.IndexByte(text, 0) >= 0 {
		return nil, errors.New("the text is UTF-16 or binary, not UTF-8")
	} else if len(bytes.TrimSpace(text)) == 0 {
		return nil, errNoValue
	} else if line := lineNotInUTF8(string(text)); line > 0 {
		return nil, lineError{line, notUTF8}
	}
	if filepath.Ext(path) != ".json" {
		return parseYAML(text)
	}
	value, err := convertJSON(context.Background(), text, everything)
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		line := 1 + bytes.Count(text[:min(int(syntax.ByteOffset), len(text))], []byte("\n"))
		return nil, lineError{line, fmt.Sprintf("not JSON: %v; correct the file", syntax.Err)}
	}
	return value, err
}

func (c *contents) addData(path string, value *ast.Term, ps *problems) {
	object, ok := value.Value.(ast.Object)
	switch {
	case !ok:
		ps.add(inFile(path), "data at the top must be an object, but is %s; move the file to a subfolder, whose name it then takes", kindOfValue(value.Value))
	case object.Get(settingsRoot[1]) != nil:
		ps.add(inFile(path), "data.settings comes only from --set and the config; give this data another name")
	case object.Get(entryRoot[1]) != nil:
		ps.add(inFile(path), "data.mcphost is for rules only; give this data another name")
	default:
		merged, ok := c.data.Merge(object)
		if !ok {
			ps.add(inFile(path), "another data file has a value at the same path; keep one of them")
			return
		}
		c.data = merged
	}
}

// checkOverlaps reports rules whose place a data file has taken, since OPA would prefer the data.
func (s *source) checkOverlaps(ps *problems) {
	for _, rule := range s.rules() {
		path := rule.Ref().GroundPrefix()
		for length := 2; length <= len(path) && !path.HasPrefix(settingsRoot); length++ {
			value := s.data.at(path[:length])
			if value != nil && (length == len(path) || kindOfValue(value.Value) != objectKind) {
				ps.add(at(rule.Location), "%s is also in a data file; rename the rule or the data", path[:length])
			}
		}
	}
}

var settingsRoot = ast.DefaultRootRef.Append(ast.StringTerm("settings"))

func parseSettings(raw map[string]json.RawMessage, ps *problems) ast.Object {
	settings := ast.NewObject()
	for key, text := range raw {
		value, err := convertJSON(context.Background(), text, everything)
		if err != nil {
			ps.add(inFile("--set "+key), "%v; give one valid JSON value", err)
			continue
		}
		settings.Insert(ast.StringTerm(key), withHome(key, value))
	}
	return settings
}

// ReadsSetting reports whether a rule may read data.settings[key].
func (s *Set) ReadsSetting(key string) bool { return s.settings.overlaps([]string{key}) }

// UnreadSetting returns the load error for a key that none of the sets reads, or nil if one does.
// file is the config that sets it, or "" for a flag.
func UnreadSetting(key, file string, sets ...*Set) error {
	var ps problems
	checkRead(key, file, &Join(sets...).settings, &ps)
	return ps.err()
}

// checkRead reports a setting that changes nothing, which is what a misspelt optional one does.
func checkRead(key, file string, reads *selection, ps *problems) {
	if reads.overlaps([]string{key}) {
		return
	}
	read := slices.Sorted(maps.Keys(reads.fields))
	otherwise := "remove it, or add the policy that it is meant for"
	if len(read) > 0 {
		otherwise = "remove it, or use one of " + strings.Join(read, ", ")
	}
	remedy := suggest(key, read, otherwise)
	if outer, _, dotted := strings.Cut(key, "."); dotted && slices.Contains(read, outer) {
		remedy = "a dot does not nest, so give " + outer + " a JSON object"
	}
	if file != "" {
		ps.add(inFile(file), "no policy reads the setting %q; %s", key, remedy)
	} else {
		ps.add(inFile("--set "+key), "no policy reads this setting; %s", remedy)
	}
}

func stringKeys(object ast.Object) []string {
	var keys []string
	for _, key := range object.Keys() {
		if text, ok := key.Value.(ast.String); ok {
			keys = append(keys, string(text))
		}
	}
	return keys
}
