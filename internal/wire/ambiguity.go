package wire

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
)

var (
	errPositionalParams = errors.New("its params are not an object")
	errInputRequests    = errors.New("its inputRequests are not an object of requests")
)

// Ambiguity reports a spelling that peers read in different ways: Go and .NET
// decoders match keys without case, so they would act on a "Name" that a
// policy never saw. A response is checked under its request's method.
func (m *Message) Ambiguity(method string) error {
	if m.Kind == Response {
		return shapeOf(Response, method).check(m.Root)
	}
	return checkRequest(m.Root, method, m.Params)
}

func checkRequest(request Value, method string, params Value) error {
	if _, known := methods[method]; !known {
		for name := range methods {
			if strings.EqualFold(name, method) {
				return fmt.Errorf("its method differs only by case from %q", name)
			}
		}
	} else if params.IsSet() && !params.IsObject() && !params.IsEmptyArray() {
		return errPositionalParams
	}
	return shapeOf(Request, method).check(request)
}

func (s *shape) check(v Value) error {
	switch {
	case s == nil:
		return nil
	case s.role == requestMap:
		return checkInputRequests(v)
	case !v.IsArray():
		return s.checkMembers(v)
	}
	for element := range v.Elements() {
		if err := s.checkMembers(element); err != nil {
			return err
		}
	}
	return nil
}

func (s *shape) checkMembers(v Value) error {
	for key, value := range v.Members() {
		name := key.text()
		if child, defined := s.keys[string(name)]; defined {
			if err := child.check(value); err != nil {
				return err
			}
			continue
		}
		for defined := range s.keys {
			if bytes.EqualFold(name, []byte(defined)) {
				return fmt.Errorf("a key in it differs only by case from the protocol's %q", defined)
			}
		}
	}
	return nil
}

func checkInputRequests(v Value) error {
	if v.IsSet() && !v.IsObject() && !v.IsEmptyArray() {
		return errInputRequests
	}
	for _, entry := range v.Members() {
		method := entry.Get("method")
		if !method.IsString() {
			return errInputRequests
		}
		if err := checkRequest(entry, method.Text(), entry.Get("params")); err != nil {
			return err
		}
	}
	return nil
}
