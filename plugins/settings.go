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
		return nil, settingsError(fmt.Sprintf("its settings are not JSON (%v); check their quoting", err))
	}
	if !configurable && compact.String() != noSettings {
		return nil, settingsError("it takes no settings, as it does not export " + configureExport + "; remove them")
	}
	return bytes.Clone(settings), nil
}

// pointsOf reads what a guest output when it accepted its settings. It may choose among those offered.
func pointsOf(output []byte, offered []string) ([]string, error) {
	const remedy = `list some of "call", "result" and "message", as in {"on":["call"]}`
	var wish struct {
		On []string `json:"on"`
	}
	if len(output) > 0 && json.Unmarshal(output, &wish) != nil {
		return nil, errors.New("the output of " + configureExport + " is not understood; " + remedy)
	}
	if wish.On == nil {
		return offered, nil
	}
	points, err := sortPoints(wish.On)
	if err != nil {
		return nil, fmt.Errorf("%w; %s", err, remedy)
	}
	for _, point := range points {
		if !slices.Contains(offered, point) {
			return nil, fmt.Errorf(`it asks for the point %q, which its manifest does not list; add it to "points" there`, point)
		}
	}
	return points, nil
}

func sortPoints(wanted []string) ([]string, error) {
	if len(wanted) == 0 {
		return nil, errors.New("it asks for no points, so it would never run")
	}
	for _, point := range wanted {
		if !slices.Contains(allPoints, point) {
			return nil, fmt.Errorf("it asks for the unknown point %.64q", point)
		}
	}
	return slices.DeleteFunc(slices.Clone(allPoints), func(point string) bool { return !slices.Contains(wanted, point) }), nil
}
