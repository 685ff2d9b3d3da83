//go:build interop

package e2e

import (
	"encoding/json"
	"flag"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"
)

var goRoot = flag.String("goroot", "", "for an isolated test, the folder of Go")

// A sample is one call's text, without the plugin and with it.
type sample struct{ name, before, after string }

// With -v, this prints the figures in docs/performance.md.
func TestShrinkOnRealResults(t *testing.T) {
	t.Parallel()
	if !isIsolated() {
		*goRoot = strings.TrimSpace(outputOf(t, "go", "env", "GOROOT"))
	}
	if !isolateWorkshop(t, "-goroot="+*goRoot) {
		return
	}
	w := newWorkshop(t)
	w.run(`export CARGO_TARGET_DIR=$PWD; cd "$1"; cargo build --locked --release --target wasm32-unknown-unknown
		cd "$2"; cargo doc --locked`, inRepository(t, "examples/plugins/shrink"), inRepository(t, "sdk/rust"))
	// Nothing is cut for its length, so all of the saving comes from saying the same in fewer tokens.
	plugin := "--plugin=" + w.dir + `/wasm32-unknown-unknown/release/shrink.wasm={"max_bytes": 0}`
	// A second mcphost, behind the one with the plugin, records each result as the server sent it.
	traffic := w.dir + "/traffic.jsonl"
	through := func(t *testing.T, server command, flags ...string) *goClient {
		t.Helper()
		c := hosted(hosted(server, "--record="+traffic), append(flags, plugin)...)
		c.args[0] = binaries.plain
		return openProject(t, w.dir, c)
	}
	take := func(t *testing.T, c *goClient, m move) sample {
		t.Helper()
		after := allText(c.callTool(m.tool, m.arguments))
		sent := decode[struct{ Body struct{ Result toolResult } }](t, w.run(`grep '"call":' "$1" | tail -n 1`, traffic))
		return sample{m.want, allText(sent.Body.Result), after}
	}

	t.Run("Playwright", func(t *testing.T) {
		node, err := findNode22()
		check(t, err)
		site := http.NewServeMux()
		for name, folder := range map[string]string{"go": *goRoot + "/doc", "npm": node + "/../lib/node_modules/npm/docs/output", "rust": w.dir + "/doc"} {
			site.Handle("/"+name+"/", http.StripPrefix("/"+name, http.FileServer(http.Dir(filepath.Clean(folder)))))
		}
		server := httptest.NewServer(site)
		defer server.Close()
		c := through(t, playwright(t, w.dir))
		var samples []sample
		for _, page := range []string{"go/go_mem.html", "npm/commands/npm-install.html", "npm/commands/", "rust/mcphost/struct.Json.html"} {
			wantToRun(t, c, move{"browser_navigate", object{"url": server.URL + "/" + page}, page})
			s := take(t, c, move{"browser_snapshot", object{}, page})
			wantSamePage(t, s)
			samples = append(samples, s)
		}
		link := regexp.MustCompile(`link "mcphost" \[ref=(\w+)\]`).FindStringSubmatch(samples[3].after)
		if link == nil {
			t.Fatalf("found no link to the crate in %.2000s", samples[3].after)
		}
		wantToRun(t, c, move{"browser_click", object{"target": link[1]}, "Page Title: mcphost - Rust"}, move{"browser_close", object{}, ""})
		w.wantSaving(t, samples, 0.2)
	})

	t.Run("DBHub", func(t *testing.T) {
		server := thirdPartyServer(t, "dbhub", "--demo")
		c := through(t, server)
		var samples []sample
		for _, m := range []move{
			{"search_objects", object{"object_type": "table", "detail_level": "full"}, "all tables, in full"},
			{"execute_sql", object{"sql": "select count(*) from employee"}, "one count"},
			{"execute_sql", object{"sql": "select * from department"}, "9 departments"},
			{"execute_sql", object{"sql": "select * from employee limit 100"}, "100 employees"},
			{"execute_sql", object{"sql": "select e.first_name, e.last_name, s.* from salary s join employee e using (emp_no) limit 500"}, "500 salaries"},
		} {
			s := take(t, c, m)
			if before := records(t, s.before); !strings.Contains(s.before, `"success": true`) || !reflect.DeepEqual(before, records(t, s.after)) {
				t.Errorf("%s: %.500s\nbecame %.500s", s.name, s.before, s.after)
			}
			samples = append(samples, s)
		}
		w.wantSaving(t, samples, 0.4)

		// In a table, no value stands beside its key any more.
		masking := through(t, server, policyFlag(t, `package mcphost.result
redact contains {"key": "last_name"}
redact contains {"regex": "\"birth_date\": \"([0-9]+)", "with": "year"}`))
		got := allText(masking.callTool("execute_sql", object{"sql": "select * from employee order by emp_no limit 100"}))
		firstRow := regexp.MustCompile(`\n\[10001,"year\[REDACTED:policy:\w+\]-09-02","Georgi","\[REDACTED:policy:\w+\]","M",`)
		if !firstRow.MatchString(got) {
			t.Errorf("under redact rules: %.500s", got)
		}
	})
}

