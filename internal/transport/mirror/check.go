package mirror

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"

	"github.com/mcphost/mcphost/internal/wire"
)

// Check reports the first standard header that does not agree with a request's body.
func Check(header http.Header, request *wire.Message) error {
	if err := checkPlain(header, VersionHeader, request.Params.Get("_meta").Get(wire.MetaVersion).Text()); err != nil {
		return err
	}
	if err := checkPlain(header, methodHeader, request.Method); err != nil {
		return err
	}
	if key, named := nameKeys[request.Method]; named && request.Params.Get(key).IsString() {
		return checkEncoded(header, nameHeader, request.Params.Get(key))
	}
	return nil
}

// Check reports a header of an annotated argument that does not agree with that argument.
func (a Params) Check(header http.Header, arguments wire.Value) error {
	for name, path := range a {
		argument := arguments
		for _, key := range path {
			argument = argument.Get(key)
		}
		name = http.CanonicalHeaderKey(paramPrefix + name)
		if _, mirrored := paramText(argument); mirrored {
			if err := checkEncoded(header, name, argument); err != nil {
				return err
			}
		} else if header[name] != nil {
			return fmt.Errorf("the header %s is there, but its argument is not", name)
		}
	}
	return nil
}

// sole refuses a repeated header, of which a load balancer might read the other one.
func sole(header http.Header, name string) (string, error) {
	switch values := header.Values(name); len(values) {
	case 0:
		return "", fmt.Errorf("the header %s is missing", name)
	case 1:
		return values[0], nil
	}
	return "", fmt.Errorf("the header %s is there more than once", name)
}

func checkPlain(header http.Header, name, want string) error {
	got, err := sole(header, name)
	if err == nil && got != Encode(want) {
		err = fmt.Errorf("the header %s does not match the body", name)
	}
	return err
}

func checkEncoded(header http.Header, name string, value wire.Value) error {
	got, err := sole(header, name)
	if err != nil {
		return err
	}
	got, ok := decode(got)
	if !ok {
		return fmt.Errorf("the header %s is neither plain ASCII nor valid base64", name)
	}
	if number := wire.ParseValue([]byte(got)); value.IsNumber() && number.IsNumber() {
		got, _ = paramText(number)
	}
	if want, _ := paramText(value); got != want {
		return fmt.Errorf("the header %s does not match the body", name)
	}
	return nil
}

func decode(value string) (text string, ok bool) {
	inner, starts := strings.CutPrefix(value, encodedPrefix)
	inner, ends := strings.CutSuffix(inner, encodedSuffix)
	if !starts || !ends {
		return value, !strings.ContainsFunc(value, func(r rune) bool { return r < ' ' && r != '\t' || r > '~' })
	}
	decoded, err := base64.StdEncoding.DecodeString(inner)
	return string(decoded), err == nil
}
