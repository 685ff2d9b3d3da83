package serve

import (
	"log/slog"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/mcphost/mcphost/internal/config"
)

var quiet = slog.New(slog.DiscardHandler)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t testing.TB, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %v\nwant %v", got, want)
	}
}

func contains(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("want %q in %.2000s", part, text)
		}
	}
}

func TestStoredKeysStillOpen(t *testing.T) {
	keys, _, err := readKeys("testdata/keys-v1.json")
	must(t, err)
	key := keys[digestOf("sample")]
	equal(t, []any{key.ID, key.Groups, key.Scopes}, []any{"alice", []string{"oncall"}, []string{"mcphost.approve"}})

	home := t.TempDir()
	t.Setenv("MCPHOST_HOME", home)
	sample, err := os.ReadFile("testdata/own-key-v1.json")
	must(t, err)
	must(t, os.MkdirAll(filepath.Join(home, "state", "serve"), 0o700))
	must(t, os.WriteFile(filepath.Join(home, "state", "serve", "own-key.json"), sample, 0o600))
	secret, err := loadOwnKey(quiet)
	must(t, err)
	equal(t, secret, keyPrefix+strings.Repeat("A", 26))
}

func TestAddingAKeyKeepsWhatPeopleWrote(t *testing.T) {
	entry := `{"id": "old", "sha256": "` + strings.Repeat("AB", 32) + `"}`
	for _, text := range []string{
		"", `{"version": 1, "keys": []}`, "\ufeff{\"version\": 1,\r\n\"keys\": [" + entry + "]}\r\n",
		"{\"version\": 1, \"keys\": [\n" + entry + ", // laptop\n]}", "{\"keys\": [\n" + entry + " // laptop\n], \"version\": 1}",
	} {
		path := filepath.Join(t.TempDir(), "keys.json")
		must(t, os.WriteFile(path, []byte(text), 0o600))
		secret, err := AddKey(config.Serve{Keys: path}, Key{ID: "new"}, quiet)
		must(t, err)
		keys, after, err := readKeys(path)
		must(t, err)
		equal(t, keys[digestOf(secret)].ID, "new")
		equal(t, len(keys), 1+strings.Count(text, "old"))
		equal(t, strings.Contains(after, "// laptop"), strings.Contains(text, "// laptop"))
		equal(t, strings.Contains(after, secret), false)
	}
}

func TestBadKeysFilesNameTheirFault(t *testing.T) {
	sum := `"sha256": "` + strings.Repeat("ab", 32) + `"`
	for text, want := range map[string]string{
		`{"version": 1, "keys": [`:                                                     "not JSON",
		`{"version": 2, "other": 1}`:                                                   "newer mcphost",
		`{"keys": []}`:                                                                 `lacks "version"`,
		`{"version": 1, "keys": [{"id": "a", "sha256": "x"}]}`:                         "not the key itself",
		`{"version": 1, "keys": [{"id": "", ` + sum + `}]}`:                            "name must be",
		`{"version": 1, "keys": [{"id": "a", "group": [], ` + sum + `}]}`:              `"group"`,
		`{"version": 1, "keys": [{"id": "a", ` + sum + `}, {"id": "b", ` + sum + `}]}`: "keep one",
	} {
		_, err := parseKeys(text)
		if err == nil {
			t.Fatalf("%s was accepted", text)
		}
		contains(t, err.Error(), want)
	}
}
