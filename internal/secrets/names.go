package secrets

import (
	"slices"
	"strings"
)

// The words that decide whether a variable's or header's name promises a secret.
var (
	secretWords = []string{
		"KEY", "KEYS", "TOKENS", "SECRETS", "PASSWORDS", "PASS", "PW", "PWD", "PAT", "CREDS", "AUTH", "AUTHORIZATION",
		"BEARER", "COOKIE", "JWT", "SALT",
	}
	// secretEndings also count at the end of a longer word, as in PGPASSWORD.
	secretEndings = []string{
		"TOKEN", "SECRET", "PASSWORD", "PASSWD", "PASSPHRASE", "CREDENTIAL", "CREDENTIALS",
		"APIKEY", "ACCESSKEY", "SECRETKEY", "PRIVATEKEY", "AUTHKEY", "APPKEY", "SSHPASS",
	}
	// openWords anywhere in a name make it a public value or a setting.
	openWords = []string{"PUBLIC", "PUBLISHABLE", "MAX", "MIN", "SORT", "PARTITION"}
	// aboutWords at the end of a name make it a fact about a secret.
	aboutWords = []string{
		"FILE", "PATH", "DIR", "SOCK", "SOCKET", "ID", "NAME", "USER", "USERNAME", "EMAIL", "ARN", "HOST", "PORT", "DOMAIN",
		"REGION", "TYPE", "MODE", "METHOD", "SCHEME", "PROVIDER", "BACKEND", "STORE", "HELPER", "COMMAND", "PREFIX",
		"FORMAT", "ALGORITHM", "ISSUER", "AUDIENCE", "SCOPE", "SCOPES", "TTL", "TIMEOUT", "EXPIRY", "EXPIRATION", "LIMIT",
		"LENGTH", "SIZE", "VERSION", "ENABLED", "DISABLED", "REQUIRED", "SECONDS", "MS",
	}
)

// IsSecretName reports whether a variable, header or flag of this name holds a secret.
func IsSecretName(name string) bool {
	if name == "PWD" || strings.HasPrefix(name, "GIT_CONFIG_KEY_") {
		return false
	}
	words := wordsOf(name)
	if len(words) == 0 || slices.Contains(aboutWords, words[len(words)-1]) {
		return false
	}
	isSecret := func(word string) bool {
		return slices.Contains(secretWords, word) || slices.ContainsFunc(secretEndings, func(e string) bool { return strings.HasSuffix(word, e) })
	}
	return slices.ContainsFunc(words, isSecret) && !slices.ContainsFunc(words, func(word string) bool { return slices.Contains(openWords, word) })
}

// isSecretID tells Vault's SECRET_ID, which is a password, from the name, ARN or
// URL of a secret in some store.
func isSecretID(name, value string) bool {
	return strings.HasSuffix(strings.Join(wordsOf(name), ""), "SECRETID") && !strings.Contains(value, ":") &&
		slices.ContainsFunc(strings.Split(value, "/"), isToken)
}

// wordsOf splits API_KEY2, X-Api-Key and apiKey alike, into upper-case words.
func wordsOf(name string) []string {
	var spaced strings.Builder
	previous := ' '
	for _, r := range name {
		if isUpper(r) && isLower(previous) {
			spaced.WriteByte(' ')
		}
		spaced.WriteRune(r)
		previous = r
	}
	return strings.FieldsFunc(strings.ToUpper(spaced.String()), func(r rune) bool { return !isLetter(r) })
}
