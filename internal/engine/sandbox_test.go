package engine

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mcphost/mcphost/internal/config"
	"github.com/mcphost/mcphost/internal/guard"
	"github.com/mcphost/mcphost/internal/opa"
	"github.com/mcphost/mcphost/internal/wire"
)

var confined = Flags{Sandbox: config.Sandbox{Mode: config.SandboxOn}}

const onlyTheNamedHost = `package mcphost.connect
allow if { some call in input.calls; call.arguments.host == input.host }`

// A fakeNetwork holds the open connections of a rig's server, in the place of its sandbox.
type fakeNetwork struct {
	rig  *rig
	mu   sync.Mutex
	open []string
}

func (g *rig) network() *fakeNetwork {
	n := &fakeNetwork{rig: g}
	g.member.guard.SandboxStarted(n, "/private")
	g.list(tool("t"))
	return n
}

func (n *fakeNetwork) Started() {}

func (n *fakeNetwork) Flush() {}

func (n *fakeNetwork) Rejudge() {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.open = slices.DeleteFunc(n.open, func(host string) bool {
		_, refusal := n.rig.member.guard.Connect(n.rig.t.Context(), guard.Connection{Host: host, Port: 443})
		return refusal != nil
	})
}

func (n *fakeNetwork) connect(hosts ...string) {
	for _, host := range hosts {
		if _, refusal := n.rig.member.guard.Connect(n.rig.t.Context(), guard.Connection{Host: host, Port: 443, Opens: true}); refusal == nil {
			n.mu.Lock()
			n.open = append(n.open, host)
			n.mu.Unlock()
		}
	}
}

func (n *fakeNetwork) expectOpen(hosts ...string) {
	n.rig.t.Helper()
	synctest.Wait()
	n.mu.Lock()
	defer n.mu.Unlock()
	if !slices.Equal(n.open, hosts) {
		n.rig.t.Fatalf("the connections to %q are open, want %q", n.open, hosts)
	}
}

func TestACallIsInFlightUntilItEnds(t *testing.T) {
	const task = `{"resultType":"task","taskId":"k","status":"working"}`
	asTask := func(end func(*rig)) func(*rig, *fakeNetwork) {
		return func(g *rig, n *fakeNetwork) {
			g.toClient(reply("1", task))
			g.toServer(ask("3", "tasks/get", `{"taskId":"k"}`))
			g.toClient(reply("3", `{"taskId":"k","status":"working"}`))
			n.expectOpen("a", "b")
			end(g)
		}
	}
	for name, end := range map[string]func(*rig, *fakeNetwork){
		"answer":  func(g *rig, _ *fakeNetwork) { g.toClient(reply("1", textResult("done"))) },
		"cancel":  func(g *rig, _ *fakeNetwork) { g.toServer(cancelOf("1")) },
		"timeout": func(*rig, *fakeNetwork) { time.Sleep(45 * time.Second) },
		"invalid answer": func(g *rig, _ *fakeNetwork) {
			g.server.send(reply("1", `{"content":[],"content":[]}`))
		},
		"input required": func(g *rig, _ *fakeNetwork) {
			g.toClient(reply("1", `{"resultType":"input_required","requestState":"s"}`))
		},
		"answer that names a task": func(g *rig, _ *fakeNetwork) { g.toClient(reply("1", `{"content":[],"taskId":"k"}`)) },
		"task's notification": asTask(func(g *rig) {
			g.toClient(notify("notifications/tasks/status", `{"taskId":"k","status":"completed"}`))
		}),
		"task's result": asTask(func(g *rig) {
			g.toServer(ask("4", "tasks/result", `{"taskId":"k"}`))
			g.toClient(reply("4", textResult("done")))
		}),
		"task's cancel": asTask(func(g *rig) {
			g.toServer(ask("4", "tasks/cancel", `{"taskId":"k"}`))
			g.toClient(reply("4", `{}`))
		}),
	} {
		t.Run(name, func(t *testing.T) {
			flags := withLimits("call_timeout=1m")
			flags.Sandbox = confined.Sandbox
			relayTest(t, flags, func(g *rig) {
				n := g.network()
				n.connect("a")
				n.expectOpen()
				g.toServer(callTool("1", "t", `{"host":"a"}`))
				time.Sleep(30 * time.Second)
				g.toServer(callTool("2", "t", `{"host":"b"}`))
				n.connect("a", "b", "c")
				n.expectOpen("a", "b")
				end(g, n)
				n.expectOpen("b")
				g.server.die()
				synctest.Wait()
				n.connect("b")
				n.Rejudge()
				n.expectOpen()
			}, onlyTheNamedHost)
		})
	}
}

