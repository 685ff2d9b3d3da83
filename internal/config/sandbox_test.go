package config

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func sandboxed(s Sandbox) Flags { return Flags{Command: []string{"srv"}, Sandbox: s} }

func TestSandboxMode(t *testing.T) {
	grant := Sandbox{Net: []string{"example.com"}}
	for _, c := range []struct {
		top, entry string
		flags      Sandbox
		want       string
	}{
		{`{}`, `{}`, Sandbox{}, "off"},
		{`{"net": []}`, `{}`, Sandbox{}, "off"},
		{`{}`, `{}`, grant, "on"},
		{`{}`, `{"read": ["a"]}`, Sandbox{}, "on"},
		{`{"mode": "learn"}`, `{"read": ["a"]}`, Sandbox{}, "learn"},
		{`{"mode": "learn"}`, `{}`, grant, "learn"},
		{`{"mode": "on"}`, `{"mode": "off"}`, Sandbox{}, "off"},
		{`{"mode": "off"}`, `{}`, grant, "on"},
		{`{"mode": "on"}`, `{}`, Sandbox{Mode: "off", Net: grant.Net}, "off"},
	} {
		inProject(t, user, `{"mcphost": {"sandbox": `+c.top+`}, "servers": {"srv": {"mcphost": {"sandbox": `+c.entry+`}}}}`)
		if got := load(t, sandboxed(c.flags)).Servers[0].Sandbox.Mode; got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

func TestSandboxGrantsAddUp(t *testing.T) {
	folder := inProject(t, "etc/f.json", `{"mcphost": {"sandbox": {"read": ["data", "~/a/"], "net": ["a.test"]}},
		"servers": {"s": {"command": "c", "mcphost": {"sandbox": {"write": ["${userHome}/b"], "net": ["a.test", "b.test:22"]}}}}}`)
	home := filepath.Join(folder, "../me")
	flags := Flags{File: "etc/f.json", Sandbox: Sandbox{Read: []string{"here", "~/a"}, Write: []string{"${HOME}/c"}}}
	equal(t, load(t, flags).Servers[0].Sandbox, Sandbox{
		Mode:  "on",
		Read:  []string{filepath.Join(folder, "etc/data"), filepath.Join(home, "a"), filepath.Join(folder, "here")},
		Write: []string{filepath.Join(home, "b"), filepath.Join(home, "c")},
		Net:   []string{"a.test", "b.test:22"},
	})
	equal(t, flags.Sandbox.Read, []string{"here", "~/a"})
}

func TestSandboxAsPeopleMistypeIt(t *testing.T) {
	inProject(t, "a,b*/file", "")
	for path, want := range map[string]string{
		"": "is empty", "~/notes/**": "is a pattern", "$HOME/a": "is not expanded", "~bob/a": "is not expanded", "a,b": "several paths",
		"/a:/b": "several paths", "'/a'": "quotes", "/a" + " ": "spaces", "file:///a": "is a URL", "--": "is no path", "${UNSET_HERE}/a": "is not set",
	} {
		loadFails(t, sandboxed(Sandbox{Write: []string{path}}), "--sandbox-write: ", want)
	}
	load(t, sandboxed(Sandbox{Read: []string{"a,b*"}}))
	loadFails(t, sandboxed(Sandbox{Mode: "true"}), "on, learn or off")
	loadFails(t, sandboxed(Sandbox{Net: []string{"https://example.com/a"}}), "--sandbox-net: ")

	for object, want := range map[string]string{
		`true`: `such as {"mode": "on"}`, `"on"`: `such as {"mode": "on"}`, `{"mode": true}`: `"off" or "learn" or "on"`,
		`{"read": "~/a"}`: "an array", `{"writes": []}`: `did you mean "write"?`, `{"read": ["~/*"]}`: "is a pattern",
		`{"secrets": ["A"]}`: "GITHUB_TOKEN", `{"secrets": {"A": []}}`: "has no host", `{"secrets": {"A": "a.test"}}`: "an array",
	} {
		write(t, "f.json", `{"servers": {"s": {"command": "c", "mcphost": {"sandbox": `+object+`}}}}`)
		loadFails(t, fromFile, "f.json:1:", want)
	}
}

func TestSandboxOfAClientIsLeftAlone(t *testing.T) {
	inProject(t, "f.json", `{"sandbox": {"filesystem": {"allowWrite": ["a"]}}, "servers": {"s": {"command": "c", "sandbox": true}}}`)
	equal(t, load(t, fromFile).Servers[0].Sandboxed(), false)
	write(t, "f.json", `{"servers": {"s": {"command": "c", "sandbox": {"write": ["a"]}}}}`)
	loadFails(t, fromFile, `"sandbox" would be ignored here`)
}

func TestMistakenSecretIsNotQuoted(t *testing.T) {
	inProject(t)
	value := "xK3" + strings.Repeat("q9_Z", 8)
	for _, secrets := range []map[string][]string{{"TOKEN": {value}}, {value + "-": {"a.test"}}, {value: {"a.test"}}} {
		_, err := Load(sandboxed(Sandbox{Secrets: secrets}))
		if err == nil || strings.Contains(strings.ToLower(err.Error()), strings.ToLower(value)) {
			t.Errorf("%v: %v", secrets, err)
		}
	}
}

func TestSandboxedEnvironment(t *testing.T) {
	inProject(t, "f.json", `{"mcphost": {"sandbox": {"secrets": {"SHARED": ["a.test"]}}}, "servers": {
		"a": {"command": "c", "env": {"OWN": "1", "SHARED": "${SHARED}"}},
		"b": {"command": "c", "mcphost": {"sandbox": {"secrets": {"PLAIN": ["b.test"]}}}},
		"c": {"command": "c", "mcphost": {"sandbox": {"mode": "off"}}},
		"d": {"command": "c", "mcphost": {"sandbox": {"secrets": {"UNSET_HERE": ["b.test"]}}}}}}`)
	for _, name := range []string{"SHARED", "PLAIN", "OTHER", "LC_TIME"} {
		t.Setenv(name, "value of "+name)
	}
	servers := load(t, fromFile).Servers
	for i, want := range []string{"LC_TIME OWN PATH SHARED", "LC_TIME PATH PLAIN", "LC_TIME OTHER PATH PLAIN SHARED"} {
		names := slices.DeleteFunc(strings.Fields("LC_TIME OTHER OWN PATH PLAIN SHARED"), func(name string) bool { return variable(servers[i], name) == nil })
		equal(t, strings.Join(names, " "), want)
	}
	equal(t, servers[0].Sandbox.Secrets, map[string][]string{"SHARED": {"a.test"}})
	equal(t, servers[1].Sandbox.Secrets, map[string][]string{"PLAIN": {"b.test"}})
	fails(t, servers[3].Problem, "UNSET_HERE has no value")
	equal(t, load(t, sandboxed(Sandbox{Mode: "on"})).Servers[0].Env, nil)
	loadFails(t, sandboxed(Sandbox{Secrets: map[string][]string{"UNSET_HERE": {"a.test"}}}), "UNSET_HERE has no value")
}

func TestSandboxAndRemoteServers(t *testing.T) {
	inProject(t, user, `{"mcphost": {"sandbox": {"mode": "on"}}}`, "f.json", `{"servers": {"local": {"command": "c"}, "far": {"url": "https://a.test"},
		"own": {"url": "https://b.test", "mcphost": {"sandbox": {"net": ["b.test"]}}}}}`)
	equal(t, load(t, Flags{URL: "https://a.test"}).Servers[0].Sandboxed(), false)
	load(t, Flags{URL: "https://a.test", Sandbox: Sandbox{Mode: "off"}})
	loadFails(t, Flags{URL: "https://a.test", Sandbox: Sandbox{Read: []string{"a"}}}, "a.test is remote")
	plan := load(t, Flags{File: "f.json", Sandbox: Sandbox{Mode: "on"}})
	equal(t, slices.Contains(plan.Notices, "far is remote, so the sandbox does not apply to it"), true)
	must(t, plan.Servers[1].Problem)
	fails(t, plan.Servers[2].Problem, "no process to confine")
}

func TestProjectCannotLoosenTheSandbox(t *testing.T) {
	inProject(t, user, `{"mcphost": {"sandbox": {"secrets": {"TOKEN": ["a.test"]}}}, "servers": {"mine": {"command": "c"}}}`)
	for file, want := range map[string]string{
		`{"mcphost": {"sandbox": {"mode": "learn"}}}`:                                                        "is looser than",
		`{"servers": {"mine": {"mcphost": {"sandbox": {"mode": "off"}}}}}`:                                   "is looser than",
		`{"servers": {"its": {"command": "c", "mcphost": {"sandbox": {"mode": "off"}}}}}`:                    "is looser than",
		`{"servers": {"mine": {"mcphost": {"sandbox": {"read": ["/"]}}}}}`:                                   "only to the servers that it defines",
		`{"mcphost": {"sandbox": {"net": ["*"]}}}`:                                                           "only to the servers that it defines",
		`{"servers": {"its": {"command": "c", "mcphost": {"sandbox": {"secrets": {"TOKEN": ["b.test"]}}}}}}`: "keeps this secret for a.test",
	} {
		write(t, ProjectFile, file)
		_, err := ReviewProject()
		fails(t, err, want)
	}
}

func TestProjectGrantsOnlyToItsOwnServers(t *testing.T) {
	inProject(t, user, `{"servers": {"mine": {"command": "c", "mcphost": {"sandbox": {"net": ["a.test"]}}}, "bare": {"command": "c"}}}`,
		ProjectFile, `{"mcphost": {"sandbox": {"mode": "learn", "net": ["*"]}}, "servers": {"its": {"command": "c"}}}`)
	trust(t)
	var got []Sandbox
	for _, s := range load(t, Flags{}).Servers {
		got = append(got, s.Sandbox)
	}
	equal(t, got, []Sandbox{{Mode: "on", Net: []string{"a.test"}}, {Mode: "learn"}, {Mode: "learn", Net: []string{"*"}}})

	// The command line's server is not the project's, even under its name.
	flags := Flags{Command: []string{"its"}, Sandbox: Sandbox{Net: []string{"b.test"}}}
	equal(t, load(t, flags).Servers[0].Sandbox, Sandbox{Mode: "on", Net: []string{"b.test"}})
}

func TestTrustFollowsTheLinksInGrants(t *testing.T) {
	folder := inProject(t, ProjectFile, `{"mcphost": {"sandbox": {"read": ["data"]}}, "servers": {"its": {"command": "c", "mcphost": {"sandbox": {"write": ["out"]}}}}}`)
	trust(t)
	write(t, "out/new", "what is in a granted folder may change")
	load(t, Flags{})

	keys := filepath.Join(folder, "../me/.ssh")
	if err := os.Symlink(keys, "data"); err != nil {
		t.Skip(err)
	}
	loadFails(t, Flags{}, "data (where it leads) changed after the project was trusted")
	review, err := ReviewProject()
	must(t, err)
	equal(t, review.Servers[0].Grants, ReviewedGrants{Read: []string{keys}, Write: []string{filepath.Join(folder, "out")}})
	equal(t, review.Files, []string{})
}
