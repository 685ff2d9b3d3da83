package serve

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/lestrrat-go/jwx/v3/jws"

	"github.com/mcphost/mcphost/internal/wire"
)

// This file verifies an access token, and reads its caller from it.

// clockSkew is how far ahead the provider's clock may be. A token's end gets no such grace.
const clockSkew = time.Minute

var (
	errNotJWT    = errors.New("it is not a signed JWT, and the provider must issue access tokens in that form")
	errAlgorithm = errors.New("it is not signed with a private key")
	errSignature = errors.New("its signature is not the identity provider's")
	errExpired   = errors.New("it has expired")
)

var asymmetric = []string{"RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "EdDSA", "Ed25519"}

func (p *provider) verify(ctx context.Context, token string) (*identity, error) {
	sum := digestOf(token)
	p.mu.Lock()
	who, known := p.verified.Get(sum)
	p.mu.Unlock()
	if known && who.expired() {
		return nil, errExpired
	}
	if known {
		return who, nil
	}

	message, err := jws.Parse([]byte(token), jws.WithCompact())
	if err != nil {
		return nil, errNotJWT
	}
	header := message.Signatures()[0].ProtectedHeaders()
	if algorithm, _ := header.Algorithm(); !slices.Contains(asymmetric, algorithm.String()) {
		return nil, errAlgorithm
	}
	// The claims come first, so that no stranger's token causes a fetch.
	who, err = p.read(wire.ParseValue(message.Payload()))
	if err != nil {
		return nil, err
	}
	id, _ := header.KeyID()
	keys, err := p.keysWith(ctx, id)
	if err != nil {
		return nil, err
	}
	among := jws.WithKeySet(keys, jws.WithInferAlgorithmFromKey(true), jws.WithRequireKid(id != ""), jws.WithMultipleKeysPerKeyID(true))
	if _, err := jws.Verify([]byte(token), jws.WithCompact(), among, jws.WithCritValidation(true)); err != nil {
		return nil, errSignature
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.keys == keys {
		p.verified.Put(sum, who)
	}
	return who, nil
}

// read checks the claims of a token, whose signature is still to be verified.
func (p *provider) read(claims wire.Value) (*identity, error) {
	expires, hasEnd := timeOf(claims.Get("exp"))
	begins, _ := timeOf(claims.Get("nbf"))
	switch {
	case claims.Get("iss").Text() != p.config.Issuer:
		return nil, fmt.Errorf("its issuer is not %s", p.config.Issuer)
	case !slices.Contains(textsOf(claims.Get("aud")), p.config.Audience):
		return nil, fmt.Errorf("its audience is not %s", p.config.Audience)
	case !hasEnd:
		return nil, errors.New("it has no expiry")
	case !time.Now().Before(expires):
		return nil, errExpired
	case time.Until(begins) > clockSkew:
		return nil, errors.New("it is not valid yet")
	case !claims.Get("sub").IsString() || claims.Get("sub").Text() == "":
		return nil, errors.New("it has no subject")
	case claims.Get("cnf").IsSet():
		return nil, errors.New("it is bound to a key of its client, and only bearer tokens are accepted")
	case claimAt(claims.Get("_claim_names"), p.config.GroupsClaim).Exists(), claims.Get("hasgroups").Bool(false):
		// Entra does so past 200 groups. A rule against one of them would not apply.
		return nil, errors.New("the provider has left its groups out, and must be set to name only those that are assigned to this application")
	}
	caller := wire.Caller{
		Issuer: p.config.Issuer, Subject: claims.Get("sub").Text(), Method: byOIDC,
		Groups: textsOf(claimAt(claims, p.config.GroupsClaim)), Claims: claims.Raw(),
	}
	for _, name := range []string{"scope", "scp"} { // Entra and Okta use the second
		caller.Scopes = append(caller.Scopes, strings.Fields(strings.Join(textsOf(claims.Get(name)), " "))...)
	}
	return &identity{caller: caller, expires: expires}, nil
}

func timeOf(claim wire.Value) (time.Time, bool) {
	const latest = 1 << 36 // seconds, which keeps it from overflowing
	seconds, err := strconv.ParseFloat(string(claim.Raw()), 64)
	return time.UnixMilli(int64(min(max(seconds, 0), latest) * 1000)), err == nil
}

// textsOf reads a string, or an array of them.
func textsOf(claim wire.Value) (texts []string) {
	if claim.IsString() {
		return []string{claim.Text()}
	}
	for element := range claim.Elements() {
		if element.IsString() {
			texts = append(texts, element.Text())
		}
	}
	return texts
}

// claimAt finds a claim by its name, which may be a URL, or else by a path such as realm_access.roles.
func claimAt(claims wire.Value, name string) wire.Value {
	if claim := claims.Get(name); claim.Exists() {
		return claim
	}
	for part := range strings.SplitSeq(name, ".") {
		claims = claims.Get(part)
	}
	return claims
}
