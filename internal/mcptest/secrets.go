package mcptest

import (
	"math/rand/v2"
	"regexp"
	"strings"
)

// Random returns n letters and digits that depend only on seed. Fake secrets are
// built from it at run time, so that scanners do not flag the repository.
func Random(seed uint64, n int) string {
	const alphabet = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
	random := rand.New(rand.NewPCG(seed, 0))
	text := make([]byte, n)
	for i := range text {
		text[i] = alphabet[random.IntN(len(alphabet))]
	}
	return string(text)
}

// Token returns a fake token that the rule github-pat finds.
func Token(seed uint64) string { return "ghp" + "_" + Random(seed, 36) }

// PrivateKey returns the lines of a fake PEM key.
func PrivateKey(seed uint64) []string {
	label := strings.ToUpper("rsa private key")
	lines := []string{"-----BEGIN " + label + "-----"}
	for i := range uint64(5) {
		lines = append(lines, Random(seed+i, 64))
	}
	return append(lines, Random(seed+5, 10)+"==", "-----END "+label+"-----")
}

var markerTag = regexp.MustCompile(`\[REDACTED:([\w.-]+):[0-9a-f]{16}\]`)

// ShortMarkers writes each marker as <RULE>, since its tag depends on the key.
func ShortMarkers(text string) string { return markerTag.ReplaceAllString(text, "<$1>") }
