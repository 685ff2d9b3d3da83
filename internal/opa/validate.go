package opa

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Validate checks an input that mcphost did not build against the schema of p. Rego takes a missing
// field as undefined, so a deny rule that reads it would not fire.
//
// The error has a line for each unknown field, and for each field that a rule reads and that is
// missing or of the wrong type. Only secrets may be missing: the caller must then compute it.
func (s *Set) Validate(p Point, in Input) error {
	if err := p.check(); err != nil {
		return err
	}
	reads := &selection{}
	if g := s.gates[p]; g != nil {
		reads.merge(&g.reads)
	}
	if reads.field("secrets") != nil && len(in["secrets"]) == 0 {
		for _, name := range p.ScannedFields() {
			reads.enter(name).whole = true
		}
	}
	v := &validator{point: p}
	v.object("input", in, inputSchemas[p]().root, reads)
	v.outcome(in, reads)
	return errors.Join(v.errs...)
}

// ScannedFields returns the input fields whose secrets input.secrets lists at p.
func (p Point) ScannedFields() []string {
	switch p {
	case Call:
		return []string{"arguments"}
	case Result:
		return []string{"result", "error"}
	case Message:
		return []string{"params", "result", "error"}
	default:
		return nil
	}
}

// A validator collects what is wrong with one input. In its methods, reads is what rules read of
// the value at path, or nil for nothing.
type validator struct {
	point Point
	errs  []error
}

func (v *validator) report(path, problem, remedy string) {
	v.errs = append(v.errs, fmt.Errorf("%s: %s %s; %s", v.point.packageName(), path, problem, remedy))
}

// object checks the members of an object whose schema lists them all. It leaves the optional ones
// alone, since mcphost passes those on as the client or the server sent them.
func (v *validator) object(path string, members map[string]json.RawMessage, s *schema, reads *selection) {
	for _, name := range slices.Sorted(maps.Keys(members)) {
		if s.Properties[name] == nil {
			v.report(path+"."+name, "does not exist", suggestField(name, slices.Sorted(maps.Keys(s.Properties))))
		}
	}
	for _, name := range s.Required {
		var read *selection
		if reads != nil {
			read = reads.field(name)
		}
		text := members[name]
		switch {
		case len(text) > 0:
			v.value(path+"."+name, text, s.Properties[name], read)
		case name == factsField && reads.fields[name] == nil: // no rule names it, and most callers have no plugins
		case read != nil && name != "secrets":
			v.report(path+"."+name, "is missing, but a rule needs it", "give it as a JSON "+s.Properties[name].Type)
		}
	}
}

func (v *validator) value(path string, text json.RawMessage, s *schema, reads *selection) {
	want := s.Type
	if want == "integer" {
		want = "number"
	}
	if got := jsonType(text); got != want {
		if reads != nil {
			v.report(path, "has the wrong type ("+got+")", "give it as a JSON "+s.Type)
		}
		return
	}
	switch {
	case s.Properties != nil:
		var members map[string]json.RawMessage
		if v.decode(path, text, &members) {
			v.object(path, members, s, reads)
		}
	case s.Additional != nil && reads != nil:
		var members map[string]json.RawMessage
		if v.decode(path, text, &members) {
			for _, name := range slices.Sorted(maps.Keys(members)) {
				v.value(fmt.Sprintf("%s[%q]", path, name), members[name], s.Additional, reads.field(name))
			}
		}
	case s.Items != nil:
		var items []json.RawMessage
		if v.decode(path, text, &items) {
			for i, item := range items {
				v.value(fmt.Sprintf("%s[%d]", path, i), item, s.Items, reads)
			}
		}
	case s.Enum != nil && reads != nil:
		var word string
		if v.decode(path, text, &word) && !slices.Contains(s.Enum, word) {
			v.report(path, fmt.Sprintf("cannot be %q", word), suggestOneOf(word, s.Enum))
		}
	}
}

// outcome checks what the schemas cannot say: a response has a result or an error.
func (v *validator) outcome(in Input, reads *selection) {
	isResponse := v.point == Result || v.point == Message && string(bytes.TrimSpace(in["kind"])) == `"response"`
	isRead := reads.field("result") != nil || reads.field("error") != nil
	if isResponse && isRead && len(in["result"]) == 0 && len(in["error"]) == 0 {
		v.report("input.result", "and input.error are both missing, but a rule needs them", "give the one that the response has")
	}
}

// decode reports whether text could be read into target. It accepts the same text as a converter.
func (v *validator) decode(path string, text json.RawMessage, target any) bool {
	err := jsonv2.Unmarshal(text, target, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		v.report(path, "is not valid JSON", err.Error())
	}
	return err == nil
}

// jsonType names the type of a value by its first byte.
func jsonType(text json.RawMessage) string {
	switch jsontext.Value(text).Kind() {
	case '{':
		return "object"
	case '[':
		return "array"
	case '"':
		return "string"
	case '0':
		return "number"
	case 't', 'f':
		return "boolean"
	case 'n':
		return "null"
	default:
		return "not JSON"
	}
}

// suggestField is suggestOneOf, but also knows abbreviations, such as args for arguments.
func suggestField(name string, known []string) string {
	for _, candidate := range known {
		if abbreviates(name, candidate) {
			return suggest(name, known, "did you mean "+candidate+"?")
		}
	}
	return suggestOneOf(name, known)
}

// abbreviates reports whether short is the first letter of long and some of the others, in order.
func abbreviates(short, long string) bool {
	if short == "" || short[0] != long[0] {
		return false
	}
	for _, letter := range short {
		_, rest, found := strings.Cut(long, string(letter))
		if !found {
			return false
		}
		long = rest
	}
	return true
}
