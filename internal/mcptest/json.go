// Package mcptest generates the JSON and the fake secrets that tests feed to mcphost.
package mcptest

import (
	"strconv"
	"strings"

	"pgregory.net/rapid"
)

var (
	space  = rapid.SampledFrom([]string{"", "", "", " ", "\t", "  "})
	number = rapid.SampledFrom([]string{"0", "-0", "7", "1.0", "1.50", "1e3", "-2E-2", "9007199254740993", "1234567890123456789012"})
	piece  = rapid.SampledFrom([]string{
		"a", "id", " ", "é", "😀", "<&>", "\u2028", "{", "]", ",", ":", strings.Repeat("long ", 120),
		`\"`, `\\`, `\/`, `\n`, `\u0000`, `\u00E9`, `\ud83d\ude00`,
	})
	text = rapid.Map(rapid.SliceOfN(piece, 0, 5), func(pieces []string) string { return strings.Join(pieces, "") })
	str  = rapid.Map(text, func(s string) string { return `"` + s + `"` })
)

// ID generates request ids.
func ID() *rapid.Generator[string] { return rapid.OneOf(number, str) }

// JSON generates valid JSON text, nested up to depth, in all the spellings that
// decoding and encoding again would change.
func JSON(depth int) *rapid.Generator[string] {
	scalar := rapid.OneOf(number, str, rapid.SampledFrom([]string{"true", "false", "null"}))
	if depth == 0 {
		return scalar
	}
	values := rapid.SliceOfN(JSON(depth-1), 0, 4)
	return rapid.OneOf(scalar,
		rapid.Custom(func(t *rapid.T) string { return enclose(t, "[", values.Draw(t, "elements"), "]") }),
		rapid.Custom(func(t *rapid.T) string {
			var members []string
			for i, value := range values.Draw(t, "values") {
				key := `"` + text.Draw(t, "key") + strconv.Itoa(i) + `"`
				members = append(members, key+space.Draw(t, "space")+":"+space.Draw(t, "space")+value)
			}
			return enclose(t, "{", members, "}")
		}))
}

// Object generates an object of the given members, in any order and spacing.
func Object(members ...string) *rapid.Generator[string] {
	return rapid.Custom(func(t *rapid.T) string {
		return enclose(t, "{", rapid.Permutation(members).Draw(t, "order"), "}")
	})
}

func enclose(t *rapid.T, opening string, items []string, closing string) string {
	separator := space.Draw(t, "space") + "," + space.Draw(t, "space")
	return opening + space.Draw(t, "space") + strings.Join(items, separator) + space.Draw(t, "space") + closing
}
