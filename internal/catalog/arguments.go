package catalog

import (
	"errors"
	"fmt"
	"strings"
	"unicode"

	"github.com/mcphost/mcphost/internal/wire"
)

var errNotObject = errors.New("its arguments are not an object")

// CheckArguments reports an argument that a policy and a server could read
// differently: a server that ignores case takes "Path" for the "path" that the
// policy found missing or harmless.
func (t *Tool) CheckArguments(arguments wire.Value) error {
	if arguments.IsSet() && !arguments.IsObject() && !arguments.IsEmptyArray() {
		return errNotObject
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.schema == nil {
		root := t.Definition.Get("inputSchema")
		t.schema = &position{root: root, schemas: []wire.Value{root}}
	}
	t.schema.expand()
	siblings := map[string]string{}
	for key := range arguments.Members() {
		name := key.Text()
		other, clash := siblings[fold(name)]
		if clash && (t.schema.properties[name] == nil || t.schema.properties[other] == nil) {
			return fmt.Errorf("the arguments %.80q and %.80q differ only by case; send one of them", other, name)
		}
		siblings[fold(name)] = name
	}
	return t.schema.check(arguments)
}

// A position is a place in a tool's arguments, with what its schema declares
// there. Positions are expanded when arguments first reach them, since a
// schema may refer to itself.
type position struct {
	root    wire.Value
	schemas []wire.Value // the ones that apply here, until expanded

	properties    map[string]*position
	folded        map[string]bool
	items, others *position
}

// maxSchemas bounds the work that a tangle of references causes at one position.
const maxSchemas = 1000

func (p *position) expand() {
	seenRefs := map[string]bool{}
	for budget := maxSchemas; budget > 0 && len(p.schemas) > 0; budget-- {
		schema := p.schemas[0]
		p.schemas = p.schemas[1:]
		for key, value := range schema.Members() {
			switch key.Text() {
			case "$ref":
				if ref := value.Text(); !seenRefs[ref] && strings.HasPrefix(ref, "#") {
					seenRefs[ref] = true
					p.schemas = append(p.schemas, wire.Part{Value: p.root}.At(ref[1:]).Value)
				}
			case "allOf", "anyOf", "oneOf", "then", "else":
				p.include(value)
			case "items", "prefixItems":
				p.items = p.child(p.items, value)
			case "additionalProperties":
				p.others = p.child(p.others, value)
			case "properties":
				p.declare(value)
			}
		}
	}
	p.schemas = nil
}

func (p *position) declare(properties wire.Value) {
	if p.properties == nil {
		p.properties, p.folded = map[string]*position{}, map[string]bool{}
	}
	for key, schema := range properties.Members() {
		name := key.Text()
		p.properties[name] = p.child(p.properties[name], schema)
		p.folded[fold(name)] = true
	}
}

// child adds schemas to the position c, which it creates if need be.
func (p *position) child(c *position, schemas wire.Value) *position {
	if c == nil {
		c = &position{root: p.root}
	}
	c.include(schemas)
	return c
}

// include adds a schema, or an array of them.
func (p *position) include(schemas wire.Value) {
	if schemas.IsObject() {
		p.schemas = append(p.schemas, schemas)
	}
	for schema := range schemas.Elements() {
		p.schemas = append(p.schemas, schema)
	}
}

func (p *position) check(v wire.Value) error {
	if p == nil || !v.IsObject() && !v.IsArray() {
		return nil
	}
	p.expand()
	if p.items != nil {
		for element := range v.Elements() {
			if err := p.items.check(element); err != nil {
				return err
			}
		}
	}
	for key, value := range v.Members() {
		name := key.Text()
		child := p.properties[name]
		if child == nil {
			if p.folded[fold(name)] {
				return fmt.Errorf("the argument %.80q differs only by case from one that the tool declares; spell it as in the tool's schema", name)
			}
			child = p.others
		}
		if err := child.check(value); err != nil {
			return err
		}
	}
	return nil
}

// fold maps names that some decoder treats as equal to one string. Going
// through both cases also catches ſ, K and the dotless i.
func fold(name string) string {
	return strings.Map(func(r rune) rune { return unicode.ToLower(unicode.ToUpper(r)) }, name)
}
