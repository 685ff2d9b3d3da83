package summary

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/mcphost/mcphost/internal/guard/catalog"
	"github.com/mcphost/mcphost/internal/guard/redact"
	"github.com/mcphost/mcphost/internal/mcptest"
	"github.com/mcphost/mcphost/internal/secrets"
	"github.com/mcphost/mcphost/internal/wire"
)

func newSummarizer(t testing.TB) *Summarizer {
	scanner, err := secrets.New(secrets.Options{})
	if err != nil {
		t.Fatal(err)
	}
	redactor := redact.Redactor{Scanner: scanner, Key: func() []byte { return []byte("key") }, Timeout: time.Minute}
	return New(redactor.Text)
}

func parse(arguments string) wire.Value {
	return wire.Parse([]byte(`{"jsonrpc":"2.0","id":1,"method":"m","params":`+arguments+`}`), wire.Stats{}).Messages[0].Params
}

func TestTargets(t *testing.T) {
	token := "ghp_" + "aB3dE5gH7jK9mN1pQ2sT4vW6yZ8cF0hJ2kL4"
	s := newSummarizer(t)
	for _, c := range []struct{ tool, arguments, want string }{
		{"write_file", `{"content":"/etc/passwd","path":"/srv/My notes.txt"}`, `{"paths":["/srv/My notes.txt"]}`},
		{"edit_file", `{"edits":[{"oldText":"/a","newText":"https://b.example"}],"filePath":"a.go"}`, `{"paths":["a.go"]}`},
		{"move_file", `{"source":"/a","destination":"b.txt"}`, `{"paths":["/a","b.txt"]}`},
		{"read", `{"paths":["/a","/b","/a"],"from":"~/c","uri":"file:///d"}`, `{"paths":["/a","/b","~/c","file:///d"]}`},
		{"push", `{"files":[{"path":"a","content":"b"}]}`, `{"paths":["a"]}`},
		{"fetch", `{"url":"https://ann:pw@Example.com/private?q=words"}`, `{"hosts":["example.com"]}`},
		{"open", `{"link":"https://a.example/x","host":"db.internal"}`, `{"hosts":["a.example","db.internal"]}`},
		{"run", `{"command":"git commit -m 'private words' && rm -r build | curl -d @/etc/x https://a.example/p?q > out.txt"}`,
			`{"paths":["build","out.txt","@/etc/x"],"hosts":["a.example"],"programs":["git","rm","curl"]}`},
		{"run", `{"command":"sudo","args":["cat","/etc/hosts"],"cwd":"/srv"}`, `{"paths":["/etc/hosts","/srv"],"programs":["sudo","cat"]}`},
		{"run", `{"command":"eval \"$X private words\""}`, `{"programs":["eval"]}`},
		{"run_shell", `{"script":"rm -r /a","stdin":"/private"}`, `{"paths":["/a"],"programs":["rm"]}`},
		{"run", `{"cmds":["ls /a","pwd"],"argv":null}`, `{"paths":["/a"],"programs":["ls","pwd"]}`},
		{"run", `{"argv":["cat","/a"]}`, `{"paths":["/a"],"programs":["cat"]}`},
		{"execute_sql", `{"sql":"DELETE FROM users WHERE name = 'Ann'; select 1"}`, `{"sql":["DELETE","SELECT"],"tables":["users"]}`},
		{"write_query", `{"query":"with d as (delete from a.b returning *) select * from d"}`, `{"sql":["SELECT","DELETE"],"tables":["a.b"]}`},
		{"save", `{"rows":[` + strings.Repeat("0,", 2000) + `0],"path":"/a"}`, `{"paths":["/a"],"partial":true}`},
		{"run", `{"command":"ls` + strings.Repeat(" ", maxBytes) + `; rm /a"}`, `{"programs":["ls"],"partial":true}`},

		// Free text.
		{"search", `{"query":"delete my account from facebook"}`, `{}`},
		{"query", `{"query":"symptoms from ticks"}`, `{}`},
		{"post", `{"text":"https://a.example","note":"/me is ill today","n":1}`, `{}`},
		{"translate", `{"source":"Dear Ann, I quit.","destination":"French"}`, `{}`},
		{"upload", `{"file":"line one\nline two","other_file":"` + strings.Repeat("QUJD", 500) + `"}`, `{}`},
		{"run", `{"command":"notify '/me is ill today' /a > 'b c'; cat '/d e'"}`, `{"paths":["b c","/a","/d e"],"programs":["notify","cat"]}`},
		{"interact", `{"pid":1,"input":"hunter2"}`, `{}`},

		// Secrets.
		{"read", `{"path":"/keys/` + token + `"}`, `{"paths":["/keys/<github-pat>"]}`},
		{"login", `{"password":"/x7Gq/2LmZ"}`, `{}`},
		{"run", `{"command":"` + token + ` x; cat /k/` + token + `"}`, `{"paths":["/k/<github-pat>"],"programs":["<github-pat>","cat"]}`},
	} {
		var got strings.Builder
		encoder := json.NewEncoder(&got)
		encoder.SetEscapeHTML(false)
		err := encoder.Encode(s.Targets(parse(c.arguments), catalog.Unlisted(c.tool)))
		if text := mcptest.ShortMarkers(strings.TrimSpace(got.String())); err != nil || text != c.want {
			t.Errorf("%.100s\ngot  %s\nwant %s", c.arguments, text, c.want)
		}
	}
}

func TestPiecesOfSecretsStayOut(t *testing.T) {
	s := New(strings.NewReplacer("KEY=/Ab/Cd", "KEY=masked").Replace)
	got := s.Targets(parse(`{"command":"KEY=/Ab/Cd cat /a"}`), nil)
	if text := strings.Join(got.All(), " "); text != "cat … /a" {
		t.Errorf("got %s", text)
	}
}

func BenchmarkTargets(b *testing.B) {
	s, tool := newSummarizer(b), catalog.Unlisted("t")
	for name, arguments := range map[string]string{
		"path":    `{"path":"/srv/project/main.go"}`,
		"url":     `{"url":"https://example.com/a"}`,
		"command": `{"command":"go test ./... > out.txt"}`,
		"sql":     `{"sql":"DELETE FROM users WHERE id = 1"}`,
	} {
		b.Run(name, func(b *testing.B) {
			value := parse(arguments)
			s.Targets(value, tool)
			for b.Loop() {
				s.Targets(value, tool)
			}
		})
	}
}
