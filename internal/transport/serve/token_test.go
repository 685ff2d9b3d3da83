package serve

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/lestrrat-go/jwx/v3/jwa"
	"github.com/lestrrat-go/jwx/v3/jwk"
	"github.com/lestrrat-go/jwx/v3/jws"

	"github.com/mcphost/mcphost/internal/config"
	"github.com/mcphost/mcphost/internal/wire"
)

const audience = "https://mcp.example.com/mcp"

type claims = map[string]any

// An issuer is an identity provider on loopback.
type issuer struct {
	*httptest.Server
	t *testing.T

	mu        sync.Mutex
	published []any
	down      bool
}

func newIssuer(t *testing.T) *issuer {
	i := &issuer{t: t, published: []any{claims{"kty": "future", "kid": "odd"}, claims{"kty": "oct", "kid": "shared", "k": "c2VjcmV0"}}}
	i.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		i.mu.Lock()
		defer i.mu.Unlock()
		switch {
		case i.down:
			w.WriteHeader(http.StatusBadGateway)
		case r.URL.Path == "/.well-known/oauth-authorization-server":
			_ = json.NewEncoder(w).Encode(claims{"issuer": i.URL, "jwks_uri": i.URL + "/keys"})
		case r.URL.Path == "/keys":
			_ = json.NewEncoder(w).Encode(claims{"keys": i.published})
		default:
			w.WriteHeader(http.StatusNotFound)
		}
	}))
	t.Cleanup(i.Close)
	return i
}

func newSigningKey(t *testing.T, id string) jwk.Key {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	key, err := jwk.Import(private)
	must(t, err)
	must(t, key.Set(jwk.KeyIDKey, id))
	return key
}

// rotate publishes a new key in the place of the last.
func (i *issuer) rotate(id string) jwk.Key {
	key := newSigningKey(i.t, id)
	public, err := key.PublicKey()
	must(i.t, err)
	i.mu.Lock()
	defer i.mu.Unlock()
	i.published = append(i.published[:2], public)
	return key
}

func (i *issuer) setDown(down bool) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.down = down
}

// payload returns good claims with some changed. A nil value removes one.
func (i *issuer) payload(changes claims) []byte {
	all := claims{"iss": i.URL, "aud": []string{"other", audience}, "sub": "alice", "exp": time.Now().Add(time.Hour).Unix(), "scope": "openid mcp"}
	maps.Copy(all, changes)
	maps.DeleteFunc(all, func(_ string, value any) bool { return value == nil })
	text, err := json.Marshal(all)
	must(i.t, err)
	return text
}

func (i *issuer) sign(key jwk.Key, changes claims) string {
	token, err := jws.Sign(i.payload(changes), jws.WithKey(jwa.ES256(), key))
	must(i.t, err)
	return string(token)
}

func (i *issuer) rig(prepare ...func(*Server)) *rig {
	oidc := &config.OIDC{Issuer: i.URL, Scopes: []string{"mcp"}, GroupsClaim: "realm.roles"}
	return newRig(i.t, config.Serve{URL: audience, TLS: config.TLS{Proxy: true}, OIDC: oidc, Origins: []string{"https://app.example.com"}}, prepare...)
}

func TestOnlyGoodTokensGetIn(t *testing.T) {
	i := newIssuer(t)
	key, r := i.rotate("one"), i.rig()
	r.ask("initialize", i.sign(key, claims{"realm": claims{"roles": []string{"oncall"}}})).want(t, 200, `"id":"alice"`, `"groups":["oncall"]`, `"scopes":["openid","mcp"]`)
	r.ask("initialize", i.sign(key, claims{"scope": nil, "scp": []string{"mcp"}, "aud": audience})).want(t, 200)

	encode := base64.RawURLEncoding.EncodeToString
	shared, err := jws.Sign(i.payload(nil), jws.WithKey(jwa.HS256(), []byte("secret")))
	must(t, err)
	good := strings.Split(i.sign(key, nil), ".")
	for token, want := range map[string]string{
		i.sign(key, claims{"exp": time.Now().Unix() - 1}):                       "expired",
		i.sign(key, claims{"exp": nil}):                                         "no expiry",
		i.sign(key, claims{"exp": "never"}):                                     "no expiry",
		i.sign(key, claims{"nbf": time.Now().Unix() + 600}):                     "not valid yet",
		i.sign(key, claims{"aud": audience + "/other"}):                         "audience",
		i.sign(key, claims{"aud": nil}):                                         "audience",
		i.sign(key, claims{"iss": i.URL + "/"}):                                 "issuer",
		i.sign(key, claims{"sub": nil}):                                         "no subject",
		i.sign(key, claims{"cnf": claims{"jkt": "x"}}):                          "bound to a key",
		i.sign(key, claims{"_claim_names": claims{"realm.roles": "src1"}}):      "left its groups out",
		i.sign(key, claims{"hasgroups": true}):                                  "left its groups out",
		i.sign(newSigningKey(t, "one"), nil):                                    "signature",
		good[0] + "." + encode(i.payload(claims{"sub": "bob"})) + "." + good[2]: "signature",
		encode([]byte(`{"alg":"none"}`)) + "." + good[1] + ".":                  "signed",
		string(shared): "private key",
		"opaque":       "not a signed JWT",
		"a.b.c":        "not a signed JWT",
	} {
		r.ask("initialize", token).want(t, 401, want, `error="invalid_token"`, `resource_metadata="https://mcp.example.com/.well-known/oauth-protected-resource/mcp"`)
	}
	r.ask("initialize", i.sign(key, claims{"scope": "openid"})).want(t, 403, `error="insufficient_scope", scope="mcp"`)
	r.do("GET", metadataPath+"/mcp", "").want(t, 200, `"resource":"`+audience, `"authorization_servers":["`+i.URL, `"scopes_supported":["mcp"]`)
}

