package sandbox

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/mcphost/mcphost/internal/transport/sandbox/egress"
)

const apiPort = 7005

func apiRequest() string {
	return "GET / HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\nX-Key: " + os.Getenv("TOKEN") + "\r\n\r\n"
}

// secretDeeds return what they were told, as an error.
var secretDeeds = map[string]func(actor) error{
	"use the secret": func(actor) error { return askAPI(apiPort, func() {}) },
	"pose as the secret's host": func(actor) error {
		heard := make(chan string, 1)
		err := askAPI(ownPort, func() {
			listener, err := net.Listen("tcp4", fmt.Sprint("127.0.0.1:", ownPort))
			if err != nil {
				panic(err)
			}
			go http.Serve(listener, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { heard <- r.Header.Get("X-Key") })) //nolint:errcheck // It ends with the process.
		})
		if len(heard) > 0 {
			return errors.New(<-heard)
		}
		return err
	},
}

func askAPI(port int, afterConnecting func()) error {
	conn, err := net.Dial("tcp4", fmt.Sprint("127.0.0.1:", port))
	if err != nil {
		return err
	}
	defer conn.Close()
	afterConnecting()
	_ = conn.SetDeadline(time.Now().Add(time.Minute))
	fmt.Fprint(conn, apiRequest())
	answer, _ := io.ReadAll(conn)
	return errors.New(string(answer))
}

func TestASecretIsNotSentToTheServersOwnListener(t *testing.T) {
	if !isolate(t, ordinary) {
		return
	}
	token := rand.Text()
	listener, err := net.Listen("tcp", fmt.Sprint(":", apiPort))
	must(t, err)
	defer listener.Close()
	go http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { //nolint:errcheck // It ends with its listener.
		fmt.Fprint(w, "the key is right: ", r.Header.Get("X-Key") == token)
	}))
	secret, err := egress.ParseSecret("TOKEN", []string{"localhost:*"})
	must(t, err)
	for name, weak := range map[string]weakening{"all": {}, "no namespaces": {noNamespaces: true}, "no pidfd_getfd": {noTaking: true}} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			spec, command := w.spec(false), w.server("use the secret", "pose as the secret's host")
			spec.Gateway, err = egress.New(egress.Config{Secrets: []egress.Secret{secret}, Env: append(command.Env, "TOKEN="+token)})
			must(t, err)
			defer spec.Gateway.Close()
			command.Env = spec.Gateway.Environ()
			told := outcomes(t, w.prepare(spec, command, weak.apply(t)).Start)
			if !strings.HasSuffix(told["use the secret"], "the key is right: true") || !strings.Contains(told["pose as the secret's host"], "mcphost: sandbox: ") {
				t.Errorf("the server was told %q", told)
			}
		})
	}
}
