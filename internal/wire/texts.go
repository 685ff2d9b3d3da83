package wire

import "bytes"

// A Part is a value together with its position in the protocol, which decides
// what in it is text.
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
	if p.shape == nil {
		return Part{Value: p.Get(name)}
	}
	return Part{p.Get(name), p.shape.keys[name]}
}

// Items yields the elements of p, which share its position.
func (p Part) Items(yield func(Part) bool) {
	for element := range p.Elements() {
		if !yield(Part{element, p.shape}) {
			return
		}
	}
}

// EachText visits, in order, every string in p but binary payloads. Keys count
// too, unless the protocol defines them: a model reads those as well.
func (p Part) EachText(visit func(Value)) { p.shape.walk(p.Value, visit) }

// EachBodyText is EachText for a whole message, leaving out the strings that
// only address it.
func (p Part) EachBodyText(visit func(Value)) {
	for key, value := range p.Members() {
		switch string(key.text()) {
		case "jsonrpc", "id", "method":
		default:
			p.shape.walkMember(p.Value, key, value, visit)
		}
	}
}

func (s *shape) walk(v Value, visit func(Value)) {
	if s == nil || !v.IsArray() {
		s.walkObject(v, visit)
		return
	}
	for element := range v.Elements() {
		s.walkObject(element, visit)
	}
}

func (s *shape) walkObject(v Value, visit func(Value)) {
	if s == nil || !v.IsObject() {
		v.eachString(visit)
		return
	}
	for key, value := range v.Members() {
		s.walkMember(v, key, value, visit)
	}
}

func (s *shape) walkMember(parent, key, value Value, visit func(Value)) {
	child, defined := s.keys[string(key.text())]
	if !defined {
		visit(key)
	}
	if s.role == requestMap {
		child = inputRequestShape(value)
	}
	if !child.isBinary(parent, value) {
		child.walk(value, visit)
	}
}

func (s *shape) isBinary(parent, v Value) bool {
	if s == nil || !v.IsString() {
		return false
	}
	switch s.role {
	case blob:
		return true
	case mediaData:
		kind := parent.Get("type").Text()
		return kind == "image" || kind == "audio"
	case iconSource:
		return bytes.HasPrefix(v.Raw(), []byte(`"data:`))
	default:
		return false
	}
}

// eachString visits every key and string in v, in one pass at any depth.
func (v Value) eachString(visit func(Value)) {
	for i := v.start; i < v.end; {
		quote := bytes.IndexByte(v.doc.raw[i:v.end], '"')
		if quote < 0 {
			return
		}
		start := i + quote
		i = v.doc.endOfValue(start)
		visit(Value{v.doc, start, i})
	}
}
