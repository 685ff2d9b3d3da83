package plugins

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	jsonv2 "github.com/go-json-experiment/json"

	"github.com/mcphost/mcphost/internal/lazyregexp"
	"github.com/mcphost/mcphost/internal/spelling"
)

const maxManifestBytes = 64 << 10

var errLargeManifest = errors.New("it is larger than 64 KiB; shorten it")

// A Manifest is what a plugin says about itself. A plugin without one has the zero value.
// Only Name and Points are checked, so the rest needs escaping before it is shown.
type Manifest struct {
	Name        string          `json:"name,omitempty"`
	Version     string          `json:"version,omitempty"`
	Description string          `json:"description,omitempty"`
	Points      []string        `json:"points,omitempty"`   // those that it may ask for; nil for all
	Settings    json.RawMessage `json:"settings,omitempty"` // a JSON Schema
	// Parallel says that its variables carry nothing from one message to the next, so
	// that a message need not wait for the instance that has another.
	Parallel bool `json:"parallel,omitempty"`
}

var namePattern = lazyregexp.New(`^[A-Za-z][\w-]{0,63}$`)

// parseManifest also returns the schema of the settings, or nil if there is none.
func parseManifest(text []byte) (m Manifest, schema *settingsSchema, err error) {
	if m, err = decodeManifest(text); err == nil && m.Settings != nil {
		schema, err = newSettingsSchema(m.Settings)
	}
	if err != nil {
		return Manifest{}, nil, fmt.Errorf("its manifest is not valid: %s", printable([]byte(err.Error())))
	}
	return m, schema, nil
}

func decodeManifest(text []byte) (m Manifest, err error) {
	if len(text) > maxManifestBytes {
		return m, errLargeManifest
	}
	// Editors add the first, and C strings the second.
	text = bytes.TrimRight(bytes.TrimPrefix(text, []byte("\ufeff")), "\x00")
	var members map[string]json.RawMessage
	if err := jsonv2.Unmarshal(text, &members); err != nil {
		return m, fmt.Errorf("it must be one JSON object in UTF-8 (%w)", err)
	}
	fields := map[string]any{"name": &m.Name, "version": &m.Version, "description": &m.Description, "points": &m.Points, "settings": &m.Settings, "parallel": &m.Parallel}
	for _, name := range slices.Sorted(maps.Keys(members)) {
		field, known := fields[name]
		meant := spelling.Nearest(name, slices.Collect(maps.Keys(fields)))
		switch {
		case !known && meant != nil:
			return m, fmt.Errorf("%q is unknown; did you mean %q?", name, meant[0])
		case !known, string(members[name]) == "null", json.Unmarshal(members[name], field) == nil:
		case name == "points":
			return m, errors.New(`"points" must be an array of strings`)
		case name == "parallel":
			return m, errors.New(`"parallel" must be true or false`)
		default:
			return m, fmt.Errorf("%q must be a string", name)
		}
	}
	if !namePattern.MatchString(m.Name) {
		return m, errors.New(`"name" must be a letter, then up to 63 letters, digits, - and _`)
	}
	if m.Points != nil {
		if m.Points, err = sortPoints(m.Points); err != nil {
			return m, fmt.Errorf(`%w; in "points", list some of %s`, err, strings.Join(allPoints, ", "))
		}
	}
	return m, nil
}

func (m Manifest) clone() Manifest {
	m.Points, m.Settings = slices.Clone(m.Points), bytes.Clone(m.Settings)
	return m
}