// allText includes mcphost's own notice about markers, which the model also has to read.
func allText(result toolResult) string {
	var texts []string
	for _, block := range result.Content {
		texts = append(texts, block.Text)
	}
	return strings.Join(texts, "\n")
}

// wantSamePage checks that each word of the page is still there, in order, and each ref of what can be acted on.
func wantSamePage(t *testing.T, s sample) {
	t.Helper()
	_, snapshot, _ := strings.Cut(s.before, "```yaml\n")
	for _, line := range regexp.MustCompile(`(?m)^ *- '?(?:(?:link|button|textbox|checkbox|combobox|heading) .*?(\[ref=\w+\])|.*?(\[ref=\w+\]) \[cursor=pointer\])`).FindAllStringSubmatch(snapshot, -1) {
		wantContains(t, s.name, s.after, line[1]+line[2])
	}
	urls := regexp.MustCompile(`(?m)^ *- /url: "?(.*?)"?$`)
	for _, url := range urls.FindAllStringSubmatch(snapshot, -1) {
		wantContains(t, s.name, s.after, "-> "+url[1]+"\n")
	}
	layout := regexp.MustCompile(`(?m)^ *- '?\w+| \[(?:ref|cursor)=\w+\]`)
	words := regexp.MustCompile(`[\pL\pN]+`)
	want := words.FindAllString(layout.ReplaceAllString(urls.ReplaceAllString(snapshot, ""), ""), -1)
	if len(want) < 100 {
		t.Fatalf("%s has hardly any text: %s", s.name, s.before)
	}
	for _, word := range words.FindAllString(s.after, -1) {
		if len(want) > 0 && want[0] == word {
			want = want[1:]
		}
	}
	if len(want) > 0 {
		t.Errorf("%s has lost its text from: %.200s", s.name, strings.Join(want, " "))
	}
}

// records decodes the JSON at the start of a text, and turns each table back into what it stands for.
func records(t *testing.T, text string) any {
	t.Helper()
	var expand func(any) any
	expand = func(value any) any {
		switch v := value.(type) {
		case []any:
			for i := range v {
				v[i] = expand(v[i])
			}
		case map[string]any:
			for key := range v {
				v[key] = expand(v[key])
			}
			if rows, ok := v["rows"].([]any); ok && v["$table"] != nil {
				for i, row := range rows {
					record := map[string]any{}
					for j, column := range v["columns"].([]any) {
						record[column.(string)] = row.([]any)[j]
					}
					rows[i] = record
				}
				return rows
			}
		}
		return value
	}
	var value any
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	check(t, decoder.Decode(&value))
	return expand(value)
}

func (w *workshop) wantSaving(t *testing.T, samples []sample, least float64) {
	t.Helper()
	var texts []string
	for _, s := range samples {
		texts = append(texts, s.before, s.after)
	}
	check(t, os.WriteFile(w.dir+"/texts.json", []byte(marshal(texts)), 0o600))
	counts := decode[[]float64](t, w.run(`node "$1" < texts.json`, inRepository(t, "e2e/toolchains/count-tokens.mjs")))
	var before, after float64
	for i, s := range samples {
		t.Logf("%-32s %6.0f tokens, then %6.0f: %3.0f%% less", s.name, counts[2*i], counts[2*i+1], 100-100*counts[2*i+1]/counts[2*i])
		before, after = before+counts[2*i], after+counts[2*i+1]
	}
	t.Logf("%-32s %6.0f tokens, then %6.0f: %3.0f%% less", "in all", before, after, 100-100*after/before)
	if after > (1-least)*before {
		t.Errorf("saves less than %.0f%%", 100*least)
	}
}
