package main

import (
	"encoding/json"
	"math/rand/v2"
	"net/mail"
	"strings"
	"testing"

	"github.com/mcphost/mcphost/plugins/guest"
)

const ada, bob = "ada@example.com", "o'Bob+x@mail.exämple.org"

func from(side, raw string) guest.Verdict {
	return filter(struct{}{}, guest.Message{From: side, Raw: raw})
}

func TestAddressesGoOutAsPseudonymsAndComeBack(t *testing.T) {
	guest.NewTest("")
	plain := strings.NewReplacer("ADA", ada, "BOB", bob)
	hidden := strings.NewReplacer("ADA", pseudonymOf(ada), "BOB", pseudonymOf(bob))
	for _, body := range []string{
		`{"content":[{"text":"<ADA>, 'BOB'. ADA's pkg@1.2.3 @scope.js a@b ADA."}],"n":12345678901234567890}`,
		`{"content":[{"text":"{\"to\":\"a\\nADA \\u003cBOB\\u003e\"}"},{"uri":"mailto:ADA"}]}`,
		`{"structuredContent":{"ADA":1,"by BOB" :{"a\"":"电话ADA请"}}}`,
	} {
		message := `{"id":"me@example.com","result":` + body + `}`
		if got := from("server", plain.Replace(message)); got != guest.Replace(hidden.Replace(message)) {
			t.Errorf("%s went out as %v", body, got)
		}
		if got := from("server", hidden.Replace(message)); got != guest.Pass() {
			t.Errorf("%s was hidden twice: %v", body, got)
		}
		if got := from("client", hidden.Replace(message)); got != guest.Replace(plain.Replace(message)) {
			t.Errorf("%s came back as %v", body, got)
		}
	}
	if _, err := mail.ParseAddress(pseudonymOf(ada)); err != nil {
		t.Error(err)
	}
}

func TestOnlyThisSessionsPseudonymsAreRestored(t *testing.T) {
	guest.NewTest("")
	old := pseudonymOf(ada)
	guest.NewTest("")
	known := pseudonymOf(bob)
	call := func(to string) string { return `{"params":{"arguments":{"to":"` + to + `"}}}` }
	for _, to := range []string{old, known[1:], "x" + domain, known + " " + old} {
		if got := from("client", call(to)); got.Action != "deny" {
			t.Errorf("%s: got %v", to, got)
		}
	}
	if got := from("client", call(strings.ToUpper(known))); got != guest.Replace(call(bob)) {
		t.Errorf("in capitals: got %v", got)
	}
}

func TestTwoAddressesNeverShareAPseudonym(t *testing.T) {
	guest.NewTest("")
	taken := pseudonymOf(ada)
	guest.SetState(taken[len(prefix):][:tagLength], bob) // as if their markers were equal
	if got := pseudonymOf(ada); addressOf(got) != ada || addressOf(taken) != bob {
		t.Errorf("%s stands for %s", got, addressOf(got))
	}
}

func TestNoNeighbourUncoversAnAddress(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	parts := []string{ada, ada, "x@y.z", "x@1", "@", ".", "-", "_", "'", "+", "1", "a", `\`, `\u00`, " ", "é"}
	for range 5000 {
		guest.NewTest("")
		var text string
		for range 5 {
			text += parts[random.IntN(len(parts))]
		}
		hidden := hide(text)
		if restored := new(restorer).restore(hidden); strings.Contains(hidden, "example") || restored != text {
			quoted, _ := json.Marshal([]string{text, hidden, restored})
			t.Fatalf("%s", quoted)
		}
	}
}
