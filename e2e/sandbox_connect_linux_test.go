//go:build interop

package e2e

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
)

// A webSite is a web server on loopback that counts what reaches it.
type webSite struct {
	*httptest.Server
	host           string // as a grant names it
	requests, open atomic.Int32
	authorization  atomic.Value
}

func plainSite(t *testing.T) *webSite {
	s := new(webSite)
	s.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.requests.Add(1)
		s.authorization.Store(r.Header.Get("Authorization"))
		if to := r.URL.Query().Get("port"); to != "" {
			http.Redirect(w, r, "http://localhost:"+to, http.StatusFound)
			return
		}
		fmt.Fprint(w, "a page ", r.Header.Get("Authorization"))
	}))
	s.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		s.open.Add(map[http.ConnState]int32{http.StateNew: 1, http.StateClosed: -1}[state])
	}
	s.Start()
	t.Cleanup(s.Close)
	s.host = "localhost:" + s.port()
	return s
}

func (s *webSite) port() string { return s.URL[strings.LastIndexByte(s.URL, ':')+1:] }

func (s *webSite) page() errand { return errand{URL: "http://" + s.host} }

func (s *webSite) redirectTo(other *webSite) errand {
	return errand{URL: "http://" + s.host + "/?port=" + other.port()}
}

func (s *webSite) wantRequests(t *testing.T, want int32) {
	t.Helper()
	if got := s.requests.Load(); got != want {
		t.Errorf("%s got %d requests, want %d", s.host, got, want)
	}
}

func (s *webSite) awaitNoConnection(t *testing.T) {
	t.Helper()
	eventually(t, "the connections to close", func() bool { return s.open.Load() == 0 })
}

const anyLocalPort = "--sandbox-net=localhost:*"

func TestSandboxedConnections(t *testing.T) {
	inIsolation(t, map[string]func(*testing.T){
		"grants":       testOnlyGrantedHostsAreReached,
		"guide":        testGuidesPolicyFollowsTheCall,
		"labels":       testLabelsCloseOpenConnections,
		"allow-hosts":  testAllowHostsStopsARedirect,
		"ask":          testConnectionIsApprovedByHand,
		"ask, watched": testConnectionWaitsForAWatcher,
		"reload":       testEditedPolicyClosesConnections,
		"dry run":      testDryRunLetsConnectionsPass,
		"secret":       testOnlyItsHostSeesASecret,
	})
}

func testOnlyGrantedHostsAreReached(t *testing.T) {
	granted, other := plainSite(t), plainSite(t)
	c := connect(t, errands("--sandbox-net", granted.host), statelessEra)
	c.do("fetch", granted.page()).wantText(t, "a page")
	c.do("fetch", granted.redirectTo(other)).wantFailure(t, "errands may not connect to "+other.host+" during fetch; grant it with --sandbox-net "+other.host)
	c.do("fetch", errand{URL: "https://elsewhere.test"}).wantFailure(t, "grant it with --sandbox-net elsewhere.test")
	other.wantRequests(t, 0)
	c.finish()
	granted.awaitNoConnection(t)
}

func testGuidesPolicyFollowsTheCall(t *testing.T) {
	page, err := os.ReadFile("../docs/guides/sandbox.md")
	check(t, err)
	policy := regexp.MustCompile("(?s)```rego\n(package mcphost.connect.*?)```").FindSubmatch(page)[1]
	s := plainSite(t)
	c := connect(t, errands(anyLocalPort, policyFlag(t, string(policy))), statelessEra)
	c.do("fetch", s.page()).wantText(t, "a page")
	s.awaitNoConnection(t) // no call is in flight to need it
	c.do("fetch", s.page()).wantText(t, "a page")
	c.do("fetch", errand{URL: s.URL}).wantFailure(t, "may not connect to "+s.host+" during fetch: denied") // the call names an address
	s.wantRequests(t, 2)
	c.finish()
}

const noNetworkAfterReading = `package mcphost.connect
deny contains "no network after private data" if "private" in input.session.labels
label contains "online"
warn contains "connecting"`

func testLabelsCloseOpenConnections(t *testing.T) {
	labelling := policyFlag(t, `package mcphost.result
label contains "private" if input.tool.name == "expand"
warn contains "was online" if "online" in input.session.labels`)
	for _, inAnotherProcess := range []bool{false, true} {
		s, home := plainSite(t), t.TempDir()
		server := sharingHome(errands(anyLocalPort, "--session=one", labelling, policyFlag(t, noNetworkAfterReading)), home)
		c := connect(t, server, statelessEra)
		reader := c
		if inAnotherProcess {
			reader = connect(t, server, statelessEra)
		}
		for range 2 {
			c.do("fetch", s.page()).wantText(t, "a page")
		}
		if s.open.Load() != 1 {
			t.Errorf("%d connections are open", s.open.Load())
		}
		reader.do("expand", errand{}).wantText(t, "[]")
		s.awaitNoConnection(t)
		c.do("fetch", s.page()).wantFailure(t, "no network after private data")
		s.wantRequests(t, 2)
		c.finish()
		c.awaitLog("was online")
		c.wantLoggedOnce("connecting")
	}
}

