package policy

import (
	"embed"
	"encoding/json"
	"errors"
	"sync"
)

//go:embed schemas/*.json
var schemaFiles embed.FS

// An inputSchema is the published JSON Schema of one point's input.
type inputSchema struct {
	document any // for OPA's type checker
	root     *schema
}

// A schema has the keywords of JSON Schema that our own checks use.
type schema struct {
	Type       string             `json:"type"`
	Properties map[string]*schema `json:"properties"` // when present, there are no others
	Items      *schema            `json:"items"`
	Enum       []string           `json:"enum"`
	Default    *string            `json:"default"` // sent in place of a missing value
}

var inputSchemas = sync.OnceValue(func() map[Point]inputSchema {
	schemas := map[Point]inputSchema{}
	for _, p := range points {
		var s inputSchema
		text, err := schemaFiles.ReadFile("schemas/" + string(p) + ".json")
		if err := errors.Join(err, json.Unmarshal(text, &s.document), json.Unmarshal(text, &s.root)); err != nil {
			panic(err) // the files are part of the program
		}
		schemas[p] = s
	}
	return schemas
})
