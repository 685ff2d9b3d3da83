package serve

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/lestrrat-go/jwx/v3/jwa"
	"github.com/lestrrat-go/jwx/v3/jwk"

	"github.com/mcphost/mcphost/internal/config"
	"github.com/mcphost/mcphost/internal/wire"
)

// This file keeps the identity provider's signing keys.

const (
	fetchTimeout = 5 * time.Second
	// fetchGap keeps tokens with made-up key ids from flooding the provider.
	fetchGap = time.Second
	// Keys are fetched again at these intervals, so that a withdrawn one stops working.
	refreshTime, retryTime = 5 * time.Minute, 2 * time.Second

	maxDocumentBytes = 1 << 20
	cachedTokens     = 8192
)

var errProviderDown = errors.New("the token's signing key is unknown, and the identity provider cannot be asked for it; try again shortly")

// A provider verifies the access tokens of one issuer.
type provider struct {
	config config.OIDC
	log    *slog.Logger
	client *http.Client
	wanted chan struct{} // signalled to fetch soon

	mu       sync.Mutex
	keys     jwk.Set       // nil until they have been fetched
	document []byte        // that they were read from
	failure  error         // of the latest fetch
	next     chan struct{} // closed when the next fetch to begin has ended
	verified wire.Recent[digest, *identity]
}

func newProvider(c config.OIDC, endpoint string, log *slog.Logger) *provider {
	if c.Audience == "" {
		c.Audience = endpoint
	}
	if c.GroupsClaim == "" {
		c.GroupsClaim = "groups"
	}
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true}
	p := &provider{config: c, log: log, wanted: make(chan struct{}, 1), next: make(chan struct{})}
	p.client = &http.Client{Transport: transport, CheckRedirect: func(r *http.Request, via []*http.Request) error {
		if len(via) > 5 {
			return errors.New("it redirects too often")
		}
		return p.checkURL(r.URL.String())
	}}
	p.verified.Capacity = cachedTokens
	return p
}

// checkURL allows plain http only for a provider that is itself on loopback.
func (p *provider) checkURL(address string) error {
	u, err := config.SecureURL(address)
	if err == nil && u.Scheme == "http" && !strings.HasPrefix(strings.ToLower(p.config.Issuer), "http:") {
		err = errors.New("it is not https")
	}
	return err
}

func (p *provider) loaded() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.keys != nil
}

// run fetches the keys now, at intervals and on request, until ctx ends.
func (p *provider) run(ctx context.Context) {
	for {
		pause := refreshTime
		if err := p.refresh(ctx); err != nil {
			pause = retryTime
		}
		gap := time.After(fetchGap)
		select {
		case <-ctx.Done():
		case <-p.wanted:
		case <-time.After(pause):
		}
		select {
		case <-ctx.Done():
			return
		case <-gap:
		}
	}
}

func (p *provider) refresh(ctx context.Context) error {
	p.mu.Lock()
	done := p.next
	p.next = make(chan struct{})
	p.mu.Unlock()
	defer close(done)

	keys, document, err := p.fetchKeys(ctx)
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case err != nil && p.failure == nil && ctx.Err() == nil:
		p.log.Warn("cannot get the identity provider's keys, so only those already known are accepted", "error", err)
	case err == nil && p.failure != nil:
		p.log.Info("the identity provider answers again")
	}
	p.failure = err
	if err == nil && !bytes.Equal(document, p.document) {
		p.keys, p.document = keys, document
		p.verified.Clear()
	}
	return err
}

// keysWith returns the keys, after fetching them again if they lack the one with this id.
func (p *provider) keysWith(ctx context.Context, id string) (jwk.Set, error) {
	p.mu.Lock()
	keys, next := p.keys, p.next
	p.mu.Unlock()
	if hasKey(keys, id) {
		return keys, nil
	}
	signal(p.wanted)
	select {
	case <-next:
	case <-ctx.Done():
		return nil, errProviderDown
	case <-time.After(fetchGap + fetchTimeout):
		return nil, errProviderDown
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case hasKey(p.keys, id):
		return p.keys, nil
	case p.failure != nil:
		return nil, errProviderDown
	}
	return nil, errSignature
}

func hasKey(keys jwk.Set, id string) bool {
	if keys == nil {
		return false
	}
	_, found := keys.LookupKeyID(id)
	return found || id == ""
}

func (p *provider) fetchKeys(ctx context.Context) (_ jwk.Set, document []byte, err error) {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	address, err := p.discover(ctx)
	if err != nil {
		return nil, nil, err
	}
	document, err = p.get(ctx, address)
	if err != nil {
		return nil, nil, err
	}
	// One key of an unknown kind must not spoil the others, and a shared secret proves nothing.
	keys := jwk.NewSet()
	for element := range wire.ParseValue(document).Get("keys").Elements() {
		key, err := jwk.ParseKey(element.Raw())
		if err == nil && key.KeyType() != jwa.OctetSeq() && element.Get("use").Text() != "enc" {
			_ = keys.AddKey(key) // it fails only for a key that is there
		}
	}
	if keys.Len() == 0 {
		return nil, nil, fmt.Errorf("%s has no public key for signatures", address)
	}
	return keys, document, nil
}

// discover returns the URL of the keys, by OpenID Connect or else by RFC 8414.
func (p *provider) discover(ctx context.Context) (string, error) {
	issuer, _ := url.Parse(p.config.Issuer) // the config has checked it
	root, path := issuer.Scheme+"://"+issuer.Host, strings.TrimSuffix(issuer.EscapedPath(), "/")
	document, err := p.get(ctx, root+path+"/.well-known/openid-configuration")
	if err != nil {
		var otherErr error
		document, otherErr = p.get(ctx, root+"/.well-known/oauth-authorization-server"+path)
		if otherErr != nil {
			return "", err
		}
	}
	metadata := wire.ParseValue(document)
	if named := metadata.Get("issuer").Text(); named != p.config.Issuer {
		return "", fmt.Errorf(`it calls itself %.200q, and not %q; "issuer" must be spelt exactly as it does`, named, p.config.Issuer)
	}
	address := metadata.Get("jwks_uri").Text()
	if err := p.checkURL(address); err != nil {
		return "", fmt.Errorf("its jwks_uri %.200q cannot be used: %w", address, err)
	}
	return address, nil
}

// get returns a JSON object.
func (p *provider) get(ctx context.Context, address string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Accept", jsonType)
	response, err := p.client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s answered with status %d", address, response.StatusCode)
	}
	document, err := io.ReadAll(io.LimitReader(response.Body, maxDocumentBytes))
	if err == nil && !wire.ParseValue(document).IsObject() {
		err = fmt.Errorf("%s did not answer with a JSON object of up to 1 MiB", address)
	}
	return document, err
}
