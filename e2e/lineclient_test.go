package e2e

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
)

// A lineClient speaks JSON-RPC without an SDK, to send what no SDK would and to
// see every byte that comes back.
type lineClient struct {
	t   *testing.T
	in  io.WriteCloser
	out *bufio.Reader
}

func newLineClient(t *testing.T, in io.WriteCloser, out io.Reader) *lineClient {
	return &lineClient{t, in, bufio.NewReader(out)}
}

func (c *lineClient) write(write func(io.Writer) error) {
	c.t.Helper()
	check(c.t, await(c.t, "a write", func() error { return write(c.in) }))
}

func (c *lineClient) send(line string) {
	c.t.Helper()
	c.write(func(w io.Writer) error {
		_, err := io.WriteString(w, line+"\n")
		return err
	})
}

// call sends a tools/call, and does not wait for its reply.
func (c *lineClient) call(id int, tool string, arguments rogueArguments) {
	c.t.Helper()
	c.send(fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":%q,"arguments":%s}}`, id, tool, marshal(arguments)))
}

func (c *lineClient) hangUp() { c.in.Close() }

func (c *lineClient) tryLine() (line string, err error) {
	c.t.Helper()
	err = await(c.t, "a line", func() (err error) {
		line, err = c.out.ReadString('\n')
		return err
	})
	return line, err
}

// readLine returns the next line, with its ending.
func (c *lineClient) readLine() string {
	c.t.Helper()
	line, err := c.tryLine()
	if err != nil {
		c.t.Fatalf("after %.200q: %v", line, err)
	}
	return line
}

func (c *lineClient) wantLine(want string) {
	c.t.Helper()
	wantSame(c.t, "the line", c.readLine(), want+"\n")
}

func (c *lineClient) wantEOF() {
	c.t.Helper()
	if line, err := c.tryLine(); line != "" || !errors.Is(err, io.EOF) {
		c.t.Errorf("read %.200q, %v; want the end of the output", line, err)
	}
}

// A reply is a response to a request with a numeric id.
type reply struct {
	ID     int
	Result toolResult
	Error  struct {
		Code int
		Data refusal
	}
}

func (c *lineClient) receive() reply {
	c.t.Helper()
	return decode[reply](c.t, c.readLine())
}

// result returns the next reply's result, which must be for the given id.
func (c *lineClient) result(id int) toolResult {
	c.t.Helper()
	r := c.receive()
	if r.ID != id || r.Error.Code != 0 {
		c.t.Fatalf("got %+v, want a result for id %d", r, id)
	}
	return r.Result
}

// wantEcho shows that a session with the rogue server works, and that nothing
// else was waiting to be read.
func (c *lineClient) wantEcho(id int) {
	c.t.Helper()
	c.call(id, "echo", rogueArguments{Text: "still here"})
	c.wantLine(textReply(id, "still here"))
}

func marshal(value any) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		panic(err)
	}
	return strings.TrimSuffix(text.String(), "\n")
}

func decode[T any](t *testing.T, text string) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%v in %.200q", err, text)
	}
	return value
}
