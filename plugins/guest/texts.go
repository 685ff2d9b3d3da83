package guest

import "strings"

// A zone tells who defines the keys in a part of a message.
type zone uint8

const (
	protocol zone = iota
	schema        // JSON Schema, in which any key may be the name of a property
	freeForm      // a tool's own data, in which no key means anything to MCP
)

// zone returns the zone of the value at p.
func (p path) zone() zone {
	if len(p) == 0 {
		return protocol
	}
	switch last := p[len(p)-1]; {
	case last.zone != protocol:
		return last.zone
	case last.key == "structuredContent", last.key == "data",
		last.key == "arguments" && len(p) == 2 && p[0].key == "params":
		return freeForm
	case strings.HasSuffix(last.key, "Schema"):
		return schema
	}
	return protocol
}

// isText reports whether a string at p is for a model or a person to read.
func (p path) isText() bool {
	switch p.key() {
	case "title", "description":
		return true
	case "text", "message", "statusMessage", "instructions", "systemPrompt":
		return p.zone() != schema
	}
	return p.zone() == freeForm
}

// isHandle reports whether a string at p must come back to its sender unchanged.
func (p path) isHandle() bool {
	switch p.key() {
	case "jsonrpc", "id", "method", "requestId", "taskId", "cursor", "nextCursor", "progressToken", "requestState":
		return p.zone() == protocol
	}
	return false
}

// minPayload is longer than any account number that happens to be valid base64.
const minPayload = 40

// isPayload reports whether a string at p, as spelt in the message, is binary.
// Servers also copy content blocks into structuredContent, where only the look
// of a string can tell.
func (p path) isPayload(spelt string) bool {
	key := p.key()
	if key != "data" && key != "blob" {
		return false
	}
	if last := len(p) - 1; last > 0 && p[last].zone == protocol {
		switch p[last-1].key {
		case "content", "contents", "resource":
			return true
		}
	}
	return len(spelt) >= minPayload && isBase64(unescape(spelt))
}

func isBase64(text string) bool {
	for _, c := range []byte(strings.TrimRight(text, "=")) {
		if letter := c | 0x20; (letter < 'a' || letter > 'z') && (c < '/' || c > '9') && c != '+' {
			return false
		}
	}
	return len(text)%4 == 0
}
