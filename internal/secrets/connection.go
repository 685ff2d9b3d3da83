package secrets

import (
	"bytes"
	"slices"
	"strings"
)

// connectionKeys are the settings that mark their neighbours as a connection string.
var connectionKeys = []string{
	"server", "source", "datasource", "host", "hostname", "hostaddr", "address", "port", "dsn", "driver", "provider",
	"database", "databasename", "dbname", "catalog", "user", "username", "id", "userid", "uid",
	"ssl", "sslmode", "encrypt", "abortconnect",
}

const connectionContext = 200 // bytes either side

// connectionPassword returns the value after a password key, if what surrounds
// it is a connection string or a URL's query. That also says where it ends.
func connectionPassword(text []byte, key, _ span) span {
	before := text[max(0, key.start-connectionContext):key.start]
	before = before[bytes.LastIndexAny(before, "\r\n")+1:]
	after := text[key.end:min(len(text), key.end+maxAllowed)]
	after = after[:indexAnyOrEnd(after, "\r\n")]

	afterSemicolon := endsInAny(bytes.TrimRight(before, " "), ";")
	var value span
	switch {
	case endsInAny(before, "?&") || bytes.HasSuffix(before, []byte("&amp;")):
		value.end = indexAnyOrEnd(after, "& \t\"'`\\")
	case len(before) > 0 && !endsInAny(before, ";, \t\"'`=:>("):
	case afterSemicolon && (isSetting(before, after, ';') || bytes.Contains(before, []byte("jdbc:"))),
		!afterSemicolon && isSetting(nil, after, ';') && !isSetting(before, nil, ' '):
		value = settingValue(after, ";\"'`", `""`, "''", "{}")
	case isSetting(before, after, ' '):
		value = settingValue(after, " \t\"'`", "''")
		if value.start == 0 && endsInAny(value.in(after), ",)") {
			return span{} // an argument in a call
		}
	case endsInAny(before, ",") && redisAddress().Match(before):
		value = settingValue(after, ", \t\"'`")
	}
	password := value.in(after)
	isFolder := key.end-key.start == len("pwd=") && isPath(string(password))
	if len(password) == 0 || password[0] == '=' || isFolder || isPlaceholder(password) || isPlaceholder(after[:min(len(after), value.end+value.start)]) {
		return span{}
	}
	return span{key.end + value.start, key.end + value.end}
}

var redisAddress = lazyRegexp(`\w:\d{4,5},(?:\w+=\w+,)*$`)

// isSetting tells whether a key lies in a list that also has a connection key.
func isSetting(before, after []byte, separator byte) bool {
	neighbours := after[:min(len(after), connectionContext)]
	_, neighbours, _ = bytes.Cut(neighbours, []byte{separator})
	if endsInAny(before, string(separator)) || endsInAny(bytes.TrimRight(before, " "), string(separator)) {
		neighbours = slices.Concat(before, neighbours)
	}
	for field := range bytes.SplitSeq(neighbours, []byte{separator}) {
		setting := bytes.Split(field, []byte("="))
		for _, name := range setting[:len(setting)-1] {
			word := name[bytes.LastIndexFunc(name, func(r rune) bool { return !isLetter(r) && r != '.' })+1:]
			isArgument := separator == ' ' && (endsInAny(field, ",") || bytes.EqualFold(word, []byte("id")))
			if !isArgument && slices.Contains(connectionKeys, strings.ToLower(string(word))) {
				return true
			}
		}
	}
	return false
}

// settingValue finds the value that text starts with: inside one of the pairs
// of quotes, or else up to one of the stops.
func settingValue(text []byte, stops string, quotes ...string) span {
	for _, pair := range quotes {
		if len(text) == 0 || text[0] != pair[0] {
			continue
		}
		for at := 1; at < len(text); at++ {
			switch rest := text[at+1:]; {
			case text[at] == '\\' && len(rest) > 1 && rest[0] == pair[1], text[at] == pair[1] && len(rest) > 0 && rest[0] == pair[1]:
				at++ // escaped
			case text[at] == pair[1] && concatenation().Match(text[1:at]):
				return span{}
			case text[at] == pair[1]:
				return span{1, at}
			}
		}
	}
	value := text[:indexAnyOrEnd(text, stops)]
	value, _, _ = bytes.Cut(value, []byte("</"))
	return span{0, len(bytes.TrimRight(value, " \t\\"))}
}

// concatenation is the code between two string literals, which looks quoted.
var concatenation = lazyRegexp(`^["']?(?:\s*[+&.,].*[+&.,]\s*|[,;)]+\s.*)["']?$`)

func endsInAny(text []byte, characters string) bool {
	return len(text) > 0 && strings.IndexByte(characters, text[len(text)-1]) >= 0
}

func indexAnyOrEnd(text []byte, characters string) int {
	if at := bytes.IndexAny(text, characters); at >= 0 {
		return at
	}
	return len(text)
}
