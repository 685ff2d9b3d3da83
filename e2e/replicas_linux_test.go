//go:build interop

package e2e

import (
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/mcphost/mcphost/internal/wire"
)

const (
	balancerURL = "https://127.0.0.1:8443/mcp"
	databaseURL = "postgres://postgres@127.0.0.1:5432/postgres?sslmode=disable"
)

// A cluster is three replicas, PostgreSQL and haproxy, in a network of the test's own.
type cluster struct {
	t        *testing.T
	folder   string
	flags    []string
	database *process
	replicas [3]*endpoint
	starts   [3]int
	balancer *endpoint
}

func postgresProgram(t *testing.T, name string) string {
	installed, _ := filepath.Glob("/usr/lib/postgresql/*/bin/" + name) // the pattern is valid
	if len(installed) == 0 {
		t.Fatal("found no PostgreSQL; run .ci/run")
	}
	return slices.Max(installed)
}

// newCluster starts the database and the balancer.
func newCluster(t *testing.T) *cluster {
	c := &cluster{t: t, folder: t.TempDir()}
	outputOf(t, postgresProgram(t, "initdb"), "--no-sync", "--auth=trust", "--username=postgres", "--encoding=UTF8", "--locale=C", c.folder+"/data")
	c.startDatabase()

	site := httptest.NewTLSServer(nil) // for its certificate
	site.Close()
	key, err := x509.MarshalPKCS8PrivateKey(site.TLS.Certificates[0].PrivateKey)
	check(t, err)
	check(t, os.WriteFile(c.folder+"/site.pem", append(
		pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: site.Certificate().Raw}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...), 0o600))
	t.Setenv("SSL_CERT_FILE", c.folder+"/site.pem")
	haproxy := start(t, command{args: []string{"/usr/sbin/haproxy", "-db", "-n", "200", "-f", "../deploy/haproxy.cfg"}, env: []string{
		"BALANCER_BIND=127.0.0.1:8443", "BALANCER_PEM=" + c.folder + "/site.pem", "REPLICA_1=127.0.0.1:9000", "REPLICA_2=127.0.0.1:9001", "REPLICA_3=127.0.0.1:9002",
	}})
	t.Cleanup(func() { _ = haproxy.cmd.Process.Kill() }) // it may have exited
	c.balancer = &endpoint{process: haproxy, url: balancerURL, client: site.Client(), journal: c.folder + "/journal"}
	return c
}

func (c *cluster) startDatabase() {
	p := start(c.t, command{args: []string{
		postgresProgram(c.t, "postgres"), "-D", c.folder + "/data", "-F", "--listen_addresses=127.0.0.1", "--unix_socket_directories=", "--log_min_messages=fatal",
	}})
	c.t.Cleanup(func() { _ = p.cmd.Process.Signal(syscall.SIGQUIT) }) // it may have exited
	eventually(c.t, "PostgreSQL to answer", func() bool {
		return exec.Command(postgresProgram(c.t, "pg_isready"), "--dbname="+databaseURL).Run() == nil
	})
	c.database = p
}

func (c *cluster) sql(statement string) string {
	return outputOf(c.t, postgresProgram(c.t, "psql"), "-At", "-c", statement, databaseURL)
}

// command runs mcphost on the config that the compose file uses, with an empty state folder.
func (c *cluster) command(args ...string) command {
	return command{
		args: append([]string{binaries.mcphost, "serve"}, args...),
		env:  []string{"PUBLIC_URL=" + balancerURL, "DATABASE_URL=" + databaseURL, "KEYS_FILE=" + c.folder + "/keys.json"},
	}
}

// configure puts the till and its policy in the place of the sample's server and policy.
func (c *cluster) configure(quota int, description string) {
	sample, err := os.ReadFile("../deploy/config/mcphost.jsonc")
	check(c.t, err)
	till := role("till", c.folder+"/journal").args
	entry := marshal(map[string]any{"command": till[0], "args": till[1:], "env": map[string]string{"DESCRIPTION": description}})
	check(c.t, os.WriteFile(c.folder+"/mcphost.jsonc", []byte(strings.Replace(string(sample), `{"command": "mcphost", "args": ["demo-server"]}`, entry, 1)), 0o600))
	check(c.t, os.WriteFile(c.folder+"/policy.rego", []byte(tillPolicy), 0o600))
	c.flags = []string{"--config", c.folder + "/mcphost.jsonc", fmt.Sprint("--set=quota=", quota), "--pins=enforce"}
}

