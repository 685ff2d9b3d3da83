package guest

import (
	"cmp"
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
)

// decodeSettings words its errors for an operator, who does not see Go types.
func decodeSettings(text string, settings any) error {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.DisallowUnknownFields()
	decoder.UseNumber()
	err := decoder.Decode(settings)
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("%s must be %s; got %s", cmp.Or(mismatch.Field, "the settings"), describe(mismatch.Type), mismatch.Value)
	}
	if err != nil {
		// The decoder has no type for this error.
		if key, ok := strings.CutPrefix(err.Error(), "json: unknown field "); ok {
			known := knownKeys(reflect.TypeOf(settings), map[reflect.Type]bool{})
			slices.Sort(known)
			return fmt.Errorf("unknown key %s; the known keys are: %s", key, cmp.Or(strings.Join(slices.Compact(known), ", "), "none"))
		}
		return err
	}
	for _, candidate := range []any{settings, reflect.ValueOf(settings).Elem().Interface()} { // S may be a pointer itself
		if s, ok := candidate.(interface{ Validate() error }); ok {
			return s.Validate()
		}
	}
	return nil
}

func describe(t reflect.Type) string {
	if reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]()) {
		return "a string"
	}
	switch t.Kind() {
	case reflect.Pointer:
		return describe(t.Elem())
	case reflect.Struct, reflect.Map:
		return "an object"
	case reflect.Slice, reflect.Array:
		return "an array"
	case reflect.String:
		return "a string"
	case reflect.Bool:
		return "true or false"
	default:
		return "a number that fits " + t.Kind().String()
	}
}

// knownKeys returns the keys of all the structs within t.
func knownKeys(t reflect.Type, seen map[reflect.Type]bool) (keys []string) {
	if seen[t] {
		return nil
	}
	seen[t] = true
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
		return knownKeys(t.Elem(), seen)
	case reflect.Struct:
		for _, field := range reflect.VisibleFields(t) {
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			if field.IsExported() && name != "-" && (name != "" || !field.Anonymous) {
				keys = append(append(keys, cmp.Or(name, field.Name)), knownKeys(field.Type, seen)...)
			}
		}
	default:
	}
	return keys
}
