package egress

import (
	"slices"
	"strings"
)

// variable returns the value that the first of the names has in env, in whichever case it is written.
func variable(env []string, names ...string) string {
	for _, name := range names {
		for _, entry := range slices.Backward(env) {
			if key, value, _ := strings.Cut(entry, "="); strings.EqualFold(key, name) && value != "" {
				return value
			}
		}
	}
	return ""
}

// setVariables replaces or adds entries of the form NAME=VALUE.
func setVariables(env []string, entries ...string) []string {
	for _, entry := range entries {
		name, _, _ := strings.Cut(entry, "=")
		env = append(slices.DeleteFunc(env, func(old string) bool { return strings.HasPrefix(old, name+"=") }), entry)
	}
	return env
}