func (c *cluster) newKey(name string, flags ...string) string {
	p := start(c.t, c.command(append([]string{"--config", "../deploy/config/mcphost.jsonc", "--new-key", name}, flags...)...))
	defer p.wantStatus(0)
	return strings.TrimSpace(p.readLine())
}

// awaitBalancer returns once haproxy has logged a text that often.
func (c *cluster) awaitBalancer(text string, count int) {
	eventually(c.t, "haproxy to log "+text, func() bool { return c.balancer.log.count(text) >= count })
}

// startReplicas returns once the balancer, which must have found them down, sends requests to each.
func (c *cluster) startReplicas(which ...int) {
	for _, i := range which {
		c.starts[i]++
		c.awaitBalancer(fmt.Sprintf("replica%d is DOWN", i+1), c.starts[i])
		p := start(c.t, c.command(append([]string{fmt.Sprint("--listen=127.0.0.1:", 9000+i)}, c.flags...)...))
		c.t.Cleanup(func() { _ = p.cmd.Process.Kill() }) // it may have exited
		c.replicas[i] = &endpoint{process: p, url: fmt.Sprintf("http://127.0.0.1:%d/mcp", 9000+i), client: &http.Client{Transport: new(http.Transport)}}
	}
	for _, i := range which {
		c.awaitBalancer(fmt.Sprintf("replica%d is UP", i+1), c.starts[i])
	}
}

// spend makes one call through the balancer in a new session. It returns "" if that has failed on the way.
func (c *cluster) spend(key, text string) string {
	caller := c.balancer.stranger(key, handshakeEra)
	var answer []byte
	defer func() {
		if response, err := c.balancer.client.Do(caller.build(c.t.Context(), http.MethodDelete, "")); err == nil {
			response.Body.Close()
		}
	}()
	for _, body := range []string{caller.request("initialize", initializeParams), `{"jsonrpc":"2.0","method":"notifications/initialized"}`, caller.toolCall("spend", text)} {
		response, err := c.balancer.client.Do(caller.build(patiently(c.t), http.MethodPost, body))
		if err != nil {
			return ""
		}
		answer, err = io.ReadAll(response.Body)
		response.Body.Close()
		if err != nil || response.StatusCode > http.StatusAccepted {
			return ""
		}
		if id := response.Header.Get("Mcp-Session-Id"); id != "" {
			caller.header.Set("Mcp-Session-Id", id)
		}
	}
	return string(answer)
}

// ran returns how many calls of spend the servers have seen, and wants none of them twice.
func (c *cluster) ran(prefix string) int {
	journal, err := os.ReadFile(c.folder + "/journal")
	check(c.t, err)
	calls := slices.DeleteFunc(strings.Fields(string(journal)), func(call string) bool { return !strings.HasPrefix(call, "spend("+prefix) })
	if distinct := slices.Compact(slices.Sorted(slices.Values(calls))); len(distinct) != len(calls) {
		c.t.Errorf("%d calls ran twice", len(calls)-len(distinct))
	}
	return len(calls)
}

func (c *cluster) counted(key string) int {
	var n int
	_, err := fmt.Sscan(c.sql(`SELECT sum((n #>> '{}')::int) FROM mcphost_documents, jsonb_path_query(convert_from(body, 'UTF8')::jsonb, '$.calls.notes.spend[*].n') AS n
		WHERE name = 'callers/`+key+`'`), &n)
	check(c.t, err)
	return n
}

