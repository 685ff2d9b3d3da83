package guest

import "encoding/json"

// The functions in this file work only while the filter runs.

// Facts states what the plugin has found out about the message. Policies read it as
// input.facts.NAME, where NAME is the manifest's, or else the file's. The value must
// encode as a JSON object. The last call wins.
func Facts(v any) {
	text, err := json.Marshal(v)
	if err != nil {
		panic("guest.Facts: " + err.Error())
	}
	hostFacts(string(text))
}

// Marker returns the text to put in the place of a value that the plugin cuts or masks.
// mcphost refuses a call that holds one, so the model cannot save it over the real value.
// Equal values get equal markers. The label, such as "email", has up to 32 lower-case
// letters, digits, - and _.
func Marker(label, value string) string { return hostMarker(label, value) }

// State returns the value of a key, or "" if it has none. Unlike the plugin's variables,
// its state lasts for the whole session, and is the same behind all merged servers.
func State(key string) string { return hostState(key) }

// SetState sets a key, or removes it if the value is "". No other call comes between
// one call's reads and writes, and if the filter panics, its writes are undone.
func SetState(key, value string) { hostSetState(key, value) }
