package install

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/mcphost/mcphost/internal/config"
)

func newTOML(t *testing.T, content string) string {
	path := filepath.Join(filepath.Dir(newFile(t, "")), "f.toml")
	write(t, path, content)
	return path
}

const remoteTable = `# top
[mcp_servers.s]
oauth_resource = "https://r" # why
url = "https://h/mcp" # where
enabled = true

[mcp_servers.s.http_headers]
X-Region = 'eu'

[next]
`

func TestCodexTablesAreEditedInPlace(t *testing.T) {
	fill := strings.NewReplacer("FLAGS", `"--name", "s", "--pins", "off"`, "NETWORK", strings.Trim(tomlValue(networkVariables()), "[]")).Replace
	for before, want := range map[string]string{
		"[mcp_servers.s]\ncommand = 'a' # c":                       "[mcp_servers.s]\ncommand = \"/bin/mcphost\" # c\nargs = [FLAGS, \"--\", 'a']",
		"[mcp_servers]\ns = { command = 'a', args = [] }\n":        "[mcp_servers]\ns = { command = \"/bin/mcphost\", args = [FLAGS, \"--\", 'a',] }\n",
		"  mcp_servers . 's'.command = 'a'\r\n":                    "  mcp_servers . 's'.command = \"/bin/mcphost\"\r\n  mcp_servers . 's'.args = [FLAGS, \"--\", 'a']\r\n",
		"[mcp_servers.s]\nargs = [\n 'x', # c\n]\ncommand = 'a'\n": "[mcp_servers.s]\nargs = [\n \"--name\",\n \"s\",\n \"--pins\",\n \"off\",\n \"--\",\n 'a',\n 'x', # c\n]\ncommand = \"/bin/mcphost\"\n",
		remoteTable: `# top
[mcp_servers.s]
# why
command = "/bin/mcphost" # where
args = [FLAGS, "--url", "https://h/mcp", "--header", "X-Region"]
env = { MCPHOST_HEADER_X_REGION = "eu" }
env_vars = [NETWORK]
enabled = true


[next]
`,
	} {
		path := newTOML(t, before)
		if apply(t, path, wrapper); read(t, path) != fill(want) {
			t.Errorf("got:\n%s\nwant:\n%s", read(t, path), fill(want))
		}
		if apply(t, path, nil); read(t, path) != before {
			t.Errorf("got:\n%s\nwant:\n%s", read(t, path), before)
		}
	}
}

func TestAWrappedCodexTableSendsTheSameHeaders(t *testing.T) {
	t.Setenv("CODEX_CA_CERTIFICATE", "/ca.pem")
	path := newTOML(t, `[mcp_servers.s]
url = "https://h/?key=${k}"
bearer_token_env_var = "T"
http_headers = { A = "pa${ss}", B = "static" }
env_http_headers = { B = "UNSET", C = "UNSET", D = "T" }
`)
	if diff := apply(t, path, wrapper).Servers[0].Diff; strings.Contains(diff, "pa$") || strings.Contains(diff, "key=") || !strings.Contains(diff, "+command") {
		t.Errorf("the diff is:\n%s", diff)
	}
	file, err := decodeTOML(path, read(t, path))
	must(t, err)
	s := file.table("mcp_servers").table("s")
	for name := range s.table("env") {
		t.Setenv(name, s.table("env").text(name))
	}
	t.Setenv("T", "t")
	plan, err := config.Load(config.Flags{URL: flagValues(s.words(), "url")[0], Headers: flagValues(s.words(), "header")})
	must(t, err)
	must(t, plan.Runnable())
	got := fmt.Sprintln(plan.Servers[0].Remote.URL, plan.Servers[0].Remote.Headers, s.texts("env_vars")[:3], s.table("env")["NODE_EXTRA_CA_CERTS"])
	if got != "https://h/?key=${k} map[A:pa${ss} Authorization:Bearer t B:static D:t] [UNSET T HTTPS_PROXY] /ca.pem\n" {
		t.Errorf("got %s", got)
	}
}

func TestCodexTablesThatAreLeft(t *testing.T) {
	for table, reason := range map[string]string{
		"url = 'https://h'\nhttp_headers_helper = 'h'":        `"http_headers_helper"`,
		"url = 'https://h'\nauth = 'chatgpt'":                 "only Codex has",
		"url = 'https://h'\nhttp_headers = { A = 1 }":         "not a table of strings",
		"url = 'https://h'\nhttp_headers = { A = [1] }":       "not a table of strings",
		"url = 'https://h'\nenv_http_headers = { A = 'a}b' }": "whose name mcphost cannot read",
		"url = 'http://h'\nbearer_token_env_var = 'T'":        "--allow-http",
		"url = 'https://h'\ncommand = 'a'":                    "both",
		"command = 'a'\nenvironment_id = 'box'":               `environment "box"`,
		"command = 'a'\nargs = [1]":                           "not an array of strings",
		"command = 'mcphost'\nargs = ['--', 'a']":             "already starts mcphost",
		"command = ''": "no command or URL",
	} {
		before := "[mcp_servers.s]\n" + table
		path := newTOML(t, before)
		if result := apply(t, path, wrapper).Servers[0]; !strings.Contains(result.Reason, reason) || read(t, path) != before {
			t.Errorf("%s: %+v", table, result)
		}
	}
}

