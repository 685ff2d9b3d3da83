package plugins

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/jsonschema-go/jsonschema"
)

// maxSchemaValues bounds a schema with its references written out. The validator would
// follow a loop of them for ever, and a few nested ones for hours.
const maxSchemaValues = 50_000

// A settingsSchema is the JSON Schema in a manifest.
type settingsSchema struct {
	document  map[string]any
	validator *jsonschema.Resolved
}

func newSettingsSchema(text []byte) (*settingsSchema, error) {
	s := new(settingsSchema)
	if err := json.Unmarshal(text, &s.document); err != nil {
		return nil, errors.New(`"settings" must be an object, with a JSON Schema`)
	}
	delete(s.document, "$id") // errors are to name places by their pointers
	switch draft, _ := s.document["$schema"].(string); {
	case strings.Contains(draft, "json-schema.org/draft-07/schema"):
		s.document["$schema"] = "http://json-schema.org/draft-07/schema#"
	case draft == "", strings.Contains(draft, "json-schema.org/draft/2020-12/schema"):
		delete(s.document, "$schema")
	default:
		return nil, fmt.Errorf(`"settings" is a schema of %.80q; use draft 2020-12 or 7`, draft)
	}
	budget := maxSchemaValues
	err := s.expand(s.document, &budget)
	if err == nil {
		err = s.resolve()
	}
	if err != nil {
		return nil, fmt.Errorf(`the schema in "settings" cannot be used: %w`, err)
	}
	return s, nil
}

func (s *settingsSchema) resolve() error {
	text, err := json.Marshal(s.document)
	if err != nil {
		return err
	}
	var schema jsonschema.Schema
	if err := json.Unmarshal(text, &schema); err != nil {
		return err
	}
	s.validator, err = schema.Resolve(nil) // with no Loader, it fetches nothing
	return err
}

// expand takes from the budget one for each value that a validator might come to.
func (s *settingsSchema) expand(value any, budget *int) error {
	if *budget--; *budget < 0 {
		return errors.New("its references form a loop, or repeat too much; describe less of the settings")
	}
	inner, _ := value.([]any)
	object, _ := value.(map[string]any)
	for key, member := range object {
		text, isText := member.(string)
		// The validator's decoder reads keywords in any case.
		switch key = strings.ToLower(key); {
		case isText && (key == "$dynamicref" || key == "$id"):
			return errors.New("it has a $dynamicRef or an inner $id; use $ref and $defs")
		case isText && key == "$ref":
			pointer, local := strings.CutPrefix(text, "#")
			if member = s.at(pointer); !local || member == nil || strings.Contains(pointer, "%") {
				return fmt.Errorf("the $ref %.80q is not a pointer into it, such as #/$defs/NAME", text)
			}
		}
		inner = append(inner, member)
	}
	for _, member := range inner {
		if err := s.expand(member, budget); err != nil {
			return err
		}
	}
	return nil
}

// at returns the part of the schema at a JSON Pointer, or nil.
func (s *settingsSchema) at(pointer string) any {
	if !jsontext.Pointer(pointer).IsValid() {
		return nil
	}
	var value any = s.document
	for token := range jsontext.Pointer(pointer).Tokens() {
		object, _ := value.(map[string]any)
		array, _ := value.([]any)
		value = object[token]
		if i, err := strconv.Atoi(token); err == nil && 0 <= i && i < len(array) {
			value = array[i]
		}
	}
	return value
}

func (s *settingsSchema) check(settings []byte) error {
	var value any
	if err := json.Unmarshal(settings, &value); err != nil {
		return settingsError(fmt.Sprintf("its settings cannot be checked (%v); correct them", err))
	}
	if err := s.validator.Validate(value); err != nil {
		return settingsError("its settings do not fit its manifest: " + string(printable([]byte(s.describe(err)))))
	}
	return nil
}

// describe rewords the validator's error, which names places in the schema rather than
// in the settings, and quotes values, which may be secret.
func (s *settingsSchema) describe(err error) string {
	var path, pointer string
	for inner := errors.Unwrap(err); inner != nil; err, inner = inner, errors.Unwrap(inner) {
		step, isStep := strings.CutPrefix(strings.TrimSuffix(err.Error(), ": "+inner.Error()), "validating ")
		if !isStep {
			break
		}
		if step == "root" {
			step = ""
		}
		switch within, _ := strings.CutPrefix(step, pointer); {
		case strings.HasPrefix(within, "/properties/"):
			path += "." + jsontext.Pointer(within).LastToken()
		case strings.HasPrefix(within, "/items"), strings.HasPrefix(within, "/prefixItems/"):
			path += "[*]"
		case within == "/additionalProperties", strings.HasPrefix(within, "/patternProperties/"):
			path += ".*"
		}
		pointer = step
	}
	subject := cmp.Or(strings.TrimPrefix(path, "."), "the settings")
	schema, _ := s.at(pointer).(map[string]any)
	if keys, ok := strings.CutPrefix(err.Error(), "unexpected additional properties "); ok {
		properties, _ := schema["properties"].(map[string]any)
		known := cmp.Or(strings.Join(slices.Sorted(maps.Keys(properties)), ", "), "none")
		return fmt.Sprintf("unknown key %s in %s; the known keys are: %s", strings.Trim(keys, "[]"), subject, known)
	}
	if keys, ok := strings.CutPrefix(err.Error(), "required: missing properties: "); ok {
		return fmt.Sprintf("%s must have %s", subject, strings.Trim(keys, "[]"))
	}
	keyword, _, _ := strings.Cut(err.Error(), ":")
	rule, _ := json.Marshal(schema[keyword]) // it was JSON
	switch {
	case schema[keyword] == nil:
		return subject + " must fit the schema that `mcphost plugin check` shows"
	case keyword == "type":
		return fmt.Sprintf("%s must be of the type %s", subject, rule)
	case keyword == "enum":
		return fmt.Sprintf("%s must be one of %.400s", subject, rule)
	}
	return fmt.Sprintf("%s must fit %q: %.400s", subject, keyword, rule)
}