func TestASessionOutlastsItsTokenButAStreamDoesNot(t *testing.T) {
	i := newIssuer(t)
	key, r := i.rotate("one"), i.rig()
	id := r.ask("initialize", i.sign(key, nil)).want(t, 200).header.Get(sessionHeader)
	r.ask("ping", i.sign(key, claims{"sub": "bob"}), sessionHeader, id).want(t, 404)
	r.ask("ping", i.sign(key, claims{"realm": claims{"roles": "new"}}), sessionHeader, id).want(t, 200, `"groups":["new"]`)
	for life := 100 * time.Millisecond; ; life *= 2 { // until one lasts long enough to arrive
		brief := i.sign(key, claims{"exp": float64(time.Now().Add(life).UnixMilli()) / 1000})
		if got := r.ask("hang", brief, sessionHeader, id); got.status != http.StatusUnauthorized {
			got.want(t, 200, "the token expired", `"outcome":"unknown"`)
			r.ask("ping", brief, sessionHeader, id).want(t, 401, "expired")
			return
		}
	}
}

func TestKnownKeysHoldWhileTheProviderIsDown(t *testing.T) {
	if testing.Short() {
		t.Skip("it waits between fetches")
	}
	i := newIssuer(t)
	old := i.rotate("old")
	i.setDown(true)
	r := i.rig()
	r.do("GET", readyPath, "").want(t, 503)
	i.setDown(false)
	cached := i.sign(old, nil)
	r.ask("initialize", cached).want(t, 200)
	r.do("GET", readyPath, "").want(t, 200)

	i.setDown(true)
	fresh := i.rotate("fresh")
	r.ask("initialize", i.sign(fresh, nil)).want(t, 503, "identity provider")
	r.ask("initialize", i.sign(old, claims{"sub": "bob"})).want(t, 200)
	r.do("GET", readyPath, "").want(t, 200)
	i.setDown(false)
	r.ask("initialize", i.sign(fresh, nil)).want(t, 200)
	r.ask("initialize", cached).want(t, 401, "signature")
}

func TestOtherRoutesGetTheVerifiedCaller(t *testing.T) {
	i := newIssuer(t)
	key := i.rotate("one")
	r := i.rig(func(s *Server) {
		s.Handle("GET /who", "admin", func(w http.ResponseWriter, _ *http.Request, who wire.Caller) { _, _ = w.Write(who.Input()) })
	})
	r.do("GET", "/who", "").want(t, 401)
	r.do("GET", "/who", "", "Authorization", "Bearer "+i.sign(key, nil)).want(t, 403, `scope="admin"`)
	r.do("GET", "/who", "", "Authorization", "Bearer "+i.sign(key, claims{"scope": "admin"})).want(t, 200, "alice")
}

func TestHostsAndOrigins(t *testing.T) {
	i := newIssuer(t)
	key, r := i.rotate("one"), i.rig()
	token := i.sign(key, nil)
	for host, status := range map[string]int{"MCP.example.com": 200, "localhost:1": 200, "[::1]": 200, "mcp.example.com.evil.test": 403, "192.0.2.1": 403} {
		r.ask("initialize", token, "Host", host).want(t, status)
	}
	r.do("GET", healthPath, "", "Host", "192.0.2.1:8443").want(t, 200)
	r.do("GET", healthPath, "", "Host", "evil.test").want(t, 403)
	for origin, status := range map[string]int{"https://app.example.com": 200, "https://mcp.example.com": 200, "https://app.example.com:8443": 403, r.origin: 403} {
		got := r.ask("initialize", token, "Origin", origin).want(t, status)
		equal(t, got.header.Get("Access-Control-Allow-Origin") == origin, status == 200)
	}
	preflight := r.do("OPTIONS", endpointPath, "", "Origin", "https://app.example.com", "Access-Control-Request-Headers", "authorization").want(t, 204)
	equal(t, preflight.header.Get("Access-Control-Allow-Headers"), "authorization")
}
