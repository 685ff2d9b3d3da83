package wire

import (
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
)

// A Part is a value together with its position in the protocol, which decides
// what the strings in it are for.
type Part struct {
	Value
	shape *shape
}

// Whole returns the message as a Part. A response is read under its request's
// method.
func (m *Message) Whole(method string) Part { return Part{m.Root, shapeOf(m.Kind, method)} }

// ToolDefinition returns one element of a tool list as a Part.
func ToolDefinition(v Value) Part {
	return Part{v, methods[MethodListTools].response.keys["result"].keys["tools"]}
}

// InputRequest returns one entry of inputRequests as a Part.
func InputRequest(v Value) Part { return Part{v, inputRequestShape(v)} }

// Member returns the member of p with this name.
func (p Part) Member(name string) Part {
	value := p.Get(name)
	child, _ := p.shape.child(name, func() Value { return value })
	return Part{value, child}
}

// Items yields the elements of p, which share its position.
func (p Part) Items(yield func(Part) bool) {
	for element := range p.Elements() {
		if !yield(Part{element, p.shape}) {
			return
		}
	}
}

// At returns the part that a JSON Pointer names, starting from p.
func (p Part) At(pointer string) Part {
	if !jsontext.Pointer(pointer).IsValid() {
		return Part{}
	}
	for token := range jsontext.Pointer(pointer).Tokens() {
		parent, i := p, 0
		p = parent.Member(token)
		for element := range parent.Items {
			if strconv.Itoa(i) == token {
				p = element
				break
			}
			i++
		}
	}
	return p
}

// IsData reports whether any value could stand in the place of p, as far as the
// protocol goes.
func (p Part) IsData() bool { return p.shape == nil }

// IsPayload reports whether p is where the protocol puts base64.
func (p Part) IsPayload() bool {
	return p.IsString() && p.shape != nil && (p.shape.role == blob || p.shape.role == mediaData)
}

// child returns the shape of a member, and whether the protocol defines its name.
func (s *shape) child(name string, value func() Value) (*shape, bool) {
	switch {
	case s == nil:
		return nil, false
	case s.role == requestMap:
		return inputRequestShape(value()), false
	}
	child, defined := s.keys[name]
	return child, defined
}