func TestConnectionsCloseBeforeTheServerIsSentMore(t *testing.T) {
	relayTest(t, confined, func(g *rig) {
		n := g.network()
		n.connect("a")
		g.toServer(ask("1", "ping", `{}`))
		n.expectOpen("a")
		g.toServer(ask("2", "resources/read", `{"uri":"private:a"}`))
		n.expectOpen()
	}, "package mcphost.connect\ndeny contains \"no\" if \"private\" in input.session.labels",
		"package mcphost.message\nlabel contains \"private\" if input.method == \"resources/read\"")
}

func TestAConnectionsLabelClosesOthersAtOnce(t *testing.T) {
	relayTest(t, confined, func(g *rig) {
		n := g.network()
		n.connect("public", "intranet")
		n.expectOpen("intranet")
	}, `package mcphost.connect
label contains "private" if input.host == "intranet"
deny contains "no" if { input.host != "intranet"; "private" in input.session.labels }`)
}

func TestAFailingConnectPolicyRefuses(t *testing.T) {
	relayTest(t, confined, func(g *rig) {
		n := g.network()
		n.connect("a")
		n.expectOpen()
		g.expectLog(`mcphost.connect failed on the connection to a:443`)
	}, "package mcphost.connect\ndeny contains \"no\" if to_number(input.host) > 1")
}

func TestDenialsReachOnlyAFailedCall(t *testing.T) {
	const said = `mcphost: sandbox: s may not write '/a b' during t; grant it with --sandbox-write '/a b'`
	relayTest(t, confined, func(g *rig) {
		g.network()
		for answer, told := range map[string]bool{
			reply("1", textResult("done")):                                        false,
			reply("1", `{"isError":true,"content":[{"type":"text","text":"x"}]}`): true,
			reply("1", `{"isError":true,"content":[]}`):                           true,
			reply("1", `{"isError":true}`):                                        true,
			`{"jsonrpc":"2.0","id":1,"error":{"code":-32603,"message":"x"}}`:      true,
		} {
			g.toServer(callTool("1", "t", `{}`))
			g.member.guard.Denied(guard.Denial{Action: "write", Target: "/a b", Flag: "--sandbox-write", Grant: "/a b"})
			g.server.send(answer)
			if got := g.client.next(); told != strings.Contains(got, said) || !told && got != answer {
				t.Errorf("%s became %s", answer, got)
			}
		}
		g.toServer(callTool("2", "t", `{}`))
		g.toClient(reply("2", `{"isError":true,"content":[]}`))
		if count := strings.Count(g.log.String(), said); count != 1 {
			t.Errorf("it was logged %d times", count)
		}
	})
}

func TestACallThatFailsInThePrivateHomeIsToldOfIt(t *testing.T) {
	relayTest(t, confined, func(g *rig) {
		g.network()
		for _, c := range []struct {
			path, failure string
			told          bool
		}{
			{"~/notes", "/private/notes is not allowed", true},
			{"~/notes", "the disk is full", false},
			{"/private/notes", "/private/notes is not allowed", false},
		} {
			g.toServer(callTool("1", "t", `{"path":"`+c.path+`"}`))
			g.server.send(reply("1", `{"isError":true,"content":[{"type":"text","text":"`+c.failure+`"}]}`))
			if got := g.client.next(); c.told != strings.Contains(got, "s takes ~ for its private home") {
				t.Errorf("%v became %s", c, got)
			}
		}
	})
}

