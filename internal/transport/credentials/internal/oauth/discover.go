package oauth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"github.com/mcphost/mcphost/internal/config"
	"github.com/mcphost/mcphost/internal/lazyregexp"
)

// An Authority is the authorization server that a Server names.
type Authority struct {
	*oauthex.AuthServerMeta
	// Name is its Issuer or, if the user had to accept that, the URL by which the Server
	// names it. Any metadata can claim an issuer, so a sign-in is bound to this.
	Name     string
	Resource string
	// ResourceScopes are those that the Server says it needs.
	ResourceScopes []string
}

// Discover finds the server's Authority. The challenge is nil if the server has
// never refused a request. The SDK's lookups will not do: they stop at the first
// URL that misbehaves, and know no exceptions.
func (s *Server) Discover(ctx context.Context, challenge *Challenge, settings config.OAuth) (*Authority, error) {
	resource, err := s.resourceMetadata(ctx, challenge)
	switch {
	case resource == nil && challenge != nil && (err == nil || errors.Is(err, errUnwell)):
		return s.ownAuthority(ctx, settings, err)
	case err != nil:
		return nil, err
	case resource == nil:
		return nil, errors.New("it does not ask for OAuth: it answers without a token, and publishes no resource metadata; check its URL")
	case !Covers(resource.Resource, s.url) && settings.Resource != resource.Resource:
		return nil, fmt.Errorf("its metadata asks for a token for %.200q, which is another server; check its URL. "+
			"Only if you know that to be this server's own name, %s", resource.Resource, accept("resource", resource.Resource))
	case len(resource.AuthorizationServers) == 0:
		return nil, errors.New("its metadata names no authorization server; if it takes a key instead, send that with --header or \"headers\"")
	}
	named := resource.AuthorizationServers[0]
	a, err := s.authority(ctx, named, settings)
	if err != nil {
		return nil, err
	}
	if a == nil {
		return nil, fmt.Errorf("its authorization server, %.200q, publishes no metadata", named)
	}
	if a.ResourceScopes = resource.ScopesSupported; Covers(resource.Resource, s.url) {
		a.Resource = resource.Resource
	}
	return a, nil
}

// ownAuthority is for servers of 2025-03-26, which authorize at their own origin. Its
// endpoints are not guessed after a failure that may have hidden the resource metadata.
func (s *Server) ownAuthority(ctx context.Context, settings config.OAuth, failure error) (*Authority, error) {
	base := origin(s.url)
	a, err := s.authority(ctx, base, settings)
	switch {
	case a == nil && failure != nil:
		return nil, failure
	case a != nil, err != nil:
		return a, err
	}
	meta := &oauthex.AuthServerMeta{Issuer: base, AuthorizationEndpoint: base + "/authorize", TokenEndpoint: base + "/token", RegistrationEndpoint: base + "/register"}
	return &Authority{AuthServerMeta: meta, Name: base, Resource: s.ownName()}, nil
}

func (s *Server) ownName() string { return origin(s.url) + s.url.EscapedPath() }

func sameIssuer(a, b string) bool { return strings.TrimSuffix(a, "/") == strings.TrimSuffix(b, "/") }

// authority returns nil if there is no metadata for the URL that the server has named.
func (s *Server) authority(ctx context.Context, named string, settings config.OAuth) (*Authority, error) {
	u, err := url.Parse(named)
	if err != nil {
		return nil, fmt.Errorf("its authorization server, %.200q, is not a URL", named)
	}
	var other *oauthex.AuthServerMeta
	meta, err := lookUp(ctx, s.http, authorityPlaces(u), func(m *oauthex.AuthServerMeta) bool {
		if m.AuthorizationEndpoint == "" || m.Issuer == "" {
			return false
		}
		other = cmp.Or(other, m)
		return sameIssuer(m.Issuer, named) || settings.Issuer != "" && sameIssuer(m.Issuer, settings.Issuer)
	})
	switch {
	case meta == nil && other != nil:
		return nil, fmt.Errorf("the issuer %.200q in its authorization server's metadata does not match issuer %.200q, which the server names. "+
			"You would sign in at %.200q, and tokens would come from %.200q. If all of these belong to your provider, %s",
			other.Issuer, named, other.AuthorizationEndpoint, other.TokenEndpoint, accept("issuer", other.Issuer))
	case err != nil:
		return nil, fmt.Errorf("cannot use its authorization server: %w", err)
	case meta == nil:
		return nil, nil
	}
	a := &Authority{AuthServerMeta: meta, Name: named, Resource: s.ownName()}
	if sameIssuer(meta.Issuer, named) {
		a.Name = meta.Issuer
	}
	return a, s.checkAuthority(ctx, meta)
}

func (s *Server) checkAuthority(ctx context.Context, meta *oauthex.AuthServerMeta) error {
	// Entra and Cognito support it without saying so.
	if methods := meta.CodeChallengeMethodsSupported; len(methods) > 0 && !slices.Contains(methods, "S256") {
		return errors.New("its authorization server does not support PKCE with S256")
	}
	for _, endpoint := range []string{meta.AuthorizationEndpoint, meta.TokenEndpoint} {
		u, err := url.Parse(endpoint)
		if err == nil {
			err = s.guard.check(ctx, u)
		}
		if err != nil {
			return fmt.Errorf("cannot use the endpoint %.200q: %w", endpoint, cause(err))
		}
	}
	return nil
}

// plainName matches what no shell reads within double quotes.
var plainName = lazyregexp.New(`^[\w:/.@{}~+=-]{1,200}$`)

// accept says how to accept a value that a server has chosen. The user may paste it.
func accept(setting, value string) string {
	if !plainName.MatchString(value) {
		value = strings.ToUpper(setting)
	}
	return fmt.Sprintf(`add --%s %q, or set oauth.%[1]s to that in the server's entry`, setting, value)
}

// authorityPlaces lists the URLs of the specification in its order, and then one that
// some providers use instead.
func authorityPlaces(issuer *url.URL) []string {
	const oauth, openID = "/.well-known/oauth-authorization-server", "/.well-known/openid-configuration"
	base, path := origin(issuer), strings.TrimSuffix(issuer.EscapedPath(), "/")
	if path == "" {
		return []string{base + oauth, base + openID}
	}
	return []string{base + oauth + path, base + openID + path, base + path + openID, base + path + oauth}
}

// resourceMetadata returns nil if there is none.
func (s *Server) resourceMetadata(ctx context.Context, challenge *Challenge) (*oauthex.ProtectedResourceMetadata, error) {
	root := origin(s.url) + "/.well-known/oauth-protected-resource"
	places := slices.Compact([]string{root + strings.TrimSuffix(s.url.EscapedPath(), "/"), root})
	if challenge != nil && challenge.MetadataURL != "" {
		if named, err := s.url.Parse(challenge.MetadataURL); err == nil {
			places = slices.Compact(slices.Insert(places, 0, named.String()))
		}
	}
	resource, err := lookUp(ctx, s.http, places, func(m *oauthex.ProtectedResourceMetadata) bool { return m.Resource != "" })
	if err != nil {
		return nil, fmt.Errorf("cannot read its resource metadata: %w", err)
	}
	return resource, nil
}
