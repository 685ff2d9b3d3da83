package serve

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/mcphost/mcphost/internal/wire"
)

// The ways in which a caller is verified.
const (
	byOIDC, byKey, byNothing = "oidc", "key", "none"
)

// An identity is what one token proves, for as long as it does.
type identity struct {
	caller  wire.Caller
	expires time.Time     // zero for never
	revoked chan struct{} // closed when its key is removed; nil if it is not a key
	// operator is set for whoever has the generated key, or needs none. They are on this machine.
	operator bool
}

// An owner is whom sessions belong to, whichever of their tokens they use.
type owner struct{ issuer, subject string }

var anonymous = &identity{caller: wire.Caller{Subject: "anonymous", Method: byNothing}, operator: true}

func (who *identity) owner() owner { return owner{who.caller.Issuer, who.caller.Subject} }

// rights is equal for tokens with the same groups and scopes.
func (who *identity) rights() string {
	return fmt.Sprintf("%q %q", slices.Sorted(slices.Values(who.caller.Groups)), slices.Sorted(slices.Values(who.caller.Scopes)))
}

func (who *identity) expired() bool { return !who.expires.IsZero() && !time.Now().Before(who.expires) }

// identify verifies the bearer token of a request.
func (s *Server) identify(r *http.Request) (*identity, *problem) {
	if s.config.NoAuth {
		return anonymous, nil
	}
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	token = strings.TrimSpace(token)
	switch {
	case len(r.Header["Authorization"]) > 1:
		return nil, badRequest(wire.CodeRefusal, "the header Authorization is there more than once")
	case !strings.EqualFold(scheme, "Bearer") || token == "":
		return nil, s.challenge(http.StatusUnauthorized, "", s.endpointScopes(), "this endpoint needs the header Authorization: Bearer TOKEN; "+s.howToGetToken())
	}
	who, err := s.verify(r, token)
	switch {
	case errors.Is(err, errProviderDown):
		return nil, refuse(http.StatusServiceUnavailable, wire.Unauthorized, "%v", err)
	case err != nil:
		return nil, s.challenge(http.StatusUnauthorized, "invalid_token", s.endpointScopes(), fmt.Sprintf("the token was refused because %v; %s", err, s.howToGetToken())).
			logged("from %s", r.RemoteAddr)
	}
	return who, nil
}

func (s *Server) verify(r *http.Request, token string) (*identity, error) {
	if s.provider != nil && strings.Count(token, ".") == 2 {
		return s.provider.verify(r.Context(), token)
	}
	if s.keys == nil {
		return nil, errNotJWT
	}
	return s.keys.verify(token)
}

func (s *Server) howToGetToken() string {
	switch {
	case s.provider != nil:
		return "sign in from your MCP client"
	case s.ownKey != "":
		return "use the key that mcphost serve prints as it starts"
	}
	return "the operator makes a key with: mcphost serve --new-key NAME"
}

// endpointScopes are those that an access token needs for MCP.
func (s *Server) endpointScopes() []string {
	if s.provider == nil {
		return nil
	}
	return s.config.OIDC.Scopes
}

func (s *Server) requireScopes(who *identity, scopes []string) *problem {
	for _, scope := range scopes {
		if !slices.Contains(who.caller.Scopes, scope) {
			return s.challenge(http.StatusForbidden, "insufficient_scope", scopes, "the token lacks the scope "+scope+"; get one that has it").
				logged("of %.100q", who.caller.Subject)
		}
	}
	return nil
}

// challenge tells a client where to get a token, as RFC 6750 and RFC 9728 say.
func (s *Server) challenge(status int, oauthError string, scopes []string, reason string) *problem {
	p := refuse(status, wire.Unauthorized, "%s", reason)
	p.challenge = fmt.Sprintf("Bearer resource_metadata=%q", s.metadataURL())
	if oauthError != "" {
		p.challenge += fmt.Sprintf(", error=%q", oauthError)
	}
	if len(scopes) > 0 {
		p.challenge += fmt.Sprintf(", scope=%q", strings.Join(scopes, " "))
	}
	return p
}
