package guest

import (
	"encoding/json"
	"errors"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestRewriteChoosesStrings(t *testing.T) {
	payload := strings.Repeat("ab+/", 10)
	// In each message, exactly the strings spelt "YES" are to be chosen.
	for _, c := range []struct {
		want     string
		pointers []string
	}{
		{want: `{"id":"no","method":"no","params":{"name":"no","arguments":{"id":"YES","a":[{"cursor":"YES"},"YES"],"data":"YES"},"_meta":{"progressToken":"no"}}}`},
		{want: `{"result":{"content":[{"text":"YES","type":"no"},{"data":"no","mimeType":"no"},{"resource":{"uri":"no","blob":"no","text":"YES"}}],"requestState":"no"}}`},
		{want: `{"result":{"structuredContent":{"type":"YES","blob":"YES","content":[{"data":"` + payload + `"}]}}}`},
		{want: `{"params":{"taskId":"no","status":"no","statusMessage":"YES","result":{"content":[{"text":"YES"}],"structuredContent":["YES"]}}}`},
		{want: `{"error":{"code":1,"message":"YES","data":"YES"}}`},
		{want: `{"params":{"level":"no","data":{"a":"YES"}}}`},
		{want: `{"result":{"tools":[{"name":"no","description":"YES","inputSchema":{"properties":{"data":{"type":"no","title":"YES"}},"default":{"text":"no"}}}]}}`},
		{want: `{"result":{"prompts":[{"arguments":[{"name":"no","description":"YES"}]}]}}`},
		{want: "{ \"result\" :\t{\"t\\u0065xt\" : \"YES\", \"n\":[ 1e400 , 12345678901234567890,{},[] ] ,\"title\":\"YES\"}\r\n}"},
		{`{"result":{"tools":[{"name":"YES","title":"no"},{"name":"YES"}]}}`, []string{"/result/tools/*/name"}},
		{`{"a/b":[["no"],"YES","no"],"~":{"c":"YES"},"d":"no"}`, []string{"/a~1b/1", "/~0"}},
		{`{"id":"no","result":{"uri":"YES","nextCursor":"no","contents":[{"blob":"no"}]}}`, []string{""}},
	} {
		m := Message{Raw: strings.ReplaceAll(c.want, "YES", "yes")}
		if got := m.Rewrite(strings.ToUpper, c.pointers...); got != Replace(c.want) {
			t.Errorf("got %v\nwant %s", got, c.want)
		}
		if got := m.Rewrite(strings.Clone, c.pointers...); got != Pass() {
			t.Errorf("without a change: got %v", got)
		}
	}
}

func TestRewriteKeepsTheSendersEscapes(t *testing.T) {
	for _, kept := range []string{`é<>/😀`, `\u00E9\u003c\/\ud83d\ude00`, `\n\t\b\f\u0000\"\\`, `\u000a\u0022`, `\ud800`} {
		m := Message{Raw: `{"text":"` + kept + `X` + kept + `X` + kept + `"}`}
		got := m.Rewrite(func(text string) string { return strings.ReplaceAll(text, "X", "Y") })
		if want := strings.ReplaceAll(m.Raw, "X", "Y"); got != Replace(want) {
			t.Errorf("got %v, want %s", got, want)
		}
	}
}

func TestDecode(t *testing.T) {
	m := Message{Raw: `{"A":0,"a":{"list":[true,{"n":9007199254740993}],"empty":{}}}`}
	for pointer, want := range map[string]any{
		"/a/list/0": true,
		"/a/list/1": map[string]any{"n": json.Number("9007199254740993")},
		"/a/empty":  map[string]any{},
		"/a/list/2": "untouched",
		"/a/LIST":   "untouched",
	} {
		var got any = "untouched"
		if err := m.Decode(pointer, &got); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %v, %v; want %v", pointer, got, err, want)
		}
	}
	if err := m.Decode("/a", new(string)); err == nil {
		t.Error("decoded an object into a string")
	}
}

func FuzzRewriteAgreesWithTheStandardDecoder(f *testing.F) {
	f.Add(`{"a":["x\ud83d\ude00\ud800\u0041",{"b\"":"\\"},-1.5e3,null]}`, "\"\x00\xff\\é\n")
	f.Add(`["a`, "")
	f.Add(`]},"\`, "")
	f.Fuzz(func(t *testing.T, value, suffix string) {
		raw := `{"structuredContent":` + value + `}`
		got := Message{Raw: raw}.Rewrite(func(text string) string { return text + suffix })
		if !json.Valid([]byte(value)) || !utf8.ValidString(value) || strings.Contains(value, "data") || strings.Contains(value, "blob") {
			return // it only has to end without a panic
		}
		if got == Pass() {
			got.Output = raw
		}
		var before, after any
		if err := (Message{Raw: raw}).Decode("", &before); err != nil {
			t.Skip(err)
		}
		err := Message{Raw: got.Output}.Decode("", &after)
		if want := appendToStrings(before, string([]rune(suffix))); err != nil || !utf8.ValidString(got.Output) || !reflect.DeepEqual(after, want) {
			t.Errorf("got %s (%v), want %#v", got.Output, err, want)
		}
	})
}

func appendToStrings(value any, suffix string) any {
	switch v := value.(type) {
	case string:
		return v + suffix
	case []any:
		for i := range v {
			v[i] = appendToStrings(v[i], suffix)
		}
	case map[string]any:
		for key := range v {
			v[key] = appendToStrings(v[key], suffix)
		}
	}
	return value
}

func FuzzDecodeAgreesWithEncodingJSON(f *testing.F) {
	f.Add(`{"a":[1e400,{},[],[[null]],{"":true,"\u0062":false}],"c":"\\\"\ud83d\ude00\ud83d\\","a":{"d":[-0, "x"]}}`)
	f.Fuzz(func(t *testing.T, text string) {
		var got, want any
		err := Message{Raw: text}.Decode("", &got)
		if !json.Valid([]byte(text)) || !utf8.ValidString(text) {
			return
		}
		decoder := json.NewDecoder(strings.NewReader(text))
		decoder.UseNumber()
		if err := errors.Join(err, decoder.Decode(&want)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("got %#v and %v, want %#v", got, err, want)
		}
	})
}

func TestDecodeTakesAStarAsAKey(t *testing.T) {
	var got int
	if err := (Message{Raw: `{"a":1,"*":2}`}).Decode("/*", &got); err != nil || got != 2 {
		t.Errorf("got %d and %v", got, err)
	}
}
