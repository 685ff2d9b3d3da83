package config

import (
	"cmp"
	"errors"
	"net/url"
	"slices"
	"strings"

	"github.com/mcphost/mcphost/internal/config/dialect"
)

func (r *reader) remote(e *entry) {
	s := &e.server
	before := len(r.problems)
	address := r.expandAt(e.URL().Value, r.literal(e.URL().Value))
	if err := e.setURL(address); err != nil && len(r.problems) == before {
		r.problem(e.URL().Value, "%w", err)
	}
	s.Remote.Transport = r.client.RemoteTransport(e.Entry)
	r.credentials(e, (*reader).headers)
	// The helper's shell expands its variables, so that their values stay text.
	if s.Remote.HeadersHelper = r.literal(e.Value.Get("headersHelper")); s.Remote.HeadersHelper != "" {
		s.Dir = cmp.Or(s.Dir, r.clientFolder())
		program, _, _ := strings.Cut(strings.TrimSpace(s.Remote.HeadersHelper), " ")
		r.program(s.Dir, strings.Trim(program, `"'`))
	}
	r.oauth(s, e.Value)
}

func (r *reader) headers(e *entry) {
	defer r.at(inHeader)()
	s := &e.server
	for _, m := range r.object(e.Value.Get("headers")) {
		if err := s.setHeader(m.Name, r.credential(m.Value)); err != nil {
			r.problem(m.Key, "%w", err)
		}
	}
	if token := e.Value.Get("bearerToken"); token.IsSet() { // Pi's
		r.bearer(s, token, r.credential(token))
	} else if name := e.Value.Get("bearerTokenEnv"); name.IsSet() {
		r.bearer(s, name, r.expandAt(name, "${env:"+r.literal(name)+"}").text)
	}
}

// setTransport applies --transport.
func (s *Server) setTransport(transport string) error {
	switch {
	case transport == "" || s.Remote == nil:
	case strings.HasPrefix(strings.ToLower(s.Remote.URL), "ws"):
		return errors.New("--transport is for an http or https URL; remove it, since a WebSocket has only one")
	default:
		s.Remote.Transport = transport
	}
	return nil
}

func (r *reader) bearer(s *Server, at dialect.Node, token string) {
	if err := s.setHeader("Authorization", "Bearer "+token); err != nil {
		r.problem(at, "%w", err)
	}
}

func (r *reader) oauth(s *Server, entry dialect.Node) {
	n := entry.Get("oauth")
	if !r.is(n, "{tf", "an object, or false") {
		n = entry.Get("auth") // Cursor's
	}
	text := func(keys ...string) string { return r.scalar(n.Get(keys...)).text }
	o := OAuth{
		Off:               n.Kind() == 'f' || n.Get("enabled").Kind() == 'f',
		ClientID:          text("clientId", "client_id", "CLIENT_ID"),
		ClientSecret:      text("clientSecret", "client_secret", "CLIENT_SECRET"),
		ClientName:        text("clientName"),
		ClientMetadataURL: text("clientMetadataUrl"),
		RedirectURL:       text("redirectUrl", "redirectUri", "redirect_uri"),
		Issuer:            text("issuer"),
		Resource:          text("resource"),
	}
	if port := text("callbackPort"); port != "" {
		o.RedirectURL = cmp.Or(o.RedirectURL, "http://localhost:"+port+"/callback")
	}
	if scope := n.Get("scope", "scopes"); scope.Kind() == '[' {
		for _, element := range scope.Elements() {
			o.Scope = strings.TrimSpace(o.Scope + " " + r.text(element))
		}
	} else {
		o.Scope = r.scalar(scope).text
	}
	if s.Remote.OAuth = o; o.ClientSecret != "" {
		s.Given = append(s.Given, "CLIENT_SECRET="+o.ClientSecret)
	}
}

// setURL makes the entry a remote one. Its error does not quote the URL, which may hold a credential.
func (e *entry) setURL(address expansion) error {
	s := &e.server
	s.Remote = &Remote{URL: strings.TrimSpace(address.text), Headers: map[string]string{}}
	e.identity = []string{withoutCredentials(strings.TrimSpace(address.stable))}
	u, err := url.Parse(s.Remote.URL)
	if err != nil || u.Hostname() == "" || !slices.Contains([]string{"http", "https", "ws", "wss"}, u.Scheme) {
		return errors.New("this is not the URL of a server; write one such as https://example.com/mcp, with http, https, ws or wss")
	}
	s.Given = append(s.Given, "URL="+s.Remote.URL)
	for name, values := range u.Query() {
		for _, value := range values {
			s.Given = append(s.Given, name+"="+value)
		}
	}
	return nil
}
