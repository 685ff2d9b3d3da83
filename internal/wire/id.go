package wire

import (
	"bytes"
	"strconv"
)

// An ID names a request. The zero ID is a missing or unusable one.
type ID struct {
	raw string
	key Key
}

// A Key is equal for ids of the same type and value, however they are spelt:
// 7 and 7.0 share one, 7 and "7" do not.
type Key string

// StringID returns the id that is the string s.
func StringID(s string) ID { return ID{string(Quote(s)), Key(`"` + s)} }

// ID reads a string or a number as an id.
func (v Value) ID() ID {
	raw := string(v.Raw())
	switch {
	case v.IsString():
		return ID{raw, Key(`"` + v.Text())}
	case !v.IsNumber():
		return ID{}
	case raw == "-0" || bytes.ContainsAny(v.Raw(), ".eE"):
		// Peers answer such a number in their own spelling.
		if f, err := strconv.ParseFloat(raw, 64); err == nil {
			if f == 0 {
				return ID{raw, "0"}
			}
			return ID{raw, Key(strconv.FormatFloat(f, 'f', -1, 64))}
		}
	}
	return ID{raw, Key(raw)}
}

// Valid reports whether id is a string or a number.
func (id ID) Valid() bool { return id.raw != "" }

// Key returns the form in which ids are compared.
func (id ID) Key() Key { return id.key }

// Text returns the text of a string id, and "" for a number.
func (id ID) Text() string {
	if id.Valid() && id.key[0] == '"' {
		return string(id.key[1:])
	}
	return ""
}

// JSON returns the id as it was spelt, or null.
func (id ID) JSON() []byte {
	if !id.Valid() {
		return []byte("null")
	}
	return []byte(id.raw)
}
