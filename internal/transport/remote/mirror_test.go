package remote

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mcphost/mcphost/internal/transport/mirror"
	"github.com/mcphost/mcphost/internal/wire"
)

func tool(name, properties string) string {
	return `{"name":"` + name + `","inputSchema":{"type":"object","properties":{` + properties + `}}}`
}

func property(name, kind, header string) string {
	return fmt.Sprintf(`%q:{"type":%s,"x-mcp-header":%q}`, name, kind, header)
}

func modernCall(name, arguments string) string {
	return request(1, "tools/call", `"name":"`+name+`","arguments":{`+arguments+`},`+modernMeta)
}

// mirrored lists the Mcp-* headers of a visit.
func mirrored(v *visit) string {
	headers := map[string]string{}
	for name, values := range v.Request.Header {
		if name, ok := strings.CutPrefix(name, "Mcp-"); ok && name != "Protocol-Version" {
			headers[name] = strings.Join(values, ",")
		}
	}
	return fmt.Sprint(headers)
}

func TestHeaderValue(t *testing.T) {
	for text, want := range map[string]string{
		"us west1": "us west1", "": "",
		"Hello, 世界":          "=?base64?SGVsbG8sIOS4lueVjA==?=",
		" padded ":           "=?base64?IHBhZGRlZCA=?=",
		"line1\nline2":       "=?base64?bGluZTEKbGluZTI=?=",
		"=?base64?literal?=": "=?base64?PT9iYXNlNjQ/bGl0ZXJhbD89?=",
	} {
		equal(t, mirror.Encode(text), want)
	}
}

func TestMirroredHeaders(t *testing.T) {
	for method, want := range map[string]string{
		"prompts/get":     "map[Method:prompts/get Name:=?base64?YQ0KYg==?=]",
		"resources/read":  "map[Method:resources/read Name:file:///u]",
		"tasks/get":       "map[Method:tasks/get Name:7]",
		"server/discover": "map[Method:server/discover]",
		"a\nb":            "map[Method:=?base64?YQpi?=]",
	} {
		bubble(t, method, func(t *testing.T) {
			r := newRig(t, (*visit).answer)
			r.write(request(1, method, `"name":"a\r\nb","uri":"file:///u","taskId":"7",`+modernMeta))
			r.want(done(1))
			equal(t, mirrored(r.seen("")[0]), want)
			equal(t, r.seen("")[0].header(versionHeader), "2026-07-28")
		})
	}
	bubble(t, "none in the handshake era", func(t *testing.T) {
		r := newRig(t, (*visit).answer)
		r.write(call(1))
		r.want(done(1))
		equal(t, mirrored(r.seen("")[0]), "map[]")
	})
}

func TestParamHeaders(t *testing.T) {
	bubble(t, "an unknown tool is looked up once", func(t *testing.T) {
		properties := strings.Join([]string{property("s", `"string"`, "S"), property("n", `"integer"`, "N"), property("absent", `"string"`, "A"),
			property("null", `["string","null"]`, "Null"), `"o":{"properties":{` + property("b", `"boolean"`, "B") + `}}`}, ",")
		r := newRig(t, func(v *visit) {
			switch {
			case v.message.Method != wire.MethodListTools:
				v.answer()
			case v.message.Params.Get("cursor").Exists():
				v.json(200, v.result(`{"tools":[`+tool("t", properties)+`]}`))
			default:
				v.stream(data(v.result(`{"tools":[],"nextCursor":"2"}`)))
			}
		})
		for range 2 {
			r.write(modernCall("t", `"s":"é","n":4.2e1,"null":null,"o":{"b":false}`))
			r.want(done(1))
		}
		equal(t, fmt.Sprint(r.seen("")), "[POST tools/list POST tools/list POST tools/call POST tools/call]")
		equal(t, mirrored(r.seen("")[3]), "map[Method:tools/call Name:t Param-B:false Param-N:42 Param-S:=?base64?w6k=?=]")
	})
	bubble(t, "a mismatch is repeated only with other headers", func(t *testing.T) {
		var wanted atomic.Value
		wanted.Store("Old")
		r := newRig(t, func(v *visit) {
			switch name := wanted.Load().(string); {
			case v.message.Method == wire.MethodListTools:
				v.json(200, v.result(`{"tools":[`+tool("t", property("s", `"string"`, name))+`]}`))
			case v.header("Mcp-Param-"+name) == "right":
				v.answer()
			default:
				v.json(http.StatusBadRequest, rpcError("1", "-32020"))
			}
		})
		r.write(request(1, "tools/list", modernMeta))
		r.next()
		wanted.Store("New")
		r.write(modernCall("t", `"s":"right"`))
		r.want(done(1))
		r.write(modernCall("t", `"s":"wrong"`))
		r.want(rpcError("1", "-32020"))
		equal(t, fmt.Sprint(r.seen("")[1:]), "[POST tools/call POST tools/list POST tools/call POST tools/call POST tools/list]")
	})
	bubble(t, "a call goes out when listing fails, and a cancel closes it", func(t *testing.T) {
		r := newRig(t, func(v *visit) {
			if v.message.Method == wire.MethodListTools {
				v.json(404, rpcError(string(v.message.ID.JSON()), "-32601"))
			} else {
				v.hang()
			}
		})
		r.write(modernCall("t", ""))
		r.wantQuiet(time.Minute)
		r.write(cancelFirst)
		r.wantQuiet(time.Minute)
		equal(t, fmt.Sprint(r.seen("")), "[POST tools/list POST tools/call]")
		equal(t, r.seen("")[1].Context().Err() != nil, true)
	})
}

func TestInvalidAnnotations(t *testing.T) {
	good := tool("good", `"x-mcp-header":{"type":"object","default":{"x-mcp-header":""}}`)
	for properties, problem := range map[string]error{
		property("a", `"string"`, ""):                                             mirror.ErrHeaderName,
		property("a", `"string"`, "A: 1\r\nB"):                                    mirror.ErrHeaderName,
		property("a", `"string"`, "A") + "," + property("b", `"string"`, "a"):     mirror.ErrHeaderTwice,
		property("a", `"number"`, "A"):                                            mirror.ErrHeaderType,
		property("a", `["object","string"]`, "A"):                                 mirror.ErrHeaderType,
		`"a":{` + property("items", `"string"`, "A") + `}`:                        mirror.ErrHeaderPlace,
		`"a":{"oneOf":[{"properties":{` + property("b", `"string"`, "A") + `}}]}`: mirror.ErrHeaderPlace,
	} {
		bubble(t, problem.Error(), func(t *testing.T) {
			r := newRig(t, func(v *visit) { v.json(200, v.result(`{"tools":[`+tool("bad", properties)+`,`+good+`]}`)) })
			r.write(request(1, "tools/list", modernMeta))
			r.want(`{"jsonrpc":"2.0","id":1,"result":{"tools":[` + good + `]}}`)
			equal(t, r.logged(), `left out the tool "bad", because an x-mcp-header in its schema `+problem.Error())
			r.write(modernCall("bad", ""))
			r.wantFailure(unsent, problem.Error())
			r.write(request(1, "tools/list", "")) // the handshake era has no such rule
			equal(t, r.next().Result.Get("tools").Stats().Bytes, len(tool("bad", properties)+good)+3)
		})
	}
}
