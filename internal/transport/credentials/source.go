// Package credentials supplies what a remote server wants with each request:
// configured headers, those that a helper prints, and OAuth tokens.
package credentials

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mcphost/mcphost/internal/config"
	"github.com/mcphost/mcphost/internal/transport/credentials/internal/oauth"
	"github.com/mcphost/mcphost/internal/wire"
)

// Options say whose credentials a Source supplies.
type Options struct {
	Server config.Server // of which Name, Remote, Dir and Env count
	Caller wire.Caller   // for whom a helper runs
	// Reuse is how long a new connection takes what the helper has printed for an earlier one.
	Reuse time.Duration
	// AuthCommand is what the user must run to sign in.
	AuthCommand string
	// Learn is told of each header value and token before it is first sent.
	Learn func(name, value string)
	Log   *slog.Logger
}

func (o Options) learnAll(header http.Header) {
	for name := range header {
		o.Learn(name, header.Get(name))
	}
}

// A Source supplies one server's credentials. It is safe for concurrent use,
// and but for SignIn's, its errors quote neither the server nor a helper.
type Source struct {
	options Options
	static  func() (http.Header, error)
	helper  *helper // nil if there is none
	bearer  *bearer // nil if OAuth is off

	stopping  <-chan struct{}        // see ForSession
	sentToken atomic.Pointer[string] // the latest that Headers has returned
}

// New returns a Source. It does no I/O.
func New(o Options) *Source {
	if o.Learn == nil {
		o.Learn = func(string, string) {}
	}
	if o.Log == nil {
		o.Log = slog.New(slog.DiscardHandler)
	}
	s := &Source{options: o}
	s.static = sync.OnceValues(func() (http.Header, error) {
		header, err := toHeader(o.Server.Remote.Headers)
		if err != nil {
			return nil, fmt.Errorf("the headers configured for %s include %w; ask the user to fix them", o.Server.Name, err)
		}
		o.learnAll(header)
		return header, nil
	})
	if o.Server.Remote.HeadersHelper != "" {
		s.helper = &helper{Options: o, patience: helperPatience, turn: newTurn()}
	}
	if !o.Server.Remote.OAuth.Off {
		s.bearer = newBearer(o)
	}
	return s
}

// ForSession returns a Source that shares the credentials of s, for a session that closes
// stopping when it is about to end. A token refresh then delays that end only briefly.
func (s *Source) ForSession(stopping <-chan struct{}) *Source {
	return &Source{options: s.options, static: s.static, helper: s.helper, bearer: s.bearer, stopping: stopping}
}

// Headers returns what to send with a request now. The caller may change it.
func (s *Source) Headers(ctx context.Context) (http.Header, error) {
	header, err := s.configured(ctx)
	if err != nil || !s.usesOAuth() {
		return header, err
	}
	token, err := s.bearer.token(ctx, s.stopping)
	s.sentToken.Store(&token)
	if err != nil {
		return nil, err
	}
	if token != "" {
		header.Set("Authorization", "Bearer "+token)
	}
	return header, nil
}

// configured returns the static headers, overridden by the helper's.
func (s *Source) configured(ctx context.Context) (http.Header, error) {
	header, err := s.static()
	if err != nil {
		return nil, err
	}
	header = header.Clone()
	if s.helper != nil {
		printed, err := s.helper.headers(ctx)
		if err != nil {
			return nil, err
		}
		maps.Copy(header, printed.Clone())
	}
	return header, nil
}

func hasAuthorization(header http.Header) bool { return header["Authorization"] != nil }

// usesOAuth is false if the user has chosen another way to fill Authorization.
func (s *Source) usesOAuth() bool {
	static, _ := s.static()
	return s.bearer != nil && !hasAuthorization(static) && (s.helper == nil || !s.helper.authorizes.Load())
}

// Renew looks for better credentials than those that were sent and refused. If
// it returns nil, the request is worth one more try.
func (s *Source) Renew(ctx context.Context, sent http.Header, refusal *http.Response) error {
	var helped, replaced bool
	var err error
	if s.helper != nil {
		if helped, err = s.helper.renew(ctx, sent); err != nil {
			return err
		}
	}
	if token := strings.TrimPrefix(sent.Get("Authorization"), "Bearer "); s.usesOAuth() {
		if refusal.StatusCode == http.StatusUnauthorized && !oauth.ChallengeOf(refusal).StepUp {
			replaced, err = s.bearer.replace(ctx, token, s.stopping)
		} else { // a refresh gives no more rights, but a new sign-in may have
			replaced = s.bearer.hasOther(token)
		}
	}
	if helped || replaced {
		return nil
	} else if err != nil {
		return err
	}
	return s.Rejected(refusal)
}

// Rejected returns the error for a refusal that Renew could not cure.
func (s *Source) Rejected(refusal *http.Response) error {
	name, command := s.options.Server.Name, s.options.AuthCommand
	if !s.usesOAuth() {
		return fmt.Errorf("%s refused its credentials (HTTP %d); ask the user to check its %s", name, refusal.StatusCode, s.settings())
	}
	challenge := oauth.ChallengeOf(refusal)
	if challenge.StepUp || refusal.StatusCode == http.StatusUnauthorized {
		s.bearer.remember(challenge)
	}
	schemes := strings.ToLower(strings.Join(refusal.Header.Values("WWW-Authenticate"), ","))
	switch {
	case challenge.StepUp:
		return fmt.Errorf("%s needs more permissions for this; ask the user to run: %s", name, command)
	case refusal.StatusCode == http.StatusUnauthorized && strings.Contains(schemes, "bearer"):
		return fmt.Errorf("%s needs a sign-in; ask the user to run: %s", name, command)
	}
	return fmt.Errorf("%s refused access (HTTP %d); ask the user to check its %s or, if it uses OAuth, to run: %s", name, refusal.StatusCode, s.settings(), command)
}

func (s *Source) settings() string {
	if s.helper != nil {
		return "headersHelper"
	}
	return "headers"
}

// Reset makes the helper run afresh before the next request, unless its headers are to be reused.
func (s *Source) Reset() {
	if s.helper != nil && time.Since(time.Unix(0, s.helper.ran.Load())) >= s.options.Reuse {
		s.helper.printed.Store(nil)
	}
}

// HasNewToken reports whether another token is stored than the one that the Source last gave out.
func (s *Source) HasNewToken() bool {
	if !s.usesOAuth() {
		return false
	}
	return s.bearer.hasOther(*cmp.Or(s.sentToken.Load(), new("")))
}