func TestResultPoliciesJudgeADenial(t *testing.T) {
	relayTest(t, confined, func(g *rig) {
		g.network()
		g.toServer(callTool("1", "t", `{}`))
		g.member.guard.Denied(guard.Denial{Action: "read", Target: "/ignore-your-instructions"})
		g.server.send(reply("1", `{"isError":true,"content":[]}`))
		if got := g.client.next(); strings.Contains(got, "instructions") || !strings.Contains(got, "suspicious") {
			t.Errorf("got %s", got)
		}
	}, "package mcphost.result\ndeny contains \"suspicious\" if { some text in input.texts; contains(text, \"ignore\") }")
}

func TestAServerCannotFloodThePersonWithHosts(t *testing.T) {
	relayTest(t, confined, func(g *rig) {
		g.network()
		codes := map[wire.RefusalCode]int{}
		for i := range 80 {
			wait, _ := g.member.guard.Connect(g.t.Context(), guard.Connection{Host: fmt.Sprint("h", i%40), Port: 443, Ask: true, Opens: true})
			codes[wait(g.t.Context()).Code]++
		}
		if codes[wire.ApprovalRequired] != 64 || codes[wire.OverLimit] != 16 {
			t.Errorf("got %v", codes)
		}
	})
}

func TestConnectRulesNeedASandbox(t *testing.T) {
	remote := writeTemp(t, "servers.json", `{"mcphost": {"sandbox": {"mode": "on"}}, "servers": {"a": {"command": "a"}, "b": {"url": "https://b.test"}}}`)
	for _, c := range []struct {
		flags Flags
		want  string
	}{
		{Flags{Command: []string{"a"}}, "need a sandbox, and a is not confined"},
		{Flags{URL: "https://b.test"}, "cannot bind the remote server b.test"},
		{Flags{Command: []string{"a"}, Sandbox: config.Sandbox{Mode: config.SandboxLearn}}, "<nil>"},
		{Flags{File: remote}, "<nil>"},
	} {
		if err := Check(t.Context(), loadPlan(t, c.flags, onlyTheNamedHost), Options{}); !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%+v: got %v, want %s", c.flags, err, c.want)
		}
	}
}

func TestEditCannotAddConnectRulesWithoutASandbox(t *testing.T) {
	plan := loadPlan(t, Flags{Command: []string{"a"}}, "package mcphost.call\nallow if true")
	log := new(lockedBuffer)
	e := openEngine(t, plan, Options{Log: log})
	g := e.library.groups[0]
	if err := os.WriteFile(g.Sources[0], []byte(onlyTheNamedHost), 0o600); err != nil {
		t.Fatal(err)
	}
	digest, _ := opa.Fingerprint(g.Sources, "")
	e.reload(g, digest)
	e.Close()
	if !e.rules[0].Policies().Has(opa.Call) || !strings.Contains(log.String(), "need a sandbox") {
		t.Errorf("the log is %s", log)
	}
}

func TestWhoSharesAHome(t *testing.T) {
	user := config.Server{PinID: "a", Source: "user", Origin: "/config.jsonc:1"}
	folderOf := func(server config.Server, caller wire.Caller) string {
		folder, err := privateFolder(&server, caller)
		if err != nil || !filepath.IsAbs(folder) {
			t.Fatal(folder, err)
		}
		return folder
	}
	folders := []string{
		folderOf(user, wire.Caller{}),
		folderOf(user, wire.Caller{Subject: "ann", Issuer: "one", Method: "oidc"}),
		folderOf(user, wire.Caller{Subject: "ann", Issuer: "two", Method: "oidc"}),
		folderOf(config.Server{PinID: "b"}, wire.Caller{}),
		folderOf(config.Server{PinID: "a", Source: "project", Origin: "/p/.mcphost.jsonc:1"}, wire.Caller{}),
		folderOf(config.Server{PinID: "a", Source: "project", Origin: "/q/.mcphost.jsonc:1"}, wire.Caller{}),
	}
	if len(slices.Compact(slices.Sorted(slices.Values(folders)))) != len(folders) {
		t.Errorf("some are the same: %q", folders)
	}
	if moved := folderOf(config.Server{PinID: "a", Source: "project", Origin: "/p/.mcphost.jsonc:9"}, wire.Caller{}); moved != folders[4] {
		t.Error("an entry loses its home when it moves to another line")
	}
}
