package secrets

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestGivenNames(t *testing.T) {
	for want, names := range map[bool]string{
		true:  "TOKEN GH_TOKEN_2 PGPASSWORD MYSQL_PWD AWS_SECRET_ACCESS_KEY apiKey X-Api-Key Authorization Cookie npm_config__auth SECRET_KEY_BASE",
		false: "TOKENIZERS_PARALLELISM GIT_AUTHOR_NAME SSH_AUTH_SOCK PWD OLDPWD KEYBOARD MONKEY TOKEN_FILE AWS_ACCESS_KEY_ID PUBLIC_KEY MAX_TOKENS GIT_CONFIG_KEY_0 _",
	} {
		for name := range strings.FieldsSeq(names) {
			if secrets := givenSecrets([]string{name + "=" + fake(9)}); (len(secrets) == 1) != want {
				t.Errorf("%s gave %v", name, secrets)
			}
		}
	}
}

func TestGivenValues(t *testing.T) {
	v := fake(24)
	for given, want := range map[string]string{
		"KEY=" + v:                                  "a«" + v + "»b",
		"KEY=/" + v:                                 "«/" + v + "»",
		`KEY="` + v + `"`:                           "«" + v + "»",
		"KEY=" + v[:7]:                              v[:7],
		"KEY=/etc/app/key":                          "/etc/app/key",
		`KEY=C:\keys\app`:                           `C:\keys\app`,
		"CREDENTIALS=service.json":                  "service.json",
		"AUTH=Disabled":                             "Disabled",
		"TOKEN_URL=https://a.example/token":         "https://a.example/token",
		"AUTH_URL=https://a.example/?token=" + v:    "«" + v + "»",
		"Authorization=Bearer " + v:                 "«" + v + "» «Bearer " + v + "»",
		`HEADERS={"X":"Bearer ` + v + `"}`:          "«" + v + "»",
		"DB=postgres://app:" + v + "%21@db/app":     "«" + v + "%21» «" + v + "!» db/app",
		"DB=Server=db;Password=" + v + ";Encrypt=1": "«" + v + "» Server=db",
		"KEY=REDACTED":                              "[REDACTED:jwt:1f] «REDACTED»",
	} {
		expect(t, newScanner(t, Options{Given: []string{given}}), want)
	}
	expect(t, newScanner(t, Options{Given: []string{"KEY=" + v}, Skip: []string{givenID}}), v)
}

func TestLiteralsFindEveryCopy(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		letters := rapid.RuneFrom([]rune("abé"))
		values := rapid.SliceOfN(rapid.StringOfN(letters, rapid.IntRange(0, 8).Draw(rt, "shortest"), 12, -1), 0, 5).Draw(rt, "values")
		piece := rapid.OneOf(rapid.StringOf(letters), rapid.SampledFrom(append([]string{"........."}, values...)))
		text := strings.Join(rapid.SliceOf(piece).Draw(rt, "text"), "")
		ruleByValue := map[string]string{}
		var want []Match
		for _, value := range values {
			ruleByValue[value] = value
			for at := range text {
				if value != "" && strings.HasPrefix(text[at:], value) {
					want = append(want, Match{at, at + len(value), value})
				}
			}
		}
		got, err := Literals(ruleByValue).Find(t.Context(), []byte(text))
		if want = merge(want); err != nil || !slices.Equal(got, want) {
			rt.Fatalf("got %v, %v; want %v", got, err, want)
		}
	})
}
