package config

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/tailscale/hujson"

	"github.com/mcphost/mcphost/internal/config/limits"
)

func readSchema(t *testing.T) (schema *jsonschema.Schema, validate func(file string) error) {
	text, err := os.ReadFile("../../docs/config.schema.json")
	must(t, err)
	must(t, json.Unmarshal(text, &schema))
	resolved, err := schema.Resolve(nil)
	must(t, err)
	return schema, func(file string) error {
		plain, err := hujson.Standardize([]byte(file))
		must(t, err)
		var value any
		must(t, json.Unmarshal(plain, &value))
		return resolved.Validate(value)
	}
}

func TestSchemaAgreesWithTheParser(t *testing.T) {
	schema, validate := readSchema(t)
	for object, keys := range map[*jsonschema.Schema][]string{
		schema.Properties["mcphost"]:                slices.Concat(sharedKeys, fileKeys),
		schema.Defs["server"].Properties["mcphost"]: slices.Concat(sharedKeys, serverKeys),
		schema.Defs["plugins"].Items.AnyOf[1]:       pluginKeys,
		schema.Defs["limits"]:                       limits.Names(),
	} {
		equal(t, slices.Sorted(maps.Keys(object.Properties)), slices.Sorted(slices.Values(keys)))
	}

	inProject(t)
	values := append(strings.Fields(`null true 0 -1 5 "" "off" "lazy" "strict" "warn" "30s" "16MiB" [] ["a"] [1] {} [{"path":"a"}] [{}]`),
		`"`+strings.Repeat("A", 64)+`"`)
	var forms []string
	for _, key := range slices.Concat(sharedKeys, fileKeys, serverKeys, []string{"unknown"}) {
		forms = append(forms, `{"mcphost": {"`+key+`": %s}}`, `{"servers": {"s": {"command": "c", "mcphost": {"`+key+`": %s}}}}`)
	}
	for _, name := range limits.Names() {
		forms = append(forms, `{"mcphost": {"limits": {"`+name+`": %s}}}`)
	}
	for _, form := range forms {
		for _, value := range values {
			file := fmt.Sprintf(form, value)
			l := &layer{path: "/f.json"}
			l.parse([]byte(file))
			if err := validate(file); (err == nil) != (l.mistakes == nil) {
				t.Errorf("%s\nschema: %v\nparser: %v", file, err, l.mistakes)
			}
		}
	}
}

func TestDocumentedFilesLoad(t *testing.T) {
	_, validate := readSchema(t)
	page, err := os.ReadFile("../../docs/reference/config.md")
	must(t, err)
	examples := regexp.MustCompile("(?s)```jsonc\n(.*?)```").FindAllStringSubmatch(string(page), -1)
	equal(t, len(examples) > 0, true)
	inProject(t)
	t.Setenv("DOCS_TOKEN", "t")
	for _, example := range examples {
		must(t, validate(example[1]))
		write(t, user, example[1])
		plan := load(t, Flags{})
		equal(t, plan.Notices, nil)
		for _, s := range plan.Servers {
			must(t, s.Problem)
		}
	}
	for _, key := range slices.Concat(sharedKeys, fileKeys, serverKeys) {
		if !strings.Contains(string(page), "`"+key+"`") {
			t.Errorf("%s is not documented", key)
		}
	}
}
