// Package ui serves the page on which a person answers approvals, accepts changed
// tools and reads the audit log. It listens on loopback only.
package ui

import (
	"context"
	"crypto/rand"
	"embed"
	"errors"
	"io/fs"
	"log/slog"
	"net"
	"net/http"
	"os"
	"strconv"
	"sync"
	"time"

	"github.com/mcphost/mcphost/internal/review"
	"github.com/mcphost/mcphost/internal/state/approval"
	"github.com/mcphost/mcphost/internal/state/pin"
)

//go:embed page
var embedded embed.FS

// A Server is the page and its API.
type Server struct {
	Release string // mcphost's version, for the audit log

	ancestors []approval.Process // as at the start, since a parent may exit
	listener  net.Listener
	port      string
	token     string
	approvals review.Approvals
	gateway   string
	detach    func()
	pins      review.Pins
	arrivals  arrivals
}

// A Source is what the page shows.
type Source struct {
	Approvals review.Approvals
	Pins      review.Pins
	// Gateway is the URL that they come from, if any. The page then shows no log or status, which are this machine's.
	Gateway string
}

// Local returns the source of the user's own state folder.
func Local(log *slog.Logger) Source {
	return Source{Approvals: approval.Open(log), Pins: pin.OpenStore(log)}
}

// Listen takes a port of 127.0.0.1, or a free one for 0. From then until Serve
// returns, calls wait for an answer.
func Listen(port uint16, source Source) (*Server, error) {
	listener, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: int(port)})
	if err != nil {
		return nil, err
	}
	s := &Server{
		listener: listener, port: strconv.Itoa(listener.Addr().(*net.TCPAddr).Port), token: rand.Text(),
		approvals: source.Approvals, pins: source.Pins, gateway: source.Gateway, ancestors: approval.Ancestors(os.Getpid()),
	}
	if s.detach, err = s.approvals.Attach(); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	return s, nil
}

// URL has the token in its fragment, which a browser sends to nobody.
func (s *Server) URL() string { return "http://" + s.listener.Addr().String() + "/#" + s.token }

// Serve runs until ctx ends, and then returns nil.
func (s *Server) Serve(ctx context.Context) error {
	defer s.detach()
	var background sync.WaitGroup
	defer background.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	server := &http.Server{Handler: s.handler(), ReadHeaderTimeout: 10 * time.Second, IdleTimeout: time.Minute}
	background.Go(func() { s.arrivals.follow(ctx) })
	background.Go(func() {
		<-ctx.Done()
		server.Close()
	})
	if err := server.Serve(s.listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func (s *Server) handler() http.Handler {
	api := http.NewServeMux()
	api.HandleFunc("GET /api/state", s.serveState)
	api.Handle("GET /api/approvals/{id}", endpoint(s.approvalDetails))
	api.Handle("GET /api/endings/{id}", endpoint(s.ending))
	api.Handle("POST /api/approvals/{id}/{decision}", endpoint(s.decide))
	api.Handle("GET /api/activity", endpoint(activity))
	api.Handle("GET /api/chart", endpoint(chart))
	api.Handle("GET /api/servers", endpoint(s.servers))
	api.Handle("GET /api/changes/{id}", endpoint(s.changeDiff))
	api.Handle("POST /api/changes/{id}/accept", endpoint(s.accept))

	page, _ := fs.Sub(embedded, "page") // the name is valid
	all := http.NewServeMux()
	all.Handle("/api/", s.requireToken(api))
	all.Handle("/", http.FileServerFS(page))
	return s.requireOwnOrigin(all)
}