func TestATableThatCodexMergesWithAnotherIsLeft(t *testing.T) {
	users := filepath.Join(newHome(t), ".codex/config.toml")
	for _, c := range []struct {
		user, project string
		want          Action
	}{
		{"command = 'a'", "args = ['x']", Skipped},
		{"url = 'https://h'", "url = 'https://other'", Skipped},
		{"url = 'https://h'", "http_headers = { A = 'b' }", Skipped},
		{"url = 'https://h'", "enabled = false", Wrapped},
		{"command = 'a'", "env = { A = 'b' }", Wrapped},
		{"command = 'a'\nargs = []", "command = 'b'\nargs = ['x']", Wrapped},
	} {
		write(t, users, "[mcp_servers.s]\n"+c.user)
		write(t, ".codex/config.toml", "[mcp_servers.s]\n"+c.project)
		if result := apply(t, users, wrapper).Servers[0]; result.Action != c.want {
			t.Errorf("%q under %q: %+v", c.user, c.project, result)
		}
	}
}

func TestEditsToACodexTableSurviveUninstall(t *testing.T) {
	meaning := func(text string) string {
		file, err := decodeTOML("", text)
		must(t, err)
		return fmt.Sprint(file)
	}
	for _, c := range [][3]string{ // an edit, and what it is to the original
		{`"eu"`, `"us"`, strings.Replace(remoteTable, "eu", "us", 1)},
		{`"eu"`, `"eu", HTTPS_PROXY = "p"`, remoteTable},
		{"\n\n[next]", "\nrequired = true\n[next]", strings.Replace(remoteTable, "enabled", "required = true\nenabled", 1)},
		{"# why", "cwd = '/'\n# why", remoteTable},
	} {
		path := newTOML(t, remoteTable)
		apply(t, path, wrapper)
		write(t, path, strings.Replace(read(t, path), c[0], c[1], 1))
		if apply(t, path, nil); meaning(read(t, path)) != meaning(c[2]) || strings.Count(read(t, path), "#") != 3 {
			t.Errorf("after %q, got:\n%s", c[1], read(t, path))
		}
	}

	const plain = "[mcp_servers.s]\nurl='https://h'\n"
	path := newTOML(t, plain)
	apply(t, path, wrapper)
	write(t, path, read(t, path)+"[mcp_servers.s.env]\nHTTPS_PROXY = 'p'\n[other]\n")
	if apply(t, path, nil); read(t, path) != plain+"[other]\n" {
		t.Errorf("got:\n%s", read(t, path))
	}
}

func TestStoredCodexOriginals(t *testing.T) {
	const before = "[mcp_servers.s]\nurl='https://h'\nauth='oauth'\n"
	path := newTOML(t, "[mcp_servers.s]\ncommand = \"/bin/mcphost\"\nargs = [\"--name\", \"s\", \"--url\", \"https://h\"]\n")
	folder, err := stateFolder(path)
	must(t, err)
	fixture, err := os.ReadFile("testdata/originals-v1-toml.json")
	must(t, err)
	write(t, filepath.Join(folder, "originals.json"), string(fixture))
	if apply(t, path, nil); read(t, path) != before {
		t.Errorf("got:\n%s", read(t, path))
	}
}

func TestDocumentedCodexTable(t *testing.T) {
	examples := regexp.MustCompile("(?s)```toml\n(.*?)```").FindAllStringSubmatch(read(t, "../../../../docs/reference/clients.md"), -1)
	newHome(t)
	write(t, ".codex/config.toml", examples[0][1])
	apply(t, ".codex/config.toml", &Wrapper{Program: "/usr/local/bin/mcphost", ShareLabels: true})
	if got := read(t, ".codex/config.toml"); got != examples[1][1] {
		t.Errorf("got:\n%s", got)
	}
}

