package main

import (
	"encoding/json"
	"strconv"
	"strings"
	"testing"
)

// The networks' and banks' own sample numbers, joined here so that scanners do
// not take them for leaks.
var (
	visaGroups = []string{"4111", "1111", "1111", "1111"}
	visa       = strings.Join(visaGroups, "")
	amexGroups = []string{"3782", "822463", "10005"}
	ibanGroups = []string{"GB82", "WEST", "1234", "5698", "7654", "32"}
)

func TestEachKindIsMasked(t *testing.T) {
	for marker, values := range map[string][]string{
		"[email-1]": {
			"ada@example.com", "Ada.L+tag@mail.example.co.uk", "o'brien@example.org", "josé@exämple.example",
			"a@163.example", "a@example.xn--p1ai", `jos\u00e9\u0040example.com`,
		},
		"[phone-1]": {
			"+1 202 555 0143", "+12025550143", "+1 (202) 555-0143", "(202) 555-0143", "202-555-0143", "202.555.0143",
			"1-202-555-0143", "+44 20 7946 0958", "+44 (0)20 7946 0958", "+442079460958", "+33 1 99 00 12 34",
			"+33.1.99.00.12.34", "+4520123456", "+353 20 912 3456", "+44\u00a020\u00a07946\u00a00958", `\u002B442079460958`,
		},
		"[card-1]": {
			visa, strings.Join(visaGroups, " "), strings.Join(visaGroups, "-"),
			strings.Join(amexGroups, ""), strings.Join(amexGroups, " "), strings.Repeat("5", 12) + "4444",
		},
		"[iban-1]": {strings.Join(ibanGroups, ""), strings.Join(ibanGroups, " "), "NO93" + "8601" + "1117947"},
	} {
		for _, value := range values {
			for _, context := range []string{"%", "paid %.", "<%>", "a,%,b", "x='%'", "b'%'", `"a\n%\n"`, `\\u003c%\\t`, "电话%请", "- % or"} {
				text := strings.Replace(context, "%", value, 1)
				if got, want := numbered(defaults().maskText(text)), strings.Replace(context, "%", marker, 1); got != want {
					t.Errorf("%s: got %s, want %s", text, got, want)
				}
			}
		}
	}
}

func TestMaskingStopsWhereTheValueEnds(t *testing.T) {
	for text, want := range map[string]string{
		"ada@example.com.json":                      "[email-1].json",
		"ada@example.com--or not":                   "[email-1]--or not",
		"+ada@example.com...yes":                    "+[email-1]...yes",
		"+1 202 555 0143 2024":                      "[phone-1] 2024",
		"https://example.com?to=ada@example.com":    "https://example.com?to=[email-1]",
		"202-555-0143x12":                           "[phone-1]x12",
		strings.Join(visaGroups, " ") + " 123":      "[card-1] 123",
		strings.Join(ibanGroups, " ") + " BIC":      "[iban-1] BIC",
		"a@example.com b@example.com A@Example.com": "[email-1] [email-2] [email-1]",
	} {
		if got := numbered(defaults().maskText(text)); got != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}

func TestLookAlikesAreLeftAlone(t *testing.T) {
	for _, text := range []string{
		// Dates and times.
		"2026-12-25 11:57:38 +0530 2026", "2026-12-25T11:57:38.123456789+01:00", "25.12.2026", "20261225115738",
		"1766663858000", "1766663858000003", "+2026-12-25 11:57", "+1766663858",
		// Versions and addresses of machines.
		"1.0.0+20130313144700", "react@18.2.0-canary.next", "golang.org/x/sys@v0.51.0", "@scope/name@latest",
		"203.0.113.200", "10.202.555.0143", "202.555.0143.7", "git@example.com:a/b.git", "https://user@example.com/",
		"db://user:a$b@example.com/",
		// Ids.
		"550e8400-e29b-4111-1111-111111111111", "978-3-16-148410-0", "order-" + visa, "a" + visa, visa + "0", "0." + visa,
		`"sheetId": ` + visa, "user_id=" + visa, visa[:15] + "2", "GB83" + strings.Join(ibanGroups[1:], ""), "ZZ01",
		// Source code and numbers.
		"icon@2x.png", "getty@tty1.service", "+@pytest.fixture", "y = x@self.weight", "a@b.T", "a@b.solve(c)", "this@Outer.name",
		"@@ -120,7 +120,9 @@", "x +2147483647", "+48.8566140 2.3522", "+1 2 3 4 5 6 7 8 9 10", "1e+12025550143", "640 480 1024",
	} {
		if got := defaults().maskText(text); got != text {
			t.Errorf("%s became %s", text, got)
		}
	}
}

func TestANumberInJSONBecomesAString(t *testing.T) {
	text := `{"pan": ` + visa + `, "list": [` + visa + `], "text": "` + visa + `\\"}`
	want := `{"pan": "[card-1]", "list": ["[card-1]"], "text": "[card-1]\\"}`
	for range 3 {
		if got := numbered(defaults().maskText(text)); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
		text, want = "["+strconv.Quote(text)+"]", "["+strconv.Quote(want)+"]"
	}
}

func FuzzJSONInAStringStaysValid(f *testing.F) {
	f.Add("a\nada@example.com<+12025550143\\tom@example.com\\u0041@example.com\"" + visa)
	f.Add("[" + visa + ",-" + visa + "," + visa + "e1]")
	f.Fuzz(func(t *testing.T, text string) {
		for range 3 {
			masked := defaults().maskText(text)
			if strings.ContainsAny(text, `{["`) && json.Valid([]byte(text)) && !json.Valid([]byte(masked)) {
				t.Fatalf("%s became %s", text, masked)
			}
			nested, _ := json.Marshal([]string{text})
			text = string(nested)
		}
	})
}

// Equal speeds at both sizes show that the time is linear.
func BenchmarkMask(b *testing.B) {
	for name, unit := range map[string]string{
		"letters": "a", "signs": "a@", "labels": "a@b.", "slashes": `\`, "escapes": `\n`, "groups": "4111 ", "pluses": "+44 2",
		"countries": "GB82 ", "hits": "ada@example.com ", "numbers": "," + visa,
	} {
		for size, bytes := range map[string]int{"64KiB": 64 << 10, "1MiB": 1 << 20} {
			text := strings.Repeat(unit, bytes/len(unit))
			b.Run(name+"/"+size, func(b *testing.B) {
				b.SetBytes(int64(len(text)))
				for b.Loop() {
					defaults().maskText(text)
				}
			})
		}
	}
}
