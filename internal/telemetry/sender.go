package telemetry

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"sync"
	"time"
)

// errRejected marks an answer after which the same request must not be sent again.
var errRejected = errors.New(`check "otlp", which must take OTLP over HTTP (usually port 4318), and OTEL_EXPORTER_OTLP_HEADERS`)

// A sender posts one signal. Only one goroutine sends.
type sender struct {
	endpoint
	agent     string
	transport func() *http.Transport
	log       *slog.Logger
	used      bool
	zipper    *gzip.Writer

	life context.Context
	end  context.CancelFunc

	mu      sync.Mutex
	failing bool
	began   time.Time // of the request that is under way, if any
	timer   *time.Timer
}

// send logs only the first failure of a series.
func (s *sender) send(body []byte) error {
	s.mu.Lock()
	s.began = time.Now()
	s.mu.Unlock()
	err := s.post(body)

	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.failing:
	case errors.Is(err, context.Canceled):
		s.log.Warn("the last " + s.signal + " were not sent, since the collector is slow")
	case err != nil:
		s.log.Warn("cannot send "+s.signal+" to the collector; calls are not affected", "error", err)
	}
	s.failing, s.began = err != nil, time.Time{}
	return err
}

func (s *sender) post(body []byte) error {
	ctx, cancel := context.WithTimeout(s.life, s.timeout)
	defer cancel()
	if s.gzip {
		body = s.compressed(body)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.url, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header = s.header.Clone()
	request.Header.Set("Content-Type", "application/x-protobuf")
	request.Header.Set("User-Agent", s.agent)
	if s.gzip {
		request.Header.Set("Content-Encoding", "gzip")
	}
	s.used = true
	client := http.Client{Transport: s.transport(), CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := client.Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok { // which would quote the URL's secrets
		return failure.Err
	}
	if err != nil {
		return err
	}
	defer response.Body.Close()
	_, _ = io.CopyN(io.Discard, response.Body, 64<<10) // so that the connection can be used again
	switch status := response.StatusCode; status {
	case http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return fmt.Errorf("it answered HTTP %d", status)
	default:
		if status/100 != 2 {
			return fmt.Errorf("it answered HTTP %d; %w", status, errRejected)
		}
		return nil
	}
}

func (s *sender) compressed(body []byte) []byte {
	var zipped bytes.Buffer
	if s.zipper == nil {
		s.zipper, _ = gzip.NewWriterLevel(nil, gzip.BestSpeed) // the level is valid
	}
	s.zipper.Reset(&zipped)
	_, _ = s.zipper.Write(body) // a buffer takes it all
	_ = s.zipper.Close()
	return zipped.Bytes()
}

// endWithin cuts off all requests after a time, of which a slow one has already used its share.
// A collector that has been failing gets a tenth.
func (s *sender) endWithin(limit time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.failing {
		limit /= 10
	}
	if !s.began.IsZero() {
		limit -= time.Since(s.began)
	}
	s.timer = time.AfterFunc(limit, s.end)
}

func (s *sender) close() {
	s.timer.Stop()
	s.end()
	if s.used {
		s.transport().CloseIdleConnections()
	}
}
