package plugins_test

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/mcphost/mcphost/plugins"
	"github.com/mcphost/mcphost/plugins/internal/wasm"
	"github.com/mcphost/mcphost/plugins/internal/wasmtest"
)

func withManifest(g guest, manifest string) []byte {
	return wasm.AppendSized(append(g.Encode(), byte(wasm.CustomSection)), append(wasm.AppendSized(nil, "mcphost_v1_manifest"), manifest...))
}

// exportingManifest uses the one function of a Guest that has the right type.
func exportingManifest(manifest string) guest {
	return guest{Data: manifest, Pages: 2, Initialize: outputs(len(manifest)), Exports: map[string]*wasm.Export{
		"_initialize": nil, "mcphost_v1_manifest": {Index: wasmtest.Initialize},
	}}
}

func TestManifestComesFromASectionOrAnExport(t *testing.T) {
	const text = `{"name": "head", "version": "1.2", "description": "Cuts.", "points": ["result", "call"], "settings": {"required":["lines"]}, "homepage": 1}`
	want := plugins.Manifest{Name: "head", Version: "1.2", Description: "Cuts.", Points: []string{"call", "result"}, Settings: []byte(`{"required":["lines"]}`)}
	for name, module := range map[string][]byte{
		"section": withManifest(guest{}, text), "as saved": withManifest(guest{}, "\ufeff"+text+"\r\n\x00"),
		"export": exportingManifest(text).Encode(), "both": withManifest(exportingManifest(`{"name": "other"}`), text),
	} {
		o := plugins.Options{Path: write(t, module), CacheDir: shared, MaxOutput: 10}
		if got, err := plugins.Inspect(t.Context(), o); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v and %v", name, got, err)
		}
		mentions(t, loadError(t, module, o), `the settings must have "lines"`)
	}
	if got := load(t, exportingManifest(""), plugins.Options{}).Manifest(); !reflect.DeepEqual(got, plugins.Manifest{}) {
		t.Errorf("an export that outputs nothing gave %+v", got)
	}
	mentions(t, loadError(t, exportingManifest(strings.Repeat(" ", 65<<10)).Encode(), plugins.Options{}), "larger than 64 KiB")
}

func TestManifestBoundsThePoints(t *testing.T) {
	const manifest = `{"name": "a", "points": ["result", "call"]}`
	choosing := func(wish string) guest { return guest{Data: wish, Configure: outputs(len(wish)).I32(0)} }
	for wish, want := range map[string][]string{``: {"call", "result"}, `{"on":["result"]}`: {"result"}} {
		if got := open(t, plugins.Options{Path: write(t, withManifest(choosing(wish), manifest))}).Points(); !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", wish, got, want)
		}
	}
	mentions(t, loadError(t, withManifest(choosing(`{"on":["message"]}`), manifest), plugins.Options{}), "its manifest does not list")
}

func TestBadManifestsDoNotLoad(t *testing.T) {
	doubling := `"d0": {}`
	for i := range 40 {
		doubling += fmt.Sprintf(`, "d%d": {"allOf": [{"$ref": "#/$defs/d%d"}, {"$ref": "#/$defs/d%[2]d"}]}`, i+1, i)
	}
	schema := func(text string) string { return `{"name": "a", "settings": ` + text + `}` }
	for manifest, want := range map[string]string{
		``: "one JSON object", `{"name": "a"}{"name": "b"}`: "one JSON object", `{"name": "a", "name": "b"}`: "duplicate",
		`{}`: `"name" must be`, `{"name": "a.b"}`: `"name" must be`, `{"name": "a\n"}`: `"name" must be`,
		`{"name": "a", "version": 1}`: `"version" must be a string`, `{"name": "a", "setings": {}}`: `did you mean "settings"`,
		`{"name": "a", "points": []}`: "never run", `{"name": "a", "points": ["results"]}`: "unknown point",
		`{"name": "a", "parallel": "yes"}`: "true or false",
		schema(`[]`):                       "must be an object", schema(`{"pattern": "("}`): "cannot be used", schema(`{"$schema": "x"}`): "draft 2020-12 or 7",
		schema(`{"$ref": "#"}`): "form a loop", schema(`{"$REF": "#"}`): "form a loop", schema(`{"$ref": "other.json"}`): "not a pointer",
		schema(`{"$dynamicAnchor": "a", "$dynamicRef": "#a"}`):         "$dynamicRef",
		schema(`{"$ref": "#/$defs/d40", "$defs": {` + doubling + `}}`): "repeat too much",
	} {
		mentions(t, loadError(t, withManifest(guest{}, manifest), plugins.Options{}), "its manifest is not valid", want)
	}
}

func TestSettingsAreCheckedAgainstTheManifest(t *testing.T) {
	module := withManifest(guest{Configure: i32(0)}, `{"name": "a", "settings": {
		"$schema": "http://json-schema.org/draft-07/schema", "$id": "urn:example:a", "type": "object", "additionalProperties": false,
		"properties": {"lines": {"type": "integer", "minimum": 1}, "rules": {"items": {"$ref": "#/definitions/rule"}}},
		"definitions": {"rule": {"required": ["do"], "properties": {"do": {"enum": ["ask", "deny"]}}}}}}`)
	open(t, plugins.Options{Path: write(t, module), CacheDir: shared, Settings: []byte(`{"lines": 2, "rules": [{"do": "ask"}]}`)})
	for settings, want := range map[string]string{
		`{"line": 2}`: `unknown key "line" in the settings; the known keys are: lines, rules`, `[]`: `the settings must be of the type "object"`,
		`{"lines": "hunter2"}`: `lines must be of the type "integer"`, `{"lines": 0}`: `lines must fit "minimum": 1`,
		`{"rules": [{}]}`: `rules[*] must have "do"`, `{"rules": [{"do": "hunter2"}]}`: `rules[*].do must be one of ["ask","deny"]`,
	} {
		err := loadError(t, module, plugins.Options{CacheDir: shared, Settings: []byte(settings)})
		if mentions(t, err, want); !errors.Is(err, plugins.ErrSettings) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%v is no ErrSettings, or quotes a value", err)
		}
	}
}
