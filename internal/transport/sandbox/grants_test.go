//go:build unix

package sandbox

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/mcphost/mcphost/proctree"
)

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// A testHome is the user's home, which its methods write as ~.
type testHome string

// newHome makes executable files from "path=text", and links from "path->target".
func newHome(t *testing.T, files ...string) testHome {
	t.Helper()
	home := testHome(resolved(t.TempDir()))
	t.Setenv("HOME", string(home))
	for _, file := range home.expand(append(files, "~/.ssh/id=", "~/.local/state/mcphost/pins=")...) {
		path, target, isLink := strings.Cut(file, "->")
		path, text, _ := strings.Cut(path, "=")
		must(t, os.MkdirAll(filepath.Dir(path), 0o700))
		if isLink {
			must(t, os.Symlink(target, path))
		} else {
			must(t, os.WriteFile(path, []byte(text), 0o700))
		}
	}
	return home
}

func (h testHome) expand(texts ...string) (expanded []string) {
	for _, text := range texts {
		expanded = append(expanded, strings.ReplaceAll(text, "~", string(h)))
	}
	return expanded
}

func (h testHome) spec(read, write string) Spec {
	own := string(h) + "/.local/state/mcphost"
	return Spec{Read: h.expand(strings.Fields(read)...), Write: h.expand(strings.Fields(write)...), Private: own + "/private", Hidden: []string{own}}
}

func (h testHome) command(line string) proctree.Command {
	args := h.expand(strings.Fields(line)...)
	return proctree.Command{Path: args[0], Args: args, Dir: string(h), Env: h.expand("PATH=~/.nvm/v22/bin:~/.pyenv/shims:~/.local/bin:~/bin")}
}

func TestWhatACommandMayRead(t *testing.T) {
	files := []string{
		"~/package.json=", "~/notes.txt=", "~/server.py=", "~/bin/tool=", "~/lib/other=",
		"~/.nvm/v22/bin/node=", "~/.nvm/v22/etc/npmrc=", "~/.nvm/v22/bin/npx->../lib/node_modules/npm/npx.js",
		"~/.nvm/v22/lib/node_modules/npm/npx.js=#!/usr/bin/env node\n",
		"~/.pyenv/shims/python3=#!/bin/sh\n", "~/.pyenv/versions/3/bin/python3=", "~/.pyenv/versions/3/lib/os.py=",
		"~/.cargo/bin/server=", "~/.cargo/credentials.toml=",
		"~/.local/bin/uvx=", "~/.local/share/keyrings/login=", "~/.local/share/uv/python/cpython-3/bin/python3=",
		"~/conda/envs/a/bin/python3=", "~/conda/envs/a/lib/os.py=", "~/conda/envs/b/lib/os.py=",
		"~/work/.env=", "~/work/pyproject.toml=", "~/work/.venv/pyvenv.cfg=version = 3", "~/work/.venv/bin/python->~/.pyenv/versions/3/bin/python3",
		"~/work/.venv/bin/server=#!~/work/.venv/bin/python\n", "~/work/.venv/lib/python3/site-packages/a.pth=~/sources\n~\n", "~/sources/a.py=",
		"~/repo/node_modules/a/a.js=", "~/repo/app/package.json=", "~/repo/app/dist/main.js=", "~/repo/app/data=", "~/repo/other/key=",
		"~/.cache/ms-playwright/chromium-1/chrome=", "~/.cache/ms-playwright/mcp-chrome/Cookies=",
		// As a server that may write ~/own could leave it.
		"~/own/main.js->~/.ssh/id", "~/own/run->~/repo/other/key", "~/own/script=#!~/repo/app/dist/main.js\n",
		"~/own/app.js=", "~/own/node_modules->~/.ssh",
	}
	home := newHome(t, files...)
	for _, c := range []struct{ command, may, mayNot string }{
		{"~/bin/tool ~/notes.txt", "~/bin/tool", "~/lib/other"},
		{"~/.cargo/bin/server", "~/.cargo/bin/server", "~/.cargo/credentials.toml"},
		{"~/.nvm/v22/bin/npx -y server ~/notes.txt", "~/.nvm/v22/bin/node ~/.nvm/v22/lib/node_modules/npm/npx.js", "~/.nvm/v22/etc/npmrc"},
		{"~/.nvm/v22/bin/npx @playwright/mcp", "~/.cache/ms-playwright/chromium-1/chrome", "~/.cache/ms-playwright/mcp-chrome/Cookies"},
		{"~/.nvm/v22/bin/node --no-warnings repo/app/dist/main.js", "~/repo/app/data ~/repo/node_modules/a/a.js", "~/repo/other/key"},
		{"/usr/bin/env A=b node repo/app/dist/main.js", "~/repo/app/data ~/.nvm/v22/bin/node", "~/repo/other/key"},
		{"~/.pyenv/shims/python3 server.py", "~/server.py ~/.pyenv/versions/3/lib/os.py", "~/bin/tool"},
		{"~/.pyenv/shims/python3 -m server server.py", "~/.pyenv/shims/python3", "~/server.py"},
		{"~/conda/envs/a/bin/python3", "~/conda/envs/a/lib/os.py", "~/conda/envs/b/lib/os.py"},
		{"~/work/.venv/bin/server", "~/work/.venv/pyvenv.cfg ~/.pyenv/versions/3/lib/os.py ~/sources/a.py", "~/work/.env"},
		{"~/.local/bin/uvx server", "~/.local/share/uv/python/cpython-3/bin/python3", "~/.local/share/keyrings/login"},
		{"~/.nvm/v22/bin/node own/main.js", "~/.nvm/v22/bin/node", ""},
		{"~/.nvm/v22/bin/node own/app.js", "~/own/app.js", ""},
		{"~/own/run", "", "~/repo/other/key"},
		{"~/own/script", "", "~/repo/app/dist/main.js ~/repo/app/data"},
	} {
		g, err := newGrants(home.spec("", "~/own"), home.command(c.command), false)
		must(t, err)
		for _, path := range home.expand(strings.Fields(c.may)...) {
			if !g.mayRead(path) {
				t.Errorf("%s may not read %s", c.command, path)
			}
		}
		for _, path := range home.expand(strings.Fields(c.mayNot + " ~/notes.txt ~/.ssh/id ~/.local/state/mcphost/pins")...) {
			if withinAny(path, g.read) {
				t.Errorf("%s may read %s", c.command, path)
			}
		}
	}
}

