package redact

import (
	"bytes"
	"strings"
)

// This file makes the markers of plugins and of a policy's "with". They stand for text that
// need not be a secret, but must not be saved in its place either.

// pluginRules starts the rule of each plugin's marker, which ends in a label.
const pluginRules = "plugin."

// PluginMarker returns the marker for a value that a plugin has cut or masked. Its tag
// differs from that of the same value as a secret, so a plugin cannot test guesses at one.
func (r *Redactor) PluginMarker(label, value string) string {
	return r.markerNamed(pluginRules+label, r.digest("plugin", value))
}

// Marked returns a policy's own replacement, followed by a marker. That is the same for
// all values, since the policy has chosen not to tell them apart.
func (r *Redactor) Marked(with string) string {
	return with + r.markerNamed(policyRule, r.digest("with", with))
}

// AddedPluginMarkers returns how many more plugins' markers, real or not, after has than
// before, by rule.
func AddedPluginMarkers(before, after []byte) map[string]int {
	added := countPluginMarkers(after)
	if len(added) == 0 {
		return nil
	}
	for rule, n := range countPluginMarkers(before) {
		if added[rule] -= n; added[rule] <= 0 {
			delete(added, rule)
		}
	}
	return added
}

func countPluginMarkers(text []byte) map[string]int {
	const labelLetters = "abcdefghijklmnopqrstuvwxyz0123456789-_"
	counts := map[string]int{}
	for found := true; found; {
		_, text, found = bytes.Cut(text, []byte(markerStart+pluginRules))
		label, _, ended := bytes.Cut(text[:min(len(text), maxMarker)], []byte(":"))
		if ended && len(bytes.Trim(label, labelLetters)) == 0 {
			counts[pluginRules+string(label)]++
		}
	}
	return counts
}

// standsForSecret reports whether the markers of a rule stand for what the scanner has found.
func standsForSecret(rule string) bool {
	return rule != policyRule && !strings.HasPrefix(rule, pluginRules)
}
