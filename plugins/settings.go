package plugins

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
)

const (
	noSettings = "{}"
	callPoint  = "call"
)

var allPoints = []string{callPoint, "result", "message"}

// checkSettings returns a copy, since every new instance is given it again.
func checkSettings(settings json.RawMessage, configurable bool) ([]byte, error) {
	if len(settings) == 0 {
		return []byte(noSettings), nil
	}
	var compact bytes.Buffer
	if err := json.Compact(&compact, settings); err != nil {
		return nil, fmt.Errorf("its settings are not JSON (%w); check their quoting", err)
	}
	if !configurable && compact.String() != noSettings {
		return nil, errors.New("it takes no settings, as it does not export " + configureExport + "; remove them")
	}
	return bytes.Clone(settings), nil
}

// pointsOf reads what a guest output when it accepted its settings.
func pointsOf(output []byte) ([]string, error) {
	const remedy = `list some of "call", "result" and "message", as in {"on":["call"]}`
	var wish struct {
		On []string `json:"on"`
	}
	if len(output) > 0 && json.Unmarshal(output, &wish) != nil {
		return nil, errors.New("the output of " + configureExport + " is not understood; " + remedy)
	}
	if wish.On == nil {
		return allPoints, nil
	}
	if len(wish.On) == 0 {
		return nil, errors.New("it asks for no points, so it would never run; " + remedy)
	}
	for _, point := range wish.On {
		if !slices.Contains(allPoints, point) {
			return nil, fmt.Errorf("it asks for the unknown point %.64q; %s", point, remedy)
		}
	}
	return slices.DeleteFunc(slices.Clone(allPoints), func(point string) bool { return !slices.Contains(wish.On, point) }), nil
}
