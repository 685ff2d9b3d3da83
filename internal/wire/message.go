package wire

import (
	"bytes"
	"errors"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// Kind tells requests, notifications and responses apart.
type Kind string

// The kinds of message.
const (
	Request      Kind = "request"
	Notification Kind = "notification"
	Response     Kind = "response"
)

// A Message is one JSON-RPC message. It is read-only.
type Message struct {
	Kind   Kind
	ID     ID
	Method string // empty in a response

	// Fault says why the message must not be forwarded. If it is set, the
	// fields above are a best guess and those below are empty but for Stats.Bytes.
	Fault error

	Root, Params, Result, Error Value
	Stats                       Stats
}

// Raw returns the message's text.
func (m *Message) Raw() []byte { return m.Root.doc.raw }

// A Packet is what one line holds: a message, a batch, or noise.
type Packet struct {
	Messages []*Message // none if the line is not JSON-RPC
	Batch    bool
	Raw      []byte // the line; only its start if it was too large
	Size     int    // bytes read, with the line ending
	Fault    error  // why a line without messages could not be read, if known

	root Value
}

// Parse reads one line, which it takes over.
func Parse(line []byte, bounds Stats) Packet {
	size := len(line)
	line = tidy(line)
	text := bytes.TrimLeft(line, jsonSpace)
	if len(text) == 0 || text[0] != '{' && text[0] != '[' {
		return Packet{Raw: line, Size: size, Fault: ErrNotJSON}
	}
	p := Packet{Batch: text[0] == '[', Size: size}
	var options []jsontext.Options
	if p.Batch { // a duplicate key is the fault of its own member only
		options = append(options, jsontext.AllowDuplicateNames(true))
	}
	root, stats, err := scan(line, bounds, options...)
	if errors.Is(err, ErrNotJSON) {
		if repaired, ok := repairText(line); ok {
			line = repaired
			root, stats, err = scan(line, bounds, options...)
		}
	}
	p.Raw, p.root = line, root
	if err != nil {
		p.Messages, p.Fault = skim(line, err), err
		return p
	}
	flatten(line)
	if p.Batch {
		p.readBatch()
	} else if m := readEnvelope(root, stats); m != nil {
		p.Messages = []*Message{m}
	}
	return p
}

// maxBatch keeps a line of tiny messages from costing many times its size.
const maxBatch = 16_384

var errBatchTooLong = errors.New("its batch has more than 16384 members")

func (p *Packet) readBatch() {
	var members []*Message
	anyProtocol := false
	for element := range p.root.Elements() {
		if len(members) == maxBatch {
			p.Messages, p.Fault, p.root = skim(p.Raw, errBatchTooLong), errBatchTooLong, Value{}
			return
		}
		m := parseOne(element.Raw())
		anyProtocol = anyProtocol || m != nil
		if m == nil {
			m = &Message{Kind: Notification, Fault: errNotRPC}
		}
		members = append(members, m)
	}
	if anyProtocol {
		p.Messages = members
	}
}

// parseOne returns nil if raw is not JSON-RPC.
func parseOne(raw []byte) *Message {
	root, stats, err := scan(raw, Stats{})
	if err != nil {
		return skimOne(raw, err)
	}
	return readEnvelope(root, stats)
}

var (
	errNotRPC    = errors.New("it is not a JSON-RPC message")
	errVersion   = errors.New(`it lacks "jsonrpc":"2.0"`)
	errBadID     = errors.New("its id is neither a string nor a number")
	errBadMethod = errors.New("its method is not a string")
	errMixed     = errors.New("it has a method as well as a result or an error")
	errOutcome   = errors.New("it must have either a result or an error")
)

func readEnvelope(root Value, stats Stats) *Message {
	if !root.IsObject() {
		return nil
	}
	m := &Message{Root: root, Stats: stats}
	var version, id, method Value
	for key, value := range root.Members() {
		switch string(key.text()) {
		case "jsonrpc":
			version = value
		case "id":
			id = value
		case "method":
			method = value
		case "params":
			m.Params = value
		case "result":
			m.Result = value
		case "error":
			m.Error = value
		}
	}
	// Serialisers of structs write null for the half that is not in use.
	if !m.Error.IsSet() {
		m.Error = Value{}
	}
	if !m.Result.IsSet() && (m.Error.Exists() || method.IsSet()) {
		m.Result = Value{}
	}
	m.ID, m.Method = id.ID(), method.Text()
	m.Kind = kindOf(method.IsSet(), m.Method, id)

	var fault error
	switch {
	case version.Text() != "2.0":
		fault = errVersion
	case m.Kind == Response && m.Result.Exists() == m.Error.Exists():
		fault = errOutcome
	case m.Kind == Response:
	case !method.IsString():
		fault = errBadMethod
	case m.Result.Exists() || m.Error.Exists():
		fault = errMixed
	case m.Kind == Request && !m.ID.Valid():
		fault = errBadID
	}
	if fault != nil {
		return skimOne(root.Raw(), fault)
	}
	return m
}

func kindOf(hasMethod bool, method string, id Value) Kind {
	switch {
	case !hasMethod:
		return Response
	case !id.Exists(), !id.IsSet() && strings.HasPrefix(method, "notifications/"):
		return Notification
	}
	return Request
}
