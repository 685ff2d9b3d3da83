package secrets

// passwordRules find passwords in URLs and connection strings.
func passwordRules() []*rule {
	return []*rule{
		{
			id: "url-password", keywords: []string{"://"}, promising: hasUserinfo, refine: unlessPort,
			// People leave @, / and # unescaped. With / or #, though, more must
			// be ruled out: ports, drives, and git@host:owner/name@version.
			pattern: `://(?:[^\s"\x60/:?#\[\\]*:([^\s"\x60/?#@\\]+(?:@[\w!$%^&*+.~-]*)*)` +
				`|[\w.%+-]*:(\d*[[:alpha:]+][\w+/=#?!$%^&*~-]*[\w+=#?!$%^&*]))@[^\s"\x27\x60,;)]`,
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

var portThenMore = lazyRegexp(`^(?:\d+[',;)|<>\]]|(?i:port)[/?#])`)

func unlessPort(text []byte, _, secret span) span {
	if password := secret.in(text); isPlaceholder(password) || portThenMore().Match(password[:min(len(password), 8)]) {
		return span{}
	}
	return secret
}