func TestAnInstallationLeavesOutOwnFolders(t *testing.T) {
	home := newHome(t, "~/app/package.json=", "~/app/main.js=", "~/app/var/data=", "~/app/var/mcphost/pins=", "~/bin/node=")
	spec := home.spec("", "")
	spec.Hidden = home.expand("~/app/var/mcphost")
	g, err := newGrants(spec, home.command("~/bin/node app/main.js"), false)
	must(t, err)
	if paths := home.expand("~/app/var/data", "~/app/var/mcphost/pins"); !withinAny(paths[0], g.read) || withinAny(paths[1], g.read) {
		t.Error(g.read)
	}
}

func TestGrantsThatAreRefused(t *testing.T) {
	home := newHome(t, "~/work/out->~/.ssh", "~/work/in->real", "~/work/real/file=", "~/alias->.local/state", "~/bin/tool=")
	for _, c := range []struct{ read, write, hidden, want string }{
		{read: "~", want: "contains mcphost's own folder"},
		{write: "~/alias", want: "contains mcphost's own folder"},
		{read: "~/alias/mcphost/pins", want: "part of mcphost's own folders"},
		{read: "~/work/out", write: "~/work", want: "could have made"},
		{write: "~/work ~/work/out", want: "could have made"},
		{write: "~/work", hidden: "~/work/out", want: "could replace the link"},
		{read: "~/missing", want: "does not exist"},
		{write: "~/memory.json", want: "does not exist"},
		{read: "work", want: "not an absolute path"},
		{read: "~/work/out"},
		{read: "~/work/in", write: "~/work ~/new ~/.new"},
	} {
		spec := home.spec(c.read, c.write)
		spec.Hidden = append(spec.Hidden, home.expand(strings.Fields(c.hidden)...)...)
		_, err := newGrants(spec, home.command("~/bin/tool"), false)
		if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v: %v", c, err)
		}
	}
}

func TestLaunchersOfDaemonsAreRefused(t *testing.T) {
	home := newHome(t, "~/bin/docker=", "~/bin/alias->docker", "~/bin/tool=")
	for line, refused := range map[string]bool{
		"~/bin/docker run image": true, "~/bin/alias run": true, "/usr/bin/env A=b docker run": true, "/bin/sh -c docker": true, "~/bin/tool docker": false,
	} {
		if err := checkLauncher(home.command(line)); (err != nil) != refused {
			t.Errorf("%s: %v", line, err)
		}
	}
}

func TestThePrivateHomeFollowsNoLinkOfTheServers(t *testing.T) {
	const private = "~/.local/state/mcphost/private/home"
	home := newHome(t, "~/bin/tool=", "~/.config/app/id=", "~/notes/a=", private+"/.config->~/.ssh", private+"/notes/mine=")
	s := &Sandbox{spec: home.spec("~/.config/app", "~/notes ~/new"), command: home.command("~/bin/tool")}
	s.command.Env = append(s.command.Env, home.expand("XDG_CACHE_HOME=~/.cache", "UV_CACHE_DIR=~/notes/uv")...)
	var err error
	s.grants, err = newGrants(s.spec, s.command, false)
	must(t, err)
	for range 2 {
		env, err := s.furnish()
		must(t, err)
		if alias := lookupVariable(env, "TMPDIR"); alias != s.grants.temp() {
			t.Cleanup(func() { os.Remove(alias) })
		}
		if resolved(lookupVariable(env, "TMPDIR")) != s.grants.temp() || lookupVariable(env, "XDG_CACHE_HOME") != "" || lookupVariable(env, "UV_CACHE_DIR") == "" {
			t.Error(env)
		}
	}
	for _, path := range home.expand(private+"/.config/app/id", private+"/notes/a", private+"/notes.before-grant/mine", private+"/new") {
		if !exists(path) {
			t.Errorf("%s is missing", path)
		}
	}
	if got := entries(string(home)+"/.ssh", "*"); !slices.Equal(got, home.expand("~/.ssh/id")) {
		t.Errorf("~/.ssh holds %s", got)
	}
}
