package e2e

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"syscall"
	"time"
)

// This file is a handshake-era server that misbehaves on request. It logs each
// request that it gets, and exits as soon as its stdin closes.

// Habits of the rogue server, given as its arguments.
const (
	slowStart      = "slow-start"
	exitOnDiscover = "exit-on-discover"
)

func rogueServer(habits ...string) command { return role("rogue", habits...) }

type rogueArguments struct {
	Text   string `json:"text,omitempty"`
	Bytes  []byte `json:"bytes,omitempty"` // in base64, so that anything gets there
	Size   int    `json:"size,omitempty"`
	Status int    `json:"status,omitempty"`
	IDLast bool   `json:"idLast,omitempty"`
}

var rogueTools = map[string]func(id int, a rogueArguments){
	"echo":  func(id int, a rogueArguments) { fmt.Println(textReply(id, a.Text)) },
	"hang":  func(int, rogueArguments) {},
	"exit":  func(_ int, a rogueArguments) { syscall.Exit(a.Status) },
	"print": func(_ int, a rogueArguments) { os.Stdout.Write(a.Bytes) },
	"later": func(id int, a rogueArguments) {
		time.AfterFunc(200*time.Millisecond, func() { fmt.Println(textReply(id, a.Text)) })
	},
	"dribble": func(id int, a rogueArguments) {
		sizes := []int{1, 4093, 7, 65537, 2, 131071, 509}
		line := textReply(id, filler(a.Size)) + "\n"
		for i := 0; line != ""; i++ {
			n := min(sizes[i%len(sizes)], len(line))
			os.Stdout.WriteString(line[:n])
			line = line[n:]
		}
	},
	"reply-and-exit": func(id int, a rogueArguments) {
		fmt.Println(textReply(id, filler(a.Size)))
		syscall.Exit(a.Status)
	},
	"flood-stderr": func(id int, a rogueArguments) {
		_ = repeat(os.Stderr, floodByte, a.Size)
		os.Stderr.WriteString(a.Text)
		fmt.Println(textReply(id, "flooded"))
	},
	"long": func(id int, a rogueArguments) {
		_ = writeAround(os.Stdout, id, a.IDLast, `"result":{"content":[],"padding":`, longString(a.Size), `}`)
	},
	"deep": func(id int, a rogueArguments) {
		_ = writeAround(os.Stdout, id, a.IDLast, `"result":{"content":[],"padding":`, brackets(a.Size), `}`)
	},
}

const floodByte = '~'

func runRogue(habits []string) {
	if slices.Contains(habits, slowStart) {
		time.Sleep(5 * time.Second)
	}
	lines := bufio.NewScanner(os.Stdin)
	for lines.Buffer(nil, 16<<20); lines.Scan(); {
		var request struct {
			ID     json.RawMessage
			Method string
			Params struct {
				Name      string
				Arguments rogueArguments
			}
		}
		if err := json.Unmarshal(lines.Bytes(), &request); err != nil {
			panic(err)
		}
		if request.ID == nil {
			continue
		}
		fmt.Fprintf(os.Stderr, "rogue got %s %s\n", request.Method, request.Params.Name)
		answer := `"error":{"code":-32601,"message":"no such method"}`
		switch request.Method {
		case "server/discover":
			if slices.Contains(habits, exitOnDiscover) {
				syscall.Exit(1)
			}
		case "initialize":
			answer = `"result":{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},"serverInfo":{"name":"rogue","version":"1"}}`
		case "tools/list":
			answer = `"result":{"tools":[{"name":"echo","inputSchema":{"type":"object"}}]}`
		case "tasks/list":
			answer = `"result":` + request.Params.Arguments.Text
		case "tools/call":
			var id int
			if err := json.Unmarshal(request.ID, &id); err != nil {
				panic(err)
			}
			rogueTools[request.Params.Name](id, request.Params.Arguments)
			continue
		}
		fmt.Printf(`{"jsonrpc":"2.0","id":%s,%s}`+"\n", request.ID, answer)
	}
}
