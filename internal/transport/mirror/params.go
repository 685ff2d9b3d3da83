package mirror

import (
	"errors"
	"slices"
	"strings"

	"github.com/mcphost/mcphost/internal/wire"
)

// Params maps the x-mcp-header names of a tool, in lower case, to the paths
// of their arguments.
type Params map[string][]string

// What can be wrong with an x-mcp-header.
var (
	ErrHeaderName  = errors.New("is not a valid header name")
	ErrHeaderTwice = errors.New("is used twice")
	ErrHeaderType  = errors.New("is not on a string, integer or boolean")
	ErrHeaderPlace = errors.New("is not on a property that only properties lead to")
)

// ReadParams returns the annotations in a tool's definition.
func ReadParams(tool wire.Value) (Params, error) {
	params := Params{}
	return params, params.read(tool.Get("inputSchema"), []string{})
}

// read adds the annotations in a schema. Its path is nil where none may be.
func (a Params) read(schema wire.Value, path []string) error {
	for element := range schema.Elements() {
		if err := a.read(element, nil); err != nil {
			return err
		}
	}
	for key, value := range schema.Members() {
		var err error
		switch keyword := key.Text(); keyword {
		case "x-mcp-header":
			err = a.add(value.Text(), schema.Get("type"), path)
		case "properties":
			err = a.readEach(value, path)
		case "patternProperties", "dependentSchemas", "dependencies", "$defs", "definitions":
			err = a.readEach(value, nil)
		case "items", "prefixItems", "additionalItems", "unevaluatedItems", "contains", "additionalProperties",
			"unevaluatedProperties", "propertyNames", "oneOf", "anyOf", "allOf", "not", "if", "then", "else":
			err = a.read(value, nil)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (a Params) readEach(schemas wire.Value, parent []string) error {
	for name, schema := range schemas.Members() {
		var path []string
		if parent != nil {
			path = append(slices.Clip(parent), name.Text())
		}
		if err := a.read(schema, path); err != nil {
			return err
		}
	}
	return nil
}

func (a Params) add(name string, kind wire.Value, path []string) error {
	switch {
	case len(path) == 0:
		return ErrHeaderPlace
	case !IsToken(name):
		return ErrHeaderName
	case a[strings.ToLower(name)] != nil:
		return ErrHeaderTwice
	case !isPrimitive(kind):
		return ErrHeaderType
	}
	a[strings.ToLower(name)] = path
	return nil
}

// isPrimitive allows null among several types, as it only leaves the header out.
func isPrimitive(kind wire.Value) bool {
	primitive := slices.Contains([]string{"string", "integer", "boolean"}, kind.Text())
	for one := range kind.Elements() {
		if one.Text() != "null" {
			if primitive = isPrimitive(one); !primitive {
				break
			}
		}
	}
	return primitive
}

// Values returns the text for each header that these arguments have a value for.
func (a Params) Values(arguments wire.Value) map[string]string {
	values := map[string]string{}
	for name, path := range a {
		v := arguments
		for _, key := range path {
			v = v.Get(key)
		}
		if text, ok := paramText(v); ok {
			values[name] = text
		}
	}
	return values
}
