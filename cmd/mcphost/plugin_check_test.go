package main

import (
	"strings"
	"testing"

	"github.com/mcphost/mcphost/plugins"
)

func TestAManifestIsShownAsText(t *testing.T) {
	s := pluginSummary{SHA256: "5d1c", Size: 9, Manifest: plugins.Manifest{
		Name: "head", Version: "1\x1b[2J", Description: "Cuts.\nsha256\t0000\u202e", Points: []string{"result"},
		Settings: []byte(`{"required": ["rules"], "$defs": {"rule": {"type": "object", "properties": {"do": {"enum": ["ask", "deny"]}}}}, "properties": {
			"lines": {"type": "integer", "default": 100, "description": "How many\nto keep."}, "on": true,
			"rules": {"type": "array", "items": {"$ref": "#/$defs/rule"}}}}`),
	}}
	var got strings.Builder
	if err := s.print(&got, false); err != nil {
		t.Fatal(err)
	}
	const want = `name     head
version  1\u001b[2J
about    Cuts. sha256 0000\u202e
sha256   5d1c
size     9 bytes
points   result

settings
  lines        integer, default 100       How many to keep.
  on           any
  rules        array of object, required
  rules[*].do  "ask"|"deny"
`
	if got.String() != want {
		t.Errorf("got:\n%s\nwant:\n%s", &got, want)
	}
}
