package secrets

import "bytes"

// passwordRules find passwords in URLs and connection strings.
func passwordRules() []*rule {
	return []*rule{
		{
			id: "url-password", keywords: []string{"://"}, promising: hasUserinfo, refine: urlPassword,
			// People leave @, / and # unescaped. With / or #, though, more must
			// be ruled out: ports, drives, and git@host:owner/name@version.
			pattern: `://(?:[^\s"\x60/:?#\[\\]*:([^\s"\x60/?#@]+(?:@[\w!$%^&*+.~-]*)*)` +
				`|[\w.%+-]*:(\d*[[:alpha:]+][\w+/=#?!$%^&*~\\-]*[\w+=#?!$%^&*]))@[^\s"\x27\x60,;)]`,
		},
		{
			id: "connection-password", keywords: []string{"password=", "pwd="}, refine: connectionPassword,
			pattern: `(?i)\b(?:password|pwd)=`,
		},
	}
}

// hasUserinfo spares the many URLs without a colon before their path.
func hasUserinfo(url []byte) bool {
	for _, c := range url[len("://"):min(len(url), maxAllowed)] {
		if c == ':' || c == '/' || c == ' ' || c == '"' || c == '\n' {
			return c == ':'
		}
	}
	return len(url) > maxAllowed
}

// regexpClass is a character class up to its closing bracket.
const regexpClass = `\[(?:\w-\w|\\+[[:alpha:]]|[^[:alnum:]\]])*`

var (
	portThenMore = lazyRegexp(`^(?:\d+[',;)|<>\]]|(?i:port)[/?#])`)
	// portThenEscape is a URL that ends at an escaped line break or the like.
	portThenEscape = lazyRegexp(`^(?:\d{0,5}|(?i:port)|\$\w+|%[a-z]|[{<]\w*[>}])[[:punct:]]?\\+(?:[nrt]|u00)`)
	drive          = lazyRegexp(`^://[[:alpha:]]:\\`)
	imageDigest    = lazyRegexp(`^@sha(?:256|384|512):`)
	// wildcards is a regular expression with no literal letters or digits. An @ in
	// its last class cuts it short.
	wildcards = lazyRegexp(`^[(:]*(?:(?:\.|\\+[wWsSdD]|\\+p\{\w+\}|` + regexpClass + `\])(?:[*+()|:@$]|\{\d*,?\d*\})*)*(?:` + regexpClass + `)?$`)
)

// urlPassword rejects what only has the form of user:password@host.
func urlPassword(text []byte, match, secret span) span {
	if imageDigest().Match(text[secret.end:min(len(text), secret.end+len("@sha256:"))]) {
		// What comes before a digest is an image's name or tag.
		secret.end = secret.start + max(0, bytes.LastIndexByte(secret.in(text), '@'))
	}
	password := secret.in(text)
	head := password[:min(len(password), 32)]
	isRegexp := len(password) <= maxAllowed && wildcards().Match(password)
	if isRegexp || isPlaceholder(password) || portThenMore().Match(head[:min(len(head), 8)]) || portThenEscape().Match(head) || drive().Match(match.in(text)) {
		return span{}
	}
	return secret
}
