// Command pseudonym is a plugin that shows the model a pseudonym in the place of each e-mail
// address, and puts the address back when the model uses it.
package main

import (
	_ "embed"
	"strconv"
	"strings"

	"github.com/mcphost/mcphost/plugins/guest"
)

//go:embed manifest.json
var manifest string

func init() {
	guest.Describe(manifest)
	guest.Register(filter, struct{}{})
}

func main() {}

// A pseudonym is the tag of a marker between these.
const (
	prefix = "REDACTED%3Aplugin.person%3A"
	domain = "@pseudonym.invalid"

	tagLength = 16
	length    = len(prefix) + tagLength + len(domain)
)

func filter(_ struct{}, m guest.Message) guest.Verdict {
	if m.From == "server" {
		return rewriteAll(m, hide)
	}
	var r restorer
	verdict := rewriteAll(m, r.restore)
	if r.unknown {
		return guest.Deny("an address at pseudonym.invalid is not one that this session has been given; read it from its source again, and copy it whole")
	}
	return verdict
}

func hide(text string) string {
	var hidden strings.Builder
	copied := 0
	for start, end := range addresses(text) {
		if address := text[start:end]; addressOf(address) == "" {
			hidden.WriteString(text[copied:start])
			hidden.WriteString(pseudonymOf(address))
			copied = end
		}
	}
	if copied == 0 {
		return text
	}
	return hidden.String() + text[copied:]
}

// pseudonymOf spells the address's marker as an address. That fits a tool's schema, and the
// write-back check still knows it if it goes to a server that does not have this plugin.
// Unlike a number, it also means the same person in every session.
func pseudonymOf(address string) string {
	for attempt := 0; ; attempt++ { // two addresses may, rarely, have one marker
		marker := guest.Marker("person", strconv.Itoa(attempt)+" "+address)
		tag := marker[len(marker)-len("]")-tagLength:][:tagLength]
		switch guest.State(tag) {
		case "":
			guest.SetState(tag, address)
			fallthrough
		case address:
			return prefix + tag + domain
		}
	}
}

// addressOf returns the address behind a pseudonym, or "". The table is in the plugin's
// state: a variable would be lost with the instance, and differ from server to server.
func addressOf(pseudonym string) string {
	if len(pseudonym) != length || !strings.EqualFold(pseudonym[:len(prefix)], prefix) || !strings.EqualFold(pseudonym[length-len(domain):], domain) {
		return ""
	}
	return guest.State(strings.ToLower(pseudonym[len(prefix):][:tagLength]))
}

type restorer struct {
	unknown bool // it has met a pseudonym that it cannot restore
}

func (r *restorer) restore(text string) string {
	var restored strings.Builder
	copied := 0
	for at := range signs(text) {
		end := at + len(domain)
		if end > len(text) || !strings.EqualFold(text[at:end], domain) {
			continue
		}
		start := max(copied, end-length)
		address := addressOf(text[start:end])
		r.unknown = r.unknown || address == ""
		restored.WriteString(text[copied:start])
		restored.WriteString(address)
		copied = end
	}
	if copied == 0 {
		return text
	}
	return restored.String() + text[copied:]
}
