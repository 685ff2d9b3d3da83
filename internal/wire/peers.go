package wire

import "encoding/json"

// A Side is the sender of a message, as policies name it.
type Side string

// The two sides.
const (
	FromClient Side = "client"
	FromServer Side = "server"
)

// Other returns the side that receives what s sends.
func (s Side) Other() Side {
	if s == FromClient {
		return FromServer
	}
	return FromClient
}

// A Caller is who is verified to be behind a connection. The zero value is the local user.
type Caller struct {
	Issuer, Subject string // together they name the caller; a key's name is its subject
	Method          string // how they were verified: "oidc", "key" or "none"
	Groups, Scopes  []string
	Claims          json.RawMessage
}

// A Server is a connection that mcphost has made and must end.
type Server interface {
	Conn
	// Close stops the server and returns its exit status. It ends a blocked
	// Write, and Read fails once what was already sent has been read.
	Close() (status int, err error)
}