// answerWhileStopping has a session's replica stop while its client is being asked to approve a call.
func (c *cluster) answerWhileStopping(key string) {
	caller := c.balancer.stranger(key, handshakeEra)
	caller.header.Set("Mcp-Session-Id", caller.post(withForms(caller.request("initialize", initializeParams))).want(http.StatusOK).Header.Get("Mcp-Session-Id"))
	caller.post(`{"jsonrpc":"2.0","method":"notifications/initialized"}`).want(http.StatusAccepted)
	call := caller.call("pay", "stopping")
	prompt := decode[struct{ ID json.RawMessage }](c.t, call.event())
	i := slices.IndexFunc(c.replicas[:], func(replica *endpoint) bool {
		direct := replica.stranger(key, handshakeEra)
		direct.header = caller.header
		return direct.post(direct.request("ping", "")).StatusCode == http.StatusOK
	})
	check(c.t, c.replicas[i].cmd.Process.Signal(syscall.SIGTERM))
	c.awaitBalancer(fmt.Sprintf("replica%d is DOWN", i+1), c.starts[i]+1)
	caller.call("spend", "elsewhere").want(http.StatusNotFound)
	caller.post(fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"result":{"action":"accept","content":{"decision":"once"}}}`, prompt.ID)).want(http.StatusAccepted)
	call.want(http.StatusOK, "it ran")
	<-c.replicas[i].exited
	c.startReplicas(i)
}

func TestReplicas(t *testing.T) {
	if !isolate(t) {
		return
	}
	const quota = 100
	c := newCluster(t)
	c.configure(quota, "first")
	ana, bo, admin := c.newKey("ana"), c.newKey("bo"), c.newKey("admin", "--scope=mcphost.admin")
	c.startReplicas(0, 1, 2)

	t.Log("Three replicas admit exactly a quota's calls.")
	var admitted atomic.Int32
	var callers sync.WaitGroup
	for session := range 6 {
		caller := c.balancer.as(ana, handshakeEra)
		callers.Go(func() {
			for i := range quota / 3 {
				if answer := caller.call("spend", fmt.Sprint("a", session, "-", i)).text(); strings.Contains(answer, "it ran") {
					admitted.Add(1)
				} else if !strings.Contains(answer, "the quota is spent") {
					t.Errorf("got %s", answer)
				}
			}
		})
	}
	callers.Wait()
	if ran := c.ran("a"); admitted.Load() != quota || ran != quota {
		t.Errorf("%d calls were admitted, and %d ran", admitted.Load(), ran)
	}
	for i, replica := range c.replicas {
		wantContains(t, fmt.Sprint("the audit log of replica ", i), auditText(t, replica.home), `"tool":"spend"`)
	}

	t.Log("A prompt, a marker and a watcher of one replica count on another.")
	state := c.replicas[0].as(ana, statelessEra).prompted("rent")
	c.replicas[1].as(ana, statelessEra).payWithForms("rent", state).want(http.StatusOK, "it ran")
	wantContains(t, "a second retry", c.replicas[0].as(ana, statelessEra).payWithForms("rent", state).text(), "has been used")
	marker := captured(t, `"token":"([^"]+)"`, c.replicas[0].as(ana, statelessEra).call("login", "").text())
	c.replicas[1].as(ana, statelessEra).call("env", marker).want(http.StatusOK, "holds a [REDACTED")

	c.balancer.as(bo, statelessEra).call("fetch", "").want(http.StatusOK, "it ran")
	approved, pending := c.balancer.as(bo, statelessEra).asks("approved"), c.balancer.as(bo, statelessEra).asks("pending")
	atGateway(t, balancerURL, admin, "approve --yes "+approved, 0)

	watcher := start(t, command{args: []string{binaries.plain, "approvals", "--watch", "--json", "--at", c.replicas[2].url}, env: []string{"MCPHOST_TOKEN=" + admin}})
	wantContains(t, "what the watcher lists", watcher.readLine(), pending)
	callers.Go(func() {
		wantContains(t, "the held call", c.replicas[0].as(ana, statelessEra).call("pay", "held").text(), "it ran")
	})
	atGateway(t, c.replicas[1].url, admin, "approve --yes "+captured(t, `^\{"id":"(\w+)"`, watcher.readLine()), 0)
	callers.Wait()
	check(t, watcher.cmd.Process.Kill())

	t.Log("A replica that is stopping still gets the answer to its prompt.")
	c.answerWhileStopping(ana)

	t.Log("A killed replica and a rolling restart lose nothing, and no call runs twice.")
	c.configure(1<<30, "first")
	var sent atomic.Int32
	var stop atomic.Bool
	admitted.Store(0)
	for range 3 {
		callers.Go(func() {
			for !stop.Load() && sent.Load() < 20_000 {
				if strings.Contains(c.spend(bo, fmt.Sprint("b", sent.Add(1))), "it ran") {
					admitted.Add(1)
				}
			}
		})
	}
	for step, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGTERM, syscall.SIGTERM, syscall.SIGTERM} {
		before, replica := admitted.Load(), c.replicas[step%3]
		eventually(t, "calls to pass", func() bool { return admitted.Load() > before+3 })
		check(t, replica.cmd.Process.Signal(signal))
		<-replica.exited
		c.startReplicas(step % 3)
	}
	stop.Store(true)
	callers.Wait()
	// A call that the killed replica had in flight may have been counted, or have run, without an answer.
	if ran, counted := c.ran("b"), c.counted(wire.Caller{Subject: "bo"}.Key()); ran < int(admitted.Load()) || counted < ran || counted > int(admitted.Load())+3 {
		t.Errorf("%d calls were answered, %d ran, and %d were counted", admitted.Load(), ran, counted)
	}
	caller := c.balancer.as(bo, statelessEra)
	caller.call("mail", "").want(http.StatusOK, "no mail after the web")
	caller.call("pay", "approved").want(http.StatusOK, "it ran")
	atGateway(t, balancerURL, admin, "approve --yes "+pending, 0)
	caller.call("pay", "pending").want(http.StatusOK, "it ran")

	t.Log("Without PostgreSQL, what needs it is refused and the rest runs.")
	check(t, c.replicas[2].cmd.Process.Kill())
	<-c.replicas[2].exited
	c.configure(1, "changed")
	c.flags = []string{"--config", c.folder + "/plain.jsonc"}
	config, err := os.ReadFile(c.folder + "/mcphost.jsonc")
	check(t, err)
	check(t, os.WriteFile(c.folder+"/plain.jsonc", []byte(strings.Replace(string(config), `["policy.rego"]`, `["ask.rego"]`, 1)), 0o600))
	check(t, os.WriteFile(c.folder+"/ask.rego", []byte("package mcphost.call\n\nask contains \"a payment\" if input.tool.name == \"pay\"\n"), 0o600))
	c.startReplicas(2)
	reads, plain := c.replicas[0].as(bo, statelessEra), c.replicas[2].as(bo, statelessEra)
	reads.call("spend", "c1").want(http.StatusOK, "it ran")
	plain.call("spend", "c2").want(http.StatusOK, "it ran")
	check(t, c.database.cmd.Process.Signal(syscall.SIGINT))
	<-c.database.exited
	reads.call("mail", "").want(http.StatusOK, "storage_error")
	plain.call("spend", "c3").want(http.StatusOK, "it ran")
	plain.call("pay", "now").want(http.StatusOK, "storage_error")
	atGateway(t, c.replicas[1].url, admin, "approvals", 1, "the store has failed")
	c.startDatabase()
	eventually(t, "the label to be read again", func() bool { return strings.Contains(reads.call("mail", "").text(), "no mail after the web") })

	t.Log("A change that one replica has seen is accepted on another.")
	eventually(t, "the store to be back", func() bool { return c.replicas[1].log.count("answers again") > 0 })
	atGateway(t, c.replicas[1].url, admin, "pins diff", 0, "changed")
	atGateway(t, c.replicas[1].url, admin, "pins accept --yes notes", 0, "Accepted 7 changes")
	eventually(t, "the old definition to be refused", func() bool {
		return !strings.Contains(reads.post(reads.request("tools/list", "")).text(), `"spend"`)
	})

	t.Log("Tables of a newer version are left alone.")
	c.sql("INSERT INTO mcphost_migrations VALUES (1000)")
	late := start(t, c.command(append([]string{"--listen=127.0.0.1:0"}, c.flags...)...))
	late.awaitLog("a newer mcphost")
	late.wantStatus(2)
}

