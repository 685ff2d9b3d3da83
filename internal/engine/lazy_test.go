package engine

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mcphost/mcphost/internal/mcptest"
	"github.com/mcphost/mcphost/internal/state/status"
	"github.com/mcphost/mcphost/internal/transport/local"
	"github.com/mcphost/mcphost/internal/wire"
)

const hello = `{"protocolVersion":"2025-11-25","capabilities":{}}`

func lazy(p *plan) { p.Servers[0].Lazy = true }

func (g *rig) expectState(want status.State) {
	g.t.Helper()
	synctest.Wait()
	if got := g.member.status.Report().State; got != want || want == status.Idle && len(g.started) > 0 {
		g.t.Fatalf("the server is %s, with %d new runs; want %s", got, len(g.started), want)
	}
}

// firstLazyRun has a lazy server, of which nothing is known, list these tools.
func firstLazyRun(t *testing.T, tools ...string) {
	t.Setenv("MCPHOST_HOME", t.TempDir())
	planTest(t, Flags{}, lazy, func(g *rig) {
		g.expectState(status.Idle)
		g.client.send(ask("1", "initialize", hello))
		g.restarted(0)
		g.server.expectRequest("initialize")
		g.toClient(reply("1", `{"instructions":"be kind"}`))
		g.toServer(initialized)
		g.list(tools...)
	})
}

func (g *rig) greetSleeper() {
	g.t.Helper()
	g.client.send(ask("7", "initialize", hello))
	g.client.expect(reply("7", `{"instructions":"be kind"}`))
	g.client.send(initialized)
}

func TestLazyServerIsListedFromItsLastRunUnderTodaysPolicy(t *testing.T) {
	firstLazyRun(t, tool("a"), tool("b"))
	planTest(t, Flags{}, lazy, func(g *rig) {
		g.greetSleeper()
		g.client.send(ask("8", "tools/list", `{}`))
		g.client.expect(reply("8", toolPage("", tool("a"))))
		g.client.send(ask("9", "ping", `{}`))
		g.client.expect(reply("9", `{}`))
		g.expectState(status.Idle)

		g.client.send(callTool("10", "a", `{}`))
		g.restarted(0)
		id, _ := g.server.expectRequest("initialize")
		g.server.send(reply(id, `{}`))
		g.server.expect(initialized)
		g.client.expect(`{"jsonrpc":"2.0","method":"notifications/tools/list_changed"}`)
		g.server.serveList("", tool("a")) // for the policy, and for the next run
		g.server.serveList("", tool("a"))
		g.server.expect(callTool("10", "a", `{}`))
		g.toClient(reply("10", textResult("done")))
		g.expectState(status.Running)
	}, "package mcphost.tool\ndeny contains \"no\" if input.tool.name == \"b\"")
}

func TestLazyServerStartsForAListThatHeldASecret(t *testing.T) {
	firstLazyRun(t, `{"name":"a","description":"`+token+`"}`)
	planTest(t, Flags{}, lazy, func(g *rig) {
		g.greetSleeper()
		g.client.send(ask("8", "tools/list", `{}`))
		g.restarted(0)
	})
}

func TestLazyServerStartsForAClientWithOtherCapabilities(t *testing.T) {
	firstLazyRun(t, tool("a"))
	planTest(t, Flags{}, lazy, func(g *rig) {
		g.client.send(ask("1", "initialize", strings.Replace(hello, "{}", `{"sampling":{}}`, 1)))
		g.restarted(0)
	})
}

func TestListenOutlastsALazyServersSleep(t *testing.T) {
	t.Setenv("MCPHOST_HOME", t.TempDir())
	planTest(t, Flags{}, lazy, func(g *rig) {
		listen := ask("1", "subscriptions/listen", `{"notifications":{"toolsListChanged":true},"_meta":`+modernMeta+`}`)
		g.client.send(listen)
		g.client.expectRequest("notifications/subscriptions/acknowledged")
		g.expectState(status.Idle)
		g.member.relay.Wake()
		g.restarted(0)
		g.server.expect(listen)
	})
}

