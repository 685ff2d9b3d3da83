package config

import (
	"errors"
	"fmt"
	"net/textproto"
	"os"
	"slices"
	"strings"
	"unicode"
)

var (
	protocolHeaders = []string{
		"Connection", "Content-Encoding", "Content-Length", "Host", "Keep-Alive", "Last-Event-Id", "Te", "Trailer",
		"Transfer-Encoding", "Upgrade", "Mcp-Method", "Mcp-Name", "Mcp-Session-Id",
	}
	protocolPrefixes = []string{"Mcp-Param-", "Sec-Websocket-"}
)

// IsProtocolHeader reports whether HTTP, WebSocket or MCP sets this header itself.
func IsProtocolHeader(name string) bool {
	name = textproto.CanonicalMIMEHeaderKey(name)
	return slices.Contains(protocolHeaders, name) ||
		slices.ContainsFunc(protocolPrefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

func (s *Server) setHeader(name, value string) error {
	if !IsHeaderName(name) {
		return errors.New("this is not the name of a header; use letters, digits and hyphens")
	}
	if IsProtocolHeader(name) {
		return fmt.Errorf("the protocol sets the header %s itself; remove it", name)
	}
	value = strings.TrimSpace(value)
	if strings.ContainsFunc(value, func(r rune) bool { return r != '\t' && unicode.IsControl(r) }) {
		return fmt.Errorf("the header %s has a line break or control character in its value; remove it", name)
	}
	s.Remote.Headers[textproto.CanonicalMIMEHeaderKey(name)] = value
	s.Given = append(s.Given, name+"="+value)
	return nil
}

// IsHeaderName reports whether HTTP allows a header of this name.
func IsHeaderName(name string) bool {
	return name != "" && !strings.ContainsFunc(name, func(r rune) bool { return !isAlphanumeric(r) && !strings.ContainsRune("!#$%&'*+-.^_`|~", r) })
}

func isAlphanumeric(r rune) bool {
	return r <= unicode.MaxASCII && (unicode.IsLetter(r) || unicode.IsDigit(r))
}

// HeaderVariable returns the variable that holds the value for "--header NAME". That
// form has nothing in it that a client would try to expand.
func HeaderVariable(name string) string {
	return "MCPHOST_HEADER_" + strings.Map(func(r rune) rune {
		if isAlphanumeric(r) {
			return unicode.ToUpper(r)
		}
		return '_'
	}, name)
}

// addHeaders adds those of --header. An unset variable is the server's Problem.
func (s *Server) addHeaders(headers []string) error { return s.addHeadersFor("", headers) }

func (s *Server) addHeadersFor(callerID string, headers []string) error {
	if s.Remote == nil {
		return nil
	}
	v := flagVariables()
	v.place, v.callerID, s.flagHeaders = inHeader, callerID, headers
	for _, header := range headers {
		name, written, hasValue := strings.Cut(header, ":")
		if name = strings.TrimSpace(name); !IsHeaderName(name) {
			return errors.New(`--header takes a name and a value, as in --header 'Authorization: Bearer ${TOKEN}'`)
		}
		value, errs := v.expand(strings.TrimSpace(written))
		if !hasValue {
			var set bool
			if value.text, set = os.LookupEnv(HeaderVariable(name)); !set {
				errs = append(errs, fmt.Errorf(`there is no value; write "%s: VALUE", or set %s`, name, HeaderVariable(name)))
			}
		}
		for _, err := range errs {
			s.Problem = errors.Join(s.Problem, fmt.Errorf("--header %s: %w", name, err))
		}
		if strings.TrimSpace(value.text) == "" && strings.HasSuffix(written, ":-}") {
			continue // it is optional, and its variable is not set
		}
		if err := s.setHeader(name, value.text); err != nil {
			return fmt.Errorf("--header: %w", err)
		}
	}
	s.Given = append(s.Given, v.given...)
	return nil
}
