package serve

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"

	"github.com/mcphost/mcphost/internal/config"
)

// A certificate follows its files, which are renewed while mcphost runs.
type certificate struct {
	files   config.TLS
	watch   watch
	current atomic.Pointer[tls.Certificate]
}

func loadCertificate(files config.TLS) (*certificate, error) {
	c := &certificate{files: files, watch: watch{paths: []string{files.Cert, files.Key}}}
	c.watch.changed()
	return c, c.load()
}

func (c *certificate) load() error {
	pair, err := tls.LoadX509KeyPair(c.files.Cert, c.files.Key)
	if err != nil {
		return fmt.Errorf(`cannot use the certificate %s with the key %s, which must both be PEM files: %w`, c.files.Cert, c.files.Key, err)
	}
	c.current.Store(&pair)
	return nil
}

func (c *certificate) poll(log *slog.Logger) {
	if err := c.watch.reload(c.load); err != nil {
		log.Warn("the certificate that was last loaded stays in use", "error", err)
	}
}

func (c *certificate) get(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	return c.current.Load(), nil
}

// withoutHandshakeErrors keeps port scans and TCP health checks out of the log.
type withoutHandshakeErrors struct{ slog.Handler }

func (h withoutHandshakeErrors) Handle(ctx context.Context, record slog.Record) error {
	if strings.HasPrefix(record.Message, "http: TLS handshake error") {
		return nil
	}
	return h.Handler.Handle(ctx, record)
}