func testAllowHostsStopsARedirect(t *testing.T) {
	allowed, other := plainSite(t), plainSite(t)
	flags := []string{"--policy=builtin:allow-hosts", `--set=allowed_hosts=["` + allowed.host + `"]`}
	c := connect(t, errands(append(flags, anyLocalPort)...), statelessEra)
	c.do("fetch", allowed.page()).wantText(t, "a page")
	c.do("fetch", allowed.redirectTo(other)).wantFailure(t, "add "+other.host+" to allowed_hosts")
	other.wantRequests(t, 0)
	c.finish()

	unconfined := connect(t, errands(flags...), statelessEra)
	unconfined.do("fetch", allowed.redirectTo(other)).wantText(t, "a page")
	unconfined.finish()
}

func (c *goClient) askedAbout(s *webSite) (id string) {
	c.t.Helper()
	result := c.do("fetch", s.page())
	match := regexp.MustCompile("mcphost approve ([0-9a-f]+)`").FindStringSubmatch(result.text())
	if match == nil {
		c.t.Fatalf("got %+v", result)
	}
	return match[1]
}

func testConnectionIsApprovedByHand(t *testing.T) {
	first, second, third := plainSite(t), plainSite(t), plainSite(t)
	c := connect(t, underClient(errands("--sandbox-net=ask")), statelessEra)
	id := c.askedAbout(first)
	wantSame(t, "the second try's id", c.askedAbout(first), id)
	wantContains(t, "the list", inHome(t, c.home, "approvals"), "connection of errands to "+first.host)
	wantContains(t, "the answer", inHome(t, c.home, "approve", "--yes", id), "for 10 minutes")
	for range 2 {
		c.do("fetch", first.page()).wantText(t, "a page")
		first.CloseClientConnections()
	}

	id = c.askedAbout(second) // the same host, and another port
	inHome(t, c.home, "approve", "--yes", "--session", id)
	c.do("fetch", second.page()).wantText(t, "a page")
	wantContains(t, "the grants", inHome(t, c.home, "approvals", "--granted"), second.host)
	inHome(t, c.home, "reject", id)
	second.CloseClientConnections()
	inHome(t, c.home, "approve", "--yes", "--session", c.askedAbout(second))
	c.do("fetch", second.page()).wantText(t, "a page")

	inHome(t, c.home, "reject", c.askedAbout(third))
	for range 2 {
		c.do("fetch", third.page()).wantFailure(t, "The user has rejected this")
	}
	third.wantRequests(t, 0)
	c.finish()
	wantContains(t, "the grants", inHome(t, c.home, "approvals", "--granted"), "No approval stands")
}

func testConnectionWaitsForAWatcher(t *testing.T) {
	s, home := plainSite(t), t.TempDir()
	next := watch(t, home)
	policy := policyFlag(t, "package mcphost.connect\nask contains $\"during {call.tool.name}\" if some call in input.calls")
	c := connect(t, underClient(sharingHome(errands(anyLocalPort, policy), home)), statelessEra)
	fetched := make(chan toolResult, 1)
	go func() { fetched <- c.do("fetch", s.page()) }()
	id := next()
	wantContains(t, "the request", inHome(t, home, "approvals", id), "during fetch")
	s.wantRequests(t, 0)
	inHome(t, home, "approve", "--yes", id)
	await(t, "the result", func() toolResult { return <-fetched }).wantText(t, "a page")
	c.finish()
}

func testEditedPolicyClosesConnections(t *testing.T) {
	s := plainSite(t)
	policy := policyFlag(t, "package mcphost.connect\nallow if input.port > 0")
	c := connect(t, errands(anyLocalPort, policy), statelessEra)
	c.do("fetch", s.page()).wantText(t, "a page")
	check(t, os.WriteFile(strings.TrimPrefix(policy, "--policy="), []byte("package mcphost.connect\ndeny contains \"closed now\""), 0o600))
	s.awaitNoConnection(t)
	c.do("fetch", s.page()).wantFailure(t, "closed now")
	c.finish()
}

func testDryRunLetsConnectionsPass(t *testing.T) {
	granted, other := plainSite(t), plainSite(t)
	c := connect(t, errands("--dry-run", "--sandbox-net", granted.host, policyFlag(t, "package mcphost.connect\ndeny contains \"never\"")), statelessEra)
	c.do("fetch", granted.page()).wantText(t, "a page")
	c.do("fetch", other.page()).wantFailure(t, "grant it with") // the grants still hold
	c.finish()
	c.wantLoggedOnce("dry run: mcphost.connect would refuse the connection to " + granted.host)
}

func testOnlyItsHostSeesASecret(t *testing.T) {
	value := "plain" + strings.Repeat("-word", 4)
	api, other := plainSite(t), plainSite(t)
	server := errands("--sandbox-secret=INNOCENT_NAME="+api.host, "--sandbox-net", other.host)
	server.env = []string{"INNOCENT_NAME=" + value, "COPY=" + value}
	c := connect(t, server, statelessEra)

	seen := c.do("expand", errand{Text: "$INNOCENT_NAME $COPY"}).text()
	echo := c.do("fetch", errand{URL: api.URL, Bearer: "INNOCENT_NAME"})
	echo.wantText(t, "a page")
	c.do("fetch", errand{URL: other.URL, Bearer: "INNOCENT_NAME"}).wantText(t, "a page")
	c.do("expand", errand{Text: value}).wantText(t, "[REDACTED:") // redaction knows it, whatever its name
	c.finish()
	wantSame(t, "the header at its host", fmt.Sprint(api.authorization.Load()), "Bearer "+value)
	if all := fmt.Sprint(seen, echo, other.authorization.Load(), c.log.tail(1<<20), inHome(t, c.home, "audit", "show", "--json")); strings.Contains(all, value) {
		t.Errorf("the secret is in: %s", all)
	}
}