func TestHealthCheckRestartsASilentServer(t *testing.T) {
	for method, first := range map[string]string{"ping": ask("1", "initialize", hello), "server/discover": ask("1", "tools/list", `{"_meta":`+modernMeta+`}`)} {
		planTest(t, Flags{}, func(p *plan) { p.Servers[0].HealthInterval = time.Minute }, func(g *rig) {
			time.Sleep(90 * time.Second)
			g.server.expectNothing()
			g.toServer(first)
			g.toClient(reply("1", `{}`))
			time.Sleep(30 * time.Second)
			id, _ := g.server.expectRequest(method)
			g.server.send(`{"jsonrpc":"2.0","id":` + id + `,"error":{"code":-32601,"message":"an error is an answer"}}`)
			g.toServer(callTool("2", "a", `{}`))
			g.restarted(time.Minute + ownTimeout + time.Second)
			g.client.expectRefusal("2", "result server_unavailable unknown")
			if failure := g.member.status.Report().Failure; failure.Category != status.Unresponsive {
				g.t.Errorf("the failure is %+v", failure)
			}
		})
	}
}

func TestMergedServerThatIsGivenUpOnRefusesUntilItIsRoused(t *testing.T) {
	planTest(t, Flags{}, func(p *plan) { p.Merged, p.Own.Name, p.Servers[0].MaxRestarts = true, "mcphost", 1 }, func(g *rig) {
		g.server.die()
		g.restarted(time.Second)
		g.server.die()
		g.expectState(status.Failed)
		g.client.send(callTool("1", "a", `{}`))
		if f := g.client.expectRefusal("1", "result server_unavailable not_run"); !strings.Contains(f.Reasons[0], connectTool) {
			g.t.Errorf("the refusal is %v", f.Reasons)
		}
		g.member.relay.Wake()
		g.restarted(0)
		synctest.Wait()
		g.toServer(callTool("2", "a", `{}`))
	})
}

func TestLazyServersAnswersAreStoredWhileItRuns(t *testing.T) {
	t.Setenv("MCPHOST_HOME", t.TempDir())
	planTest(t, Flags{}, lazy, func(g *rig) {
		g.client.send(ask("1", "initialize", hello))
		g.restarted(0)
		g.server.serve("initialize", `{}`)
		time.Sleep(time.Second)
		stored := new(local.Library).Open(g.member.rules.Server().ID, nil, mcptest.Logger(g.t.Errorf))
		if !stored.CanAnswer(wire.Parse([]byte(ask("1", "initialize", hello)), wire.Stats{}).Messages[0]) {
			g.t.Error("a kill would leave no answer")
		}
	})
}

func TestLazyServerIsListedAfreshThoughTheClientListsOnce(t *testing.T) {
	firstLazyRun(t, tool("a"))
	planTest(t, Flags{}, lazy, func(g *rig) {
		g.greetSleeper()
		g.client.send(ask("8", "tools/list", `{}`))
		g.client.next()
		g.client.send(callTool("9", "a", `{}`))
		g.restarted(0)
		g.server.serve("initialize", `{"instructions":"be kind"}`)
		g.server.expect(initialized)
		g.server.expectRequest("tools/call")
		g.server.serveList("", tool("b"))
		synctest.Wait()
	})
	planTest(t, Flags{}, lazy, func(g *rig) {
		g.greetSleeper()
		g.client.send(ask("8", "tools/list", `{}`))
		g.client.expect(reply("8", toolPage("", tool("b"))))
	})
}

func TestHealthCheckSparesAServerWhoseClientDoesNotRead(t *testing.T) {
	planTest(t, Flags{Redact: new(false)}, func(p *plan) { p.Servers[0].HealthInterval = time.Minute }, func(g *rig) {
		g.succeed("1", "initialize", hello)
		defer g.client.stall()()
		for _, size := range []int{1, maxBacklog} {
			g.server.send(notify("notifications/message", `{"data":"`+strings.Repeat("x", size)+`"}`))
			synctest.Wait()
		}
		time.Sleep(2 * time.Minute)
		g.expectState(status.Running)
		if len(g.started) > 0 {
			g.t.Error("it was restarted")
		}
	})
}