// codexPairs returns the keys and values of a server, in any order.
func (a author) codexPairs() (pairs [][2]string) {
	all := [][2]string{{"enabled", a.oneOf("", "true")}, {"tools", a.oneOf("", "{ t = 1 }")}}
	if a.oneOf("local", "remote") == "local" {
		args := a.oneOf("", "[]", "[ ]", "[ # c\n]", `['-y', "--", "--url",]`, "[\n  '''x''', # c\n]")
		all = append(all, [2]string{"command", a.oneOf(`"srv"`, `'C:\s'`)}, [2]string{"'args'", args}, [2]string{"env", a.oneOf("", "{ A = 'b' }")})
	} else {
		all = append(all, [2]string{"url", a.oneOf(`"https://h"`, `'https://h/?k=1'`)}, [2]string{"bearer_token_env_var", a.oneOf("", "'T'")},
			[2]string{"http_headers", a.oneOf("", "{ x-A = 'b' }")}, [2]string{"env_http_headers", a.oneOf("", "{ B = 'V' }")},
			[2]string{"oauth", a.oneOf("", "{ client_id = 'i' }")})
	}
	return rapid.Permutation(slices.DeleteFunc(all, func(pair [2]string) bool { return pair[1] == "" })).Draw(a.T, "")
}

// codexServer writes one in a form: inline, dotted or table.
func (a author) codexServer(name, form string) (text string) {
	line := func(text string) string {
		return a.oneOf("", "  ", "\n# c [x]\n") + text + a.oneOf("", " ", " # c") + "\n"
	}
	var inline []string
	var tables string
	for _, pair := range a.codexPairs() {
		assignment := pair[0] + a.oneOf("=", " = ") + pair[1]
		switch inner, isTable := strings.CutPrefix(strings.TrimSuffix(pair[1], " }"), "{ "); {
		case form == "inline":
			inline = append(inline, assignment)
		case isTable && a.oneOf("apart", "") != "" && form == "table":
			tables += line("[ mcp_servers."+name+"."+pair[0]+" ]") + line(inner)
		case isTable && a.oneOf("dotted", "") != "":
			assignment = pair[0] + "." + inner
			fallthrough
		default:
			text += line(map[string]string{"dotted": name + "."}[form] + assignment)
		}
	}
	switch header := line("[mcp_servers." + name + "]"); {
	case form == "inline":
		return line(name + " = {" + strings.Join(inline, a.oneOf(",", ", ")) + "}")
	case form == "dotted":
		return text
	case a.oneOf("tables first", "") != "":
		return tables + header + text
	default:
		return header + text + tables
	}
}

func TestCodexRoundTrip(t *testing.T) {
	must(t, flag.Set("rapid.seed", "1"))
	must(t, flag.Set("rapid.checks", "120"))
	other := &Wrapper{Program: "/new/mcphost", Flags: Flag("session", "--")}
	rapid.Check(t, func(t *rapid.T) {
		a := author{T: t}
		text := "model = 'm'\n[mcp_servers]\n" + a.codexServer("a", a.oneOf("inline", "dotted", "table")) + a.codexServer(`"-b c"`, "table")
		text = strings.TrimSuffix(text, a.oneOf("", "\n"))
		before := a.oneOf("", "\ufeff") + strings.ReplaceAll(text, "\n", a.oneOf("\n", "\r\n"))

		stored := originals{Tables: map[string]originalTable{}}
		run := func(content string, w *Wrapper, want Action) string {
			c := &Change{Path: "f.toml", before: []byte(content), originals: stored}
			if err := c.prepareCodex(func(string) bool { return true }, w); err != nil || c.Servers[0].Action != want || c.Servers[1].Action != want {
				t.Fatalf("want %s, got %+v and %v for:\n%s", want, c.Servers, err, content)
			}
			if strings.Count(string(c.after), "# c") != strings.Count(text, "# c") {
				t.Fatalf("a comment of\n%s\nis not in\n%s", text, c.after)
			}
			return string(c.after)
		}
		wrapped := run(before, wrapper, Wrapped)
		if run(run(wrapped, wrapper, Unchanged), &Wrapper{Program: wrapper.Program}, Unchanged) != wrapped {
			t.Fatal("a second install changed the file")
		}
		if restored := run(run(wrapped, other, Wrapped), nil, Unwrapped); restored != before {
			t.Fatalf("got  %q\nwant %q", restored, before)
		}

		// The originals are now gone, and only the text can tell all but the OAuth settings.
		meaning := func(content string) string {
			file, err := decodeTOML("", strings.TrimPrefix(content, "\ufeff"))
			must(t, err)
			for name := range file.table("mcp_servers") {
				delete(file.table("mcp_servers").table(name), "oauth")
			}
			return fmt.Sprint(file)
		}
		if restored := run(wrapped, nil, Unwrapped); meaning(restored) != meaning(before) {
			t.Fatalf("got  %q\nwant %q", restored, before)
		}
	})
}
