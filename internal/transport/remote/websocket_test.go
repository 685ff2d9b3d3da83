package remote

import (
	"context"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/mcphost/mcphost/internal/wire"
)

// socketRig has a server that acts on the first message, and the close code it gets.
func socketRig(t *testing.T, act func(context.Context, *websocket.Conn)) (*rig, <-chan websocket.StatusCode) {
	closed := make(chan websocket.StatusCode, 1)
	written := make(chan struct{}) // a close before then would fail the Write
	defer close(written)
	r := newRig(t, func(v *visit) {
		conn, err := websocket.Accept(v.ResponseWriter, v.Request, &websocket.AcceptOptions{Subprotocols: []string{"mcp"}})
		if err != nil {
			t.Error(err)
			return
		}
		defer conn.CloseNow() //nolint:errcheck // it may be closed already
		kind, text, err := conn.Read(t.Context())
		if kind != websocket.MessageText || string(text) != call(1) || conn.Subprotocol() != "mcp" || v.header("X-Key") != "0" {
			t.Errorf("got %s %q under %q: %v", kind, text, conn.Subprotocol(), err)
		}
		<-written
		go act(t.Context(), conn)
		_, _, err = conn.Read(t.Context())
		closed <- websocket.CloseStatus(err)
	}, at("ws://localhost/mcp"), new(fakeCredentials).use)
	r.write(call(1))
	return r, closed
}

func says(kind websocket.MessageType, text string) func(context.Context, *websocket.Conn) {
	return func(ctx context.Context, conn *websocket.Conn) { _ = conn.Write(ctx, kind, []byte(text)) }
}

func TestWebSocket(t *testing.T) {
	bubble(t, "may idle, and closes normally", func(t *testing.T) {
		r, closed := socketRig(t, says(websocket.MessageText, padded("1", limit)))
		r.want(padded("1", limit))
		r.wantQuiet(time.Hour)
		status, _ := r.Close()
		equal(t, status, 0)
		equal(t, <-closed, websocket.StatusNormalClosure)
	})
	bubble(t, "takes only text", func(t *testing.T) {
		r, closed := socketRig(t, says(websocket.MessageBinary, done(1)))
		r.wantLost("binary")
		equal(t, <-closed, websocket.StatusUnsupportedData)
	})
	bubble(t, "a message that is too large", func(t *testing.T) {
		r, closed := socketRig(t, says(websocket.MessageText, padded("1", 2*limit)))
		r.wantFault(wire.ErrTooLarge)
		r.wantLost("message_bytes")
		equal(t, <-closed, websocket.StatusMessageTooBig)
	})
	bubble(t, "a message that does not end", func(t *testing.T) {
		r, closed := socketRig(t, func(ctx context.Context, conn *websocket.Conn) {
			if w, err := conn.Writer(ctx, websocket.MessageText); err == nil {
				_, _ = io.WriteString(w, strings.Repeat(" ", 10_000))
			}
		})
		r.wantLost("did not finish it within 30s")
		equal(t, r.elapsed().Truncate(2*time.Second), 30*time.Second)
		equal(t, <-closed, websocket.StatusPolicyViolation)
	})
	bubble(t, "the server's close reason is not repeated", func(t *testing.T) {
		r, _ := socketRig(t, func(_ context.Context, conn *websocket.Conn) { _ = conn.Close(websocket.StatusGoingAway, serverText) })
		r.wantLost("ws://localhost/mcp closed the WebSocket with code 1001")
		equal(t, r.logged(), "")
	})
	bubble(t, "has 10 s to connect", func(t *testing.T) {
		r := newRig(t, (*visit).hang, at("ws://localhost/"))
		r.write(call(1))
		r.wantFailure(unsent, "within 10s")
		equal(t, r.elapsed(), 10*time.Second)
	})
	bubble(t, "is refused", func(t *testing.T) {
		r := newRig(t, func(v *visit) { v.json(502, serverText) }, at("ws://localhost/"))
		r.write(call(1))
		r.wantFailure(unsent, "HTTP 502")
	})
	bubble(t, "Close ends a Write that the server does not read", func(t *testing.T) {
		r := newRig(t, func(v *visit) {
			if conn, err := websocket.Accept(v.ResponseWriter, v.Request, nil); err == nil {
				<-t.Context().Done()
				_ = conn.CloseNow()
			}
		}, at("ws://localhost/"))
		time.AfterFunc(time.Minute, func() { _, _ = r.Close() })
		equal(t, r.Write([]byte(padded("1", limit))) != nil, true)
		equal(t, r.elapsed(), time.Minute+farewellTime)
	})
}