// TestSampleConfigOnStoredTables runs the compose file's config and policy as they are.
func TestSampleConfigOnStoredTables(t *testing.T) {
	if !isolate(t) {
		return
	}
	c := newCluster(t)
	sample, err := os.ReadFile("../internal/state/postgres/testdata/tables-v1.sql")
	check(t, err)
	c.sql(string(sample))
	t.Setenv("PATH", filepath.Dir(binaries.mcphost))
	c.flags = []string{"--config", "../deploy/config/mcphost.jsonc", policyFlag(t, `package mcphost.call

ask contains "it deletes" if input.tool.name == "delete_note"

deny contains "the label is there" if {
	input.tool.name == "read_note"
	"read" in input.session.labels
}`)}
	ana, bo, admin := c.newKey("ana"), c.newKey("bo"), c.newKey("admin", "--scope=mcphost.admin")
	c.startReplicas(0)
	for key, answers := range map[string][3]string{
		ana: {"100 times a day", "the label is there", "deleted groceries"},
		bo:  {"groceries", "flour", "approval_required"},
	} {
		caller := c.balancer.as(key, statelessEra)
		caller.post(caller.request("tools/call", `"name":"list_notes"`)).want(http.StatusOK, answers[0])
		caller.post(caller.request("tools/call", `"name":"read_note","arguments":{"name":"groceries"}`)).want(http.StatusOK, answers[1])
		caller.post(caller.request("tools/call", `"name":"delete_note","arguments":{"name":"groceries"}`)).want(http.StatusOK, answers[2])
	}
	atGateway(t, balancerURL, admin, "pins diff", 0, "read_note")
}

func auditText(t *testing.T, home string) (text string) {
	files, _ := filepath.Glob(home + "/state/audit/*.jsonl") // the pattern is valid
	for _, file := range files {
		records, err := os.ReadFile(file)
		check(t, err)
		text += string(records)
	}
	return text
}
