package config

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/mcphost/mcphost/internal/config/limits"
)

func serving(flags ServeFlags) Flags { return Flags{Command: []string{"srv"}, Serve: &flags} }

func TestServeDefaults(t *testing.T) {
	inProject(t, "f.json", `{"servers": {"a": {"command": "a"}, "b": {"command": "b", "mcphost": {"lifecycle": "eager"}}}}`)
	plan := load(t, Flags{File: "f.json", Serve: new(ServeFlags)})
	equal(t, plan.Serve, Serve{Listen: DefaultListen, Memory: 24 * time.Hour})
	equal(t, []bool{plan.Servers[0].Lazy, plan.Servers[1].Lazy, plan.Own.Lazy}, []bool{true, false, false})
	equal(t, load(t, fromFile).Serve, nil)
}

func TestServeBlock(t *testing.T) {
	folder := inProject(t, user, `{"mcphost": {"limits": {"sessions": 50000}, "serve": {
		"listen": ":8443", "url": "https://MCP.example.com:443", "tls": {"cert": "c.pem", "key": "k.pem"},
		"oidc": {"issuer": "https://id.example.com/", "scopes": ["mcp"]}, "keys": "keys.json",
		"origins": ["https://App.example.com/"], "memory": "1h", "store": "${SERVE_TEST_STORE}"}}}`)
	load(t, command) // other commands do not need its variables
	loadFails(t, serving(ServeFlags{}), "SERVE_TEST_STORE is not set")
	t.Setenv("SERVE_TEST_STORE", "")
	loadFails(t, serving(ServeFlags{}), "it is empty; give the URL of a PostgreSQL database")

	t.Setenv("SERVE_TEST_STORE", "postgres://db/mcphost")
	flags := serving(ServeFlags{})
	flags.LimitPreset = "strict"
	plan, home := load(t, flags), filepath.Join(filepath.Dir(folder), "home")
	equal(t, plan.Serve, Serve{
		Listen: ":8443", URL: "https://mcp.example.com/mcp", TLS: TLS{Cert: filepath.Join(home, "c.pem"), Key: filepath.Join(home, "k.pem")},
		OIDC: &OIDC{Issuer: "https://id.example.com/", Scopes: []string{"mcp"}}, Keys: filepath.Join(home, "keys.json"),
		Origins: []string{"https://app.example.com"}, Memory: time.Hour, Store: "postgres://db/mcphost",
	})
	equal(t, plan.Own.Limits.Int(limits.Sessions), 50000)
}

func TestServeRefusesWhatIsUnsafe(t *testing.T) {
	inProject(t)
	const public = `"url": "https://mcp.example.com/mcp", "tls": "proxy"`
	for _, c := range []struct {
		block string
		flags ServeFlags
		want  string
	}{
		{``, ServeFlags{Listen: ":80"}, `"url", the address`},
		{``, ServeFlags{Listen: "8080"}, "write HOST:PORT"},
		{``, ServeFlags{Listen: "0.0.0.0:80", NoAuth: true}, "only on loopback"},
		{public + `, "keys": "k"`, ServeFlags{NoAuth: true}, "only on loopback"},
		{public, ServeFlags{}, `"oidc" or "keys"`},
		{`"url": "https://mcp.example.com", "keys": "k"`, ServeFlags{}, `"tls", a certificate`},
		{`"url": "http://mcp.example.com"`, ServeFlags{}, "use https"},
		{`"oidc": {"issuer": "http://id.example.com"}`, ServeFlags{}, "use https"},
		{`"oidc": {}`, ServeFlags{}, `needs "issuer"`},
		{`"oidc": {"issuer": "https://id.example.com", "scopes": ["a b"]}`, ServeFlags{}, "not one scope"},
		{`"oidc": {"issuer": "https://id.example.com", "scopes": ["mcphost.approve"]}`, ServeFlags{}, "every MCP client"},
		{`"origins": ["*"]`, ServeFlags{}, "one origin"},
		{`"tls": true`, ServeFlags{}, `or "proxy"`},
		{`"lisen": ":1"`, ServeFlags{}, `"listen"`},
	} {
		write(t, user, `{"mcphost": {"serve": {`+c.block+`}}}`)
		loadFails(t, serving(c.flags), c.want)
	}
	write(t, user, `{"servers": {"a": {"command": "a", "mcphost": {"limits": {"processes": 1}}}}}`)
	loadFails(t, Flags{}, "holds for all servers")
}
