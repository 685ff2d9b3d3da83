package main

import (
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"testing"

	"github.com/mcphost/mcphost/internal/config"
	"github.com/mcphost/mcphost/internal/mcptest"
)

func TestBrowserGetsTheURLAsOneArgument(t *testing.T) {
	const url = `https://a.test/?b=%20$(c)&d="%s" e`
	spaced := filepath.Join(t.TempDir(), "my browser.exe")
	if err := os.WriteFile(spaced, nil, 0o700); err != nil {
		t.Fatal(err)
	}
	for variable, want := range map[string][][]string{
		"one":                {{"one", url}},
		"one --new-tab":      {{"one", "--new-tab", url}},
		`one "--url=%s" now`: {{"one", "--url=" + url, "now"}},
		spaced:               {{spaced, url}},
		"one" + string(os.PathListSeparator) + "two": {{"one", url}, {"two", url}},
	} {
		if got := browserCommands(variable, url); !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %q", variable, got)
		}
	}
}

func TestDocumentedCredentialsLoad(t *testing.T) {
	page, err := os.ReadFile("../../docs/reference/auth.md")
	if err != nil {
		t.Fatal(err)
	}
	home := t.TempDir()
	for name, value := range map[string]string{"MCPHOST_HOME": home, "SEARCH_KEY": "key", "ISSUES_SECRET": "secret"} {
		t.Setenv(name, value)
	}
	example := regexp.MustCompile("(?s)```jsonc\n(.*?)```").FindSubmatch(page)[1]
	if err := os.WriteFile(filepath.Join(home, "config.jsonc"), example, 0o600); err != nil {
		t.Fatal(err)
	}
	remote := func(name string) *config.Remote {
		server, err := serverToSignIn(config.Flags{}, []string{name}, mcptest.Logger(t.Errorf))
		if err != nil {
			t.Fatal(err)
		}
		return server.Remote
	}
	want := config.OAuth{ClientID: "mcphost", ClientSecret: "secret", Scope: "read", RedirectURL: "http://localhost:8123/callback"}
	if remote("issues").OAuth != want || remote("search").Headers["X-Api-Key"] != "key" || remote("builds").HeadersHelper == "" {
		t.Errorf("got %+v, %+v and %+v", remote("issues"), remote("search"), remote("builds"))
	}
}
