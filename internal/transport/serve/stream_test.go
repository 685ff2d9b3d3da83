package serve

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mcphost/mcphost/internal/config"
	"github.com/mcphost/mcphost/internal/wire"
)

// pipes is a listener whose connections follow a fake clock, and buffer nothing.
type pipes struct {
	conns  chan net.Conn
	closed chan struct{}
	once   sync.Once
}

func (p *pipes) Accept() (net.Conn, error) {
	select {
	case conn := <-p.conns:
		return conn, nil
	case <-p.closed:
		return nil, net.ErrClosed
	}
}

func (p *pipes) Close() error {
	p.once.Do(func() { close(p.closed) })
	return nil
}

func (*pipes) Addr() net.Addr { return new(net.TCPAddr) }

// post sends a stateless request, without the last few bytes of its body.
func (p *pipes) post(method string, withheld int) net.Conn {
	client, server := net.Pipe()
	p.conns <- server
	body := fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":%q,"params":{"_meta":{%q:"2026-07-28",%q:{}}}}`, method, wire.MetaVersion, wire.MetaCapabilities)
	fmt.Fprintf(client, "POST /mcp HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nMcp-Protocol-Version: 2026-07-28\r\n"+
		"Mcp-Method: %s\r\nContent-Length: %d\r\n\r\n%s", method, len(body), body[:len(body)-withheld])
	return client
}

// onFakeClock serves "large" with more than may be queued, "hang" with nothing, and the rest at once.
func onFakeClock(t *testing.T, test func(t *testing.T, p *pipes, stop func())) {
	synctest.Test(t, func(t *testing.T) {
		p := &pipes{conns: make(chan net.Conn), closed: make(chan struct{})}
		s := &Server{config: config.Serve{NoAuth: true}, listener: p, url: &url.URL{Path: endpointPath}}
		options := testOptions()
		options.Session = func(_ context.Context, client wire.Conn, _ wire.Caller) error {
			for packet, err := client.Read(); err == nil; packet, err = client.Read() {
				switch m := packet.Messages[0]; m.Method {
				case "large":
					_ = client.Write(wire.NewResult(m.ID, wire.Quote(strings.Repeat("x", maxQueued+1))))
				case "small":
					_ = client.Write(wire.NewResult(m.ID, []byte("{}")))
				}
			}
			return nil
		}
		ctx, stop := context.WithCancel(t.Context())
		var serving sync.WaitGroup
		serving.Go(func() { must(t, s.Serve(ctx, options)) })
		test(t, p, stop)
		stop()
		serving.Wait()
		time.Sleep(time.Minute) // net/http lingers over a closed connection
	})
}

func readReply(t *testing.T, conn net.Conn) reply {
	defer conn.Close()
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	must(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	must(t, err)
	return reply{response.StatusCode, response.Header, string(body)}
}

func TestAClientThatDoesNotReadIsDropped(t *testing.T) {
	onFakeClock(t, func(t *testing.T, p *pipes, _ func()) {
		began, stalled := time.Now(), p.post("large", 0)
		defer stalled.Close()
		synctest.Wait()
		readReply(t, p.post("small", 0)).want(t, 200, `"result":{}`)
		equal(t, time.Since(began), stallTime)
	})
}

func TestAClientThatDoesNotFinishItsBodyIsDropped(t *testing.T) {
	onFakeClock(t, func(t *testing.T, p *pipes, _ func()) {
		began, stalled := time.Now(), p.post("small", 1)
		readReply(t, p.post("small", 0)).want(t, 200)
		equal(t, time.Since(began), 0)
		readReply(t, stalled).want(t, 408)
	})
}

func TestASlowCallGetsHeartbeatsUntilTheDrainEnds(t *testing.T) {
	onFakeClock(t, func(t *testing.T, p *pipes, stop func()) {
		began := time.Now()
		time.AfterFunc(40*time.Second, stop)
		got := readReply(t, p.post("hang", 0)).want(t, 200, strings.Repeat(":\n\n", 4)+"event: message\n", `"outcome":"unknown"`)
		equal(t, got.header.Get("X-Accel-Buffering"), "no")
		equal(t, time.Since(began), 40*time.Second+drainTime)
	})
}

func TestTheDrainWaitsForAnAnswerToBeRead(t *testing.T) {
	onFakeClock(t, func(t *testing.T, p *pipes, stop func()) {
		slow := p.post("large", 0)
		synctest.Wait()
		stop()
		time.Sleep(drainTime / 2)
		readReply(t, slow).want(t, 200, `xxx"}`)
	})
}
