package wire

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"os"
	"os/user"
	"slices"
	"strconv"
	"sync"
)

// An Identified is a Conn whose caller is verified again with each request.
type Identified interface {
	// Caller returns the sender of the message that was read last. The issuer and the
	// subject never change, and the pointer changes only when the token does.
	Caller() *Caller
}

var userName = sync.OnceValue(func() string {
	if u, err := user.Current(); err == nil {
		return u.Username
	}
	return strconv.Itoa(os.Getuid()) // a container's user may have no name
})

// IsLocal reports whether c is the user who runs mcphost.
func (c Caller) IsLocal() bool { return c.Method == "local" || c.Method == "" && c.Subject == "" }

// ID returns the subject, or the name of the local user.
func (c Caller) ID() string {
	if c.Subject == "" && c.IsLocal() {
		return userName()
	}
	return c.Subject
}

// Key names the caller in stored state, and is safe as a file name. It must not change.
func (c Caller) Key() string {
	sum := sha256.Sum256([]byte(strconv.Itoa(len(c.Issuer)) + ":" + c.Issuer + c.Subject))
	return hex.EncodeToString(sum[:16])
}

// Is reports whether two callers are the same person, whatever their tokens say besides.
func (c Caller) Is(other Caller) bool { return c.Issuer == other.Issuer && c.Subject == other.Subject }

// HasScope reports whether the caller's token or key has a scope.
func (c Caller) HasScope(scope string) bool { return slices.Contains(c.Scopes, scope) }

// Input returns the caller as policies see it.
func (c Caller) Input() []byte {
	claims := c.Claims
	if !ParseValue(claims).IsObject() {
		claims = []byte("{}")
	}
	return Object(
		Member{Name: "id", JSON: Quote(c.ID())},
		Member{Name: "issuer", JSON: Quote(c.Issuer)},
		Member{Name: "method", JSON: Quote(c.method())},
		Member{Name: "groups", JSON: Strings(c.Groups)},
		Member{Name: "scopes", JSON: Strings(c.Scopes)},
		Member{Name: "claims", JSON: claims},
	)
}

func (c Caller) method() string {
	switch {
	case c.IsLocal():
		return "local"
	case c.Issuer != "":
		return cmp.Or(c.Method, "oidc")
	}
	return cmp.Or(c.Method, "key")
}

// MarshalJSON stores a caller in the form of Input.
func (c Caller) MarshalJSON() ([]byte, error) { return c.Input(), nil }

// UnmarshalJSON reads the form of Input, in which only the id is required.
func (c *Caller) UnmarshalJSON(text []byte) error {
	var read struct {
		ID, Issuer, Method string
		Groups, Scopes     []string
		Claims             json.RawMessage
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	switch err := decoder.Decode(&read); {
	case err != nil:
		return err
	case read.ID == "":
		return errors.New(`it has no "id"`)
	case !slices.Contains([]string{"", "oidc", "key", "local", "none"}, read.Method):
		return errors.New(`its "method" is not oidc, key, local or none`)
	case read.Claims != nil && !ParseValue(read.Claims).IsObject():
		return errors.New(`its "claims" are not an object`)
	}
	*c = Caller{Issuer: read.Issuer, Subject: read.ID, Method: read.Method, Groups: read.Groups, Scopes: read.Scopes, Claims: read.Claims}
	c.Method = c.method()
	return nil
}
