package serve

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/mcphost/mcphost/internal/config"
	"github.com/mcphost/mcphost/internal/wire"
)

// This file decides which requests get as far as a handler: by host, origin and path.

const (
	healthPath, readyPath = "/healthz", "/readyz"
	metadataPath          = "/.well-known/oauth-protected-resource"
)

func (s *Server) addRoutes() {
	s.routes.HandleFunc("GET "+healthPath, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") })
	s.routes.HandleFunc("GET "+readyPath, s.serveReadiness)
	s.routes.HandleFunc("GET "+metadataPath, s.serveMetadata)
	s.routes.HandleFunc("GET "+metadataPath+"/", func(w http.ResponseWriter, r *http.Request) {
		if s.isEndpoint(strings.TrimPrefix(r.URL.Path, metadataPath)) {
			s.serveMetadata(w, r)
		} else {
			s.serveNotFound(w, r)
		}
	})
	s.routes.HandleFunc("/", s.serveNotFound)
}

// Handle adds a route for verified callers, by a pattern of [http.ServeMux]. They need
// the scope, unless it is "". It must be called before Serve.
func (s *Server) Handle(pattern, scope string, handle func(http.ResponseWriter, *http.Request, wire.Caller)) {
	s.routes.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		who, problem := s.identify(r)
		if problem == nil {
			problem = s.requireScopes(who, strings.Fields(scope))
		}
		if problem == nil {
			problem = s.sessions.account(who).admitRequest()
		}
		if problem != nil {
			s.turnAway(w, problem)
			return
		}
		handle(w, r, who.caller)
	})
}

func (s *Server) route(w http.ResponseWriter, r *http.Request) {
	if r.ContentLength != 0 { // net/http reads the body of a refused request too
		_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(stallTime))
	}
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	if s.draining.Load() {
		w.Header().Set("Connection", "close")
	}
	if problem := s.checkSite(r); problem != nil {
		s.turnAway(w, problem)
		return
	}
	if r.Header["Origin"] != nil {
		allowOrigin(w.Header(), r)
	}
	switch {
	case r.Method == http.MethodOptions:
		w.WriteHeader(http.StatusNoContent)
	case s.isEndpoint(r.URL.Path):
		if problem := s.serveEndpoint(w, r); problem != nil {
			s.turnAway(w, problem)
		}
	default:
		s.routes.ServeHTTP(w, r)
	}
}

// isEndpoint accepts the usual path beside the URL's, since a proxy may rewrite it.
func (s *Server) isEndpoint(path string) bool {
	path = strings.TrimSuffix(path, "/")
	return path == endpointPath || path == strings.TrimSuffix(s.url.Path, "/")
}

// checkSite keeps out web pages, also those that have pointed their own name at this machine.
func (s *Server) checkSite(r *http.Request) *problem {
	if !s.knowsHost(r) {
		return refuse(http.StatusForbidden, wire.Denied,
			`the Host header names another site; use the endpoint's own URL, which the operator sets as "url", and have proxies pass Host on`,
		).logged("for the host %.100q", r.Host)
	}
	if origins := r.Header["Origin"]; len(origins) > 1 || len(origins) == 1 && !s.knowsOrigin(origins[0], r) {
		return refuse(http.StatusForbidden, wire.Denied, `pages of this origin may not call; the operator can add it to "origins"`).logged("from %.100q", origins[0])
	}
	return nil
}

// knowsHost ignores the port, which tunnels and containers change.
func (s *Server) knowsHost(r *http.Request) bool {
	host, _, err := net.SplitHostPort(r.Host)
	if err != nil {
		host = strings.Trim(r.Host, "[]")
	}
	if strings.EqualFold(host, s.url.Hostname()) || config.IsLoopback(host) {
		return true
	}
	// A probe calls a replica by its address, or names no host at all.
	_, err = netip.ParseAddr(host)
	return (r.URL.Path == healthPath || r.URL.Path == readyPath) && (err == nil || host == "")
}

func (s *Server) knowsOrigin(origin string, r *http.Request) bool {
	origin, err := config.ParseOrigin(origin)
	return err == nil && (slices.Contains(s.config.Origins, origin) ||
		origin == s.url.Scheme+"://"+s.url.Host || s.config.URL == "" && origin == s.url.Scheme+"://"+strings.ToLower(r.Host))
}

// allowOrigin lets a page whose origin has been checked send its requests and read the answers.
func allowOrigin(header http.Header, r *http.Request) {
	header.Set("Access-Control-Allow-Origin", r.Header.Get("Origin"))
	header.Set("Access-Control-Expose-Headers", sessionHeader+", WWW-Authenticate, Retry-After")
	header.Set("Vary", "Origin")
	if r.Method == http.MethodOptions {
		header.Set("Access-Control-Allow-Methods", endpointMethods)
		header.Set("Access-Control-Allow-Headers", r.Header.Get("Access-Control-Request-Headers"))
		header.Set("Access-Control-Max-Age", "600")
	}
}

func (s *Server) serveReadiness(w http.ResponseWriter, _ *http.Request) {
	switch {
	case s.draining.Load():
		http.Error(w, "mcphost is stopping", http.StatusServiceUnavailable)
	case s.provider != nil && !s.provider.loaded():
		http.Error(w, "the identity provider's keys are not loaded; mcphost's log says why", http.StatusServiceUnavailable)
	default:
		_, _ = io.WriteString(w, "ok\n")
	}
}

// serveMetadata answers as RFC 9728 says.
func (s *Server) serveMetadata(w http.ResponseWriter, _ *http.Request) {
	members := []wire.Member{
		{Name: "resource", JSON: wire.Quote(s.URL())},
		{Name: "bearer_methods_supported", JSON: wire.Strings([]string{"header"})},
	}
	if s.provider != nil {
		members = append(members, wire.Member{Name: "authorization_servers", JSON: wire.Strings([]string{s.config.OIDC.Issuer})})
	}
	if scopes := s.endpointScopes(); scopes != nil {
		members = append(members, wire.Member{Name: "scopes_supported", JSON: wire.Strings(scopes)})
	}
	w.Header().Set("Content-Type", jsonType)
	_, _ = w.Write(wire.Object(members...))
}

func (s *Server) metadataURL() string {
	return s.url.Scheme + "://" + s.url.Host + metadataPath + s.url.EscapedPath()
}

func (s *Server) serveNotFound(w http.ResponseWriter, _ *http.Request) {
	http.Error(w, fmt.Sprintf("mcphost: nothing is here; the endpoint is %s, and speaks Streamable HTTP", s.url), http.StatusNotFound)
}
