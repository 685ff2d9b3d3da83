// Package mirror makes and checks the HTTP headers in which 2026-07-28 repeats parts of a request.
package mirror

import (
	"encoding/base64"
	"math"
	"net/http"
	"strconv"
	"strings"

	"github.com/mcphost/mcphost/internal/wire"
)

// VersionHeader names the protocol's revision, in both eras.
const VersionHeader = "Mcp-Protocol-Version"

const (
	methodHeader, nameHeader, paramPrefix = "Mcp-Method", "Mcp-Name", "Mcp-Param-"

	encodedPrefix, encodedSuffix = "=?base64?", "?="
)

// nameKeys gives the member of params that goes into Mcp-Name.
var nameKeys = map[string]string{
	wire.MethodCallTool: "name", wire.MethodGetPrompt: "name", wire.MethodReadResource: "uri",
	wire.MethodGetTask: "taskId", wire.MethodUpdateTask: "taskId", wire.MethodCancelTask: "taskId",
}

// Set adds the headers of a message, given the [Params.Values] of a call.
func Set(header http.Header, m *wire.Message, version string, params map[string]string) {
	if version == "" || m.Method == "" {
		return
	}
	header.Set(VersionHeader, Encode(version))
	header.Set(methodHeader, Encode(m.Method))
	if key, named := nameKeys[m.Method]; named && m.Params.Get(key).IsString() {
		header.Set(nameHeader, Encode(m.Params.Get(key).Text()))
	}
	for name, value := range params {
		header.Set(paramPrefix+name, Encode(value))
	}
}

// Encode returns text as a header holds it.
func Encode(text string) string {
	if strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' }) || strings.Trim(text, " ") != text ||
		strings.HasPrefix(text, encodedPrefix) && strings.HasSuffix(text, encodedSuffix) {
		return encodedPrefix + base64.StdEncoding.EncodeToString([]byte(text)) + encodedSuffix
	}
	return text
}

// paramText reports false for a value that has no header.
func paramText(v wire.Value) (string, bool) {
	switch {
	case v.IsString():
		return v.Text(), true
	case !v.IsSet(), v.IsObject(), v.IsArray():
		return "", false
	}
	// 42.0 and 4.2e1 are integers too.
	if n, err := strconv.ParseFloat(string(v.Raw()), 64); err == nil && n == math.Trunc(n) && math.Abs(n) < 1<<53 {
		return strconv.FormatInt(int64(n), 10), true
	}
	return string(v.Raw()), true
}

// IsToken reports whether text can be the name of a header.
func IsToken(text string) bool {
	return text != "" && !strings.ContainsFunc(text, func(r rune) bool {
		return r <= ' ' || r > '~' || strings.ContainsRune(`"(),/:;<=>?@[\]{}`, r)
	})
}
