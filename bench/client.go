package main

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"time"

	"github.com/mcphost/mcphost/internal/mcptest"
)

// A client is one session. Like the server, it parses nothing while it is timed.
type client struct {
	contender
	cmd      *exec.Cmd
	requests io.WriteCloser
	replies  *bufio.Reader
	stderr   bytes.Buffer
	startUp  time.Duration // from the start to the answer to initialize

	lastID  int
	request []byte
	sizes   map[string]int // of each tool's checked reply
}

// start runs a contender until it has answered initialize.
func (b *bench) start(contender contender) (*client, error) {
	// Ids keep one width, and so each tool's replies keep one size.
	c := &client{contender: contender, lastID: 100_000_000, sizes: map[string]int{}}
	c.cmd = exec.Command(c.command[0], c.command[1:]...)
	c.cmd.Dir, c.cmd.Stderr = b.dir, &c.stderr
	c.cmd.Env = append(os.Environ(), "MCPHOST_HOME="+cmp.Or(c.home, b.path("home")))
	c.requests, _ = c.cmd.StdinPipe() // Start reports what goes wrong
	replies, _ := c.cmd.StdoutPipe()
	c.replies = bufio.NewReaderSize(replies, 4<<10)

	began := time.Now()
	if err := c.cmd.Start(); err != nil {
		return nil, err
	}
	b.clients = append(b.clients, c)
	err := c.ask(`{"jsonrpc":"2.0","id":1,"method":"initialize","params":` +
		`{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"bench","version":"1"}}}`)
	c.startUp = time.Since(began)
	return c, err
}

func (c *client) finishHandshake() error {
	c.replies = bufio.NewReaderSize(c.replies, 16<<20) // room for any reply
	return c.ask(`{"jsonrpc":"2.0","method":"notifications/initialized"}` + "\n" + `{"jsonrpc":"2.0","id":2,"method":"tools/list"}`)
}

func (c *client) ask(lines string) error {
	_, sendErr := io.WriteString(c.requests, lines+"\n")
	reply, err := c.replies.ReadSlice('\n')
	if err = errors.Join(sendErr, err); err != nil || !bytes.Contains(reply, []byte(`"result":`)) {
		return errors.Join(fmt.Errorf("%s answered %q", c.name, reply), err)
	}
	return nil
}

func (c *client) send(tool string) error {
	c.lastID++
	c.request = strconv.AppendInt(append(c.request[:0], `{"jsonrpc":"2.0","id":`...), int64(c.lastID), 10)
	c.request = append(append(c.request, `,"method":"tools/call","params":{"name":"`...), tool...)
	c.request = append(c.request, `","arguments":{"path":"/srv/project/main.go"}}}`+"\n"...)
	_, err := c.requests.Write(c.request)
	return err
}

// check makes the first call of a tool, and reads all of the reply. Later replies
// only have to be of its size, which neither a refusal nor a bare key would be.
func (c *client) check(tool string, result []byte) error {
	sendErr := c.send(tool)
	reply, err := c.replies.ReadSlice('\n')
	if err = errors.Join(sendErr, err); err == nil {
		reply = []byte(mcptest.WithoutNotice(string(reply))) // only a session's first marker has it
		err = checkReply(reply, result, c.masks)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", c.name, err)
	}
	c.sizes[tool] = len(reply)
	return nil
}

func (c *client) receive(tool string) error {
	reply, err := c.replies.ReadSlice('\n')
	if err != nil || len(reply) != c.sizes[tool] {
		return errors.Join(fmt.Errorf("%s answered %.300q", c.name, reply), err)
	}
	return nil
}

func (c *client) call(tool string) error {
	if err := c.send(tool); err != nil {
		return err
	}
	return c.receive(tool)
}

func (c *client) close() error {
	c.requests.Close()
	_, _ = io.Copy(io.Discard, c.replies) // what a failed row left unread
	if err := c.cmd.Wait(); err != nil {
		return fmt.Errorf("%s: %w\n%s", c.name, err, &c.stderr)
	}
	return nil
}
