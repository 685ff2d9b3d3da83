package main

import (
	"encoding/json"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/mcphost/mcphost/plugins/guest"
)

func parse(t *testing.T, text string) settings {
	t.Helper()
	s := defaults()
	if err := json.Unmarshal([]byte(text), &s); err != nil {
		t.Fatal(err)
	}
	return s
}

func TestOnlyThePersonalDataChanges(t *testing.T) {
	before := strings.NewReplacer("ADA", "ada@example.com", "BOB", "bob@example.com", "PAN", visa, "KEPT", visa)
	after := strings.NewReplacer("ADA", guest.Marker("email", "ada@example.com"), "BOB", guest.Marker("email", "bob@example.com"),
		"PAN", strconv.Quote(guest.Marker("card", visa)), "KEPT", visa)
	for _, message := range []string{
		`{"id":KEPT,"result":{"content":[{"type":"text","text":"caf\u00e9\nADA\/"},{"type":"image","data":"KEPT"}],` +
			`"structuredContent":{"z":1.0, "n":12345678901234567890,"to":["ADA"]},"later":"BOB"}}`,
		`{"id":"KEPT","result":{"content":[{"text":"{\"to\":\"a\\nADA\"}"},{"resource":{"uri":"mailto:ADA","blob":"KEPT"}}]}}`,
		`{"result":{"structuredContent":{"ADA":"x","BOB" :{"pan":PAN,"all":["x",PAN,"y"]}}}}`,
		`{"result":{"taskId":"KEPT","requestState":"KEPT","result":{"content":[{"text":"ADA"}]}}}`,
		`{"method":"notifications/tasks","params":{"result":{"content":[{"text":"ADA"}]}}}`,
		`{"error":{"code":1,"message":"no ADA","data":{"tried":"BOB"}}}`,
	} {
		if got, want := filter(defaults(), guest.Message{Raw: before.Replace(message)}), after.Replace(message); got != guest.Replace(want) {
			t.Errorf("got %v\nwant %s", got, want)
		}
		if got := filter(defaults(), guest.Message{Raw: after.Replace(message)}); got != guest.Pass() {
			t.Errorf("masked twice: %v", got)
		}
	}
}

func TestFactsCountWhatOneMessageHad(t *testing.T) {
	s, host := defaults(), guest.NewTest("")
	for range 2 {
		filter(s, guest.Message{Raw: `{"result":{"content":[{"text":"a@example.com b@example.com ` + visa + `"}]}}`})
	}
	if host.Facts != `{"card":1,"email":2}` {
		t.Errorf("got %s", host.Facts)
	}
}

func TestKindsAndKeep(t *testing.T) {
	s := parse(t, `{"kinds": ["email", "phone"], "keep": ["@Example.org", "help@example.com", "+1 202 555 0100"]}`)
	if err := s.Validate(); err != nil {
		t.Fatal(err)
	}
	kept := visa + " a@example.org Help@example.com +1-202-555-0100 "
	if got, want := numbered(s.maskText(kept+"a@notexample.org +1-202-555-0101")), kept+"[email-1] [phone-2]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestBadSettings(t *testing.T) {
	for text, want := range map[string]string{
		`{"kinds": []}`:             "kinds is empty",
		`{"kinds": ["e-mail"]}`:     `"e-mail" is not one of [email phone card iban]`,
		`{"keep": ["example.com"]}`: `"example.com" is neither @DOMAIN nor`,
	} {
		if err := parse(t, text).Validate(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", text, err, want)
		}
	}
}

var marker = regexp.MustCompile(`\[REDACTED:plugin\.(\w+):[0-9a-f]{16}\]`)

// numbered shortens the markers in text to their kind and the order in which they first come.
func numbered(text string) string {
	numbers := map[string]int{}
	return marker.ReplaceAllStringFunc(text, func(found string) string {
		if numbers[found] == 0 {
			numbers[found] = len(numbers) + 1
		}
		return marker.ReplaceAllString(found, "[$1-") + strconv.Itoa(numbers[found]) + "]"
	})
}
