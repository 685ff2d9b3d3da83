// Package serve is the Streamable HTTP endpoint for many callers. It verifies who is
// calling, and turns each session into a [wire.Conn]. It decides nothing about messages.
//
// In the handshake era a session is what initialize starts. The 2026-07-28 revision has
// none, so all of one caller's requests share a session, under ids of mcphost's own.
package serve

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mcphost/mcphost/internal/config"
	"github.com/mcphost/mcphost/internal/config/limits"
	"github.com/mcphost/mcphost/internal/wire"
)

const (
	endpointPath = "/mcp"

	maxHeaderBytes = 64 << 10
	headerTime     = 10 * time.Second
	// stallTime is how long a client may take to send or read the next piece of a body.
	stallTime = 30 * time.Second
	// keepAliveTime is how long an unused connection stays open. It outlasts the usual
	// 60 s of load balancers, so that they are the ones to close it.
	keepAliveTime = 2 * time.Minute

	// drainTime leaves room to stop the servers within the 30 s that Kubernetes allows.
	drainTime = 25 * time.Second
	// lastWriteTime is how long clients get to read their last answers.
	lastWriteTime = time.Second
)

// Options are what a Server needs to run.
type Options struct {
	// Session runs one session, until its connection or ctx ends.
	Session func(ctx context.Context, client wire.Conn, who wire.Caller) error
	// Limits count across all servers.
	Limits *limits.Set
	// Bounds let through whatever some server may be sent.
	Bounds wire.Stats
	// IdleTimeout is the longest that any server has, or zero for none.
	IdleTimeout time.Duration
	// Merged is set if several servers stand behind the endpoint.
	Merged bool
	// Log must not block.
	Log *slog.Logger
}

// A Server is one endpoint.
type Server struct {
	config   config.Serve
	url      *url.URL
	listener net.Listener
	routes   *http.ServeMux
	ownKey   string
	keys     *keyring     // nil if keys are not accepted
	provider *provider    // nil without OIDC
	cert     *certificate // nil without TLS

	options  Options
	sessions *table
	draining atomic.Bool
	stop     func()
	stopped  <-chan struct{}

	explainRoots sync.Once
	logPace      sync.Map // of *rate.Sometimes, by a problem's reason
}

// Listen reads the keys and the certificate, and opens the port. Requests wait until Serve.
func Listen(c config.Serve, log *slog.Logger) (*Server, error) {
	stopped := make(chan struct{})
	s := &Server{config: c, routes: http.NewServeMux(), stopped: stopped, stop: sync.OnceFunc(func() { close(stopped) })}
	err := s.loadKeys(log)
	if err == nil && c.TLS.Cert != "" {
		s.cert, err = loadCertificate(c.TLS)
	}
	if err != nil {
		return nil, err
	}
	s.listener, err = net.Listen("tcp", c.Listen)
	if err != nil {
		return nil, &ListenError{err}
	}
	s.url, _ = url.Parse(cmp.Or(c.URL, s.localURL())) // the config has checked it
	s.addRoutes()
	return s, nil
}

// A ListenError says that the port could not be opened.
type ListenError struct{ cause error }

func (e *ListenError) Error() string {
	return fmt.Sprintf("%v; choose another address with --listen HOST:PORT", e.cause)
}

func (s *Server) localURL() string {
	scheme := "http"
	if s.cert != nil {
		scheme = "https"
	}
	host, _, _ := net.SplitHostPort(s.config.Listen)
	_, port, _ := net.SplitHostPort(s.Address())
	return scheme + "://" + net.JoinHostPort(host, port) + endpointPath
}

// Address returns the host and port on which the server listens.
func (s *Server) Address() string { return s.listener.Addr().String() }

// URL returns the endpoint as clients know it.
func (s *Server) URL() string { return s.url.String() }

// OwnKey returns the key that mcphost has generated, or "" if the config says who may call.
func (s *Server) OwnKey() string { return s.ownKey }

// Close releases the port, and cuts short the wait for calls in a Serve that is ending.
func (s *Server) Close() {
	s.stop()
	_ = s.listener.Close() // Serve may have closed it
}

// Serve answers requests until ctx ends. It then lets the calls in flight finish, and
// returns when all sessions are over.
func (s *Server) Serve(ctx context.Context, o Options) error {
	s.options, s.sessions = o, newTable(o, &s.draining)
	if c := s.config.OIDC; c != nil && !s.config.NoAuth {
		s.provider = newProvider(*c, s.URL(), o.Log)
	}
	server := &http.Server{
		Handler: http.HandlerFunc(s.route), MaxHeaderBytes: maxHeaderBytes,
		ReadHeaderTimeout: headerTime, WriteTimeout: stallTime, IdleTimeout: keepAliveTime,
		ErrorLog: slog.NewLogLogger(withoutHandshakeErrors{o.Log.Handler()}, slog.LevelWarn),
	}

	background, stopBackground := context.WithCancel(context.WithoutCancel(ctx))
	var workers sync.WaitGroup
	defer workers.Wait()
	defer stopBackground()
	workers.Go(func() { s.sessions.expire(background) })
	workers.Go(func() { s.watchFiles(background) })
	if s.provider != nil {
		workers.Go(func() { s.provider.run(background) })
	}

	failed := make(chan error, 1)
	workers.Go(func() {
		if s.cert == nil {
			failed <- server.Serve(s.listener)
			return
		}
		server.TLSConfig = &tls.Config{GetCertificate: s.cert.get}
		failed <- server.ServeTLS(s.listener, "", "")
	})
	var err error
	select {
	case err = <-failed:
	case <-ctx.Done():
	}
	s.drain()
	s.sessions.close()

	last, cancel := context.WithTimeout(background, lastWriteTime)
	defer cancel()
	_ = server.Shutdown(last) // Close ends what is left
	_ = server.Close()
	if errors.Is(err, net.ErrClosed) {
		return nil
	}
	return err
}

// drain waits for the calls in flight. The port stays open, since a call may need its
// client's answer to a question.
func (s *Server) drain() {
	s.draining.Store(true)
	calls := s.sessions.calls()
	if calls > 0 {
		s.options.Log.Info(fmt.Sprintf("stopping; the requests in flight (%d) have %s to finish, or send the signal again to stop now", calls, drainTime))
	}
	deadline := time.After(drainTime)
	for s.sessions.calls() > 0 {
		select {
		case <-time.After(20 * time.Millisecond):
		case <-deadline:
			return
		case <-s.stopped:
			return
		}
	}
}

// watchFiles reloads the keys and the certificate.
func (s *Server) watchFiles(ctx context.Context) {
	if s.keys == nil && s.cert == nil {
		return
	}
	ticker := time.NewTicker(filePoll)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		if s.keys != nil {
			s.keys.poll(s.options.Log)
			s.sessions.endThoseOf(s.keys.shutOut)
		}
		if s.cert != nil {
			s.cert.poll(s.options.Log)
		}
	}
}
