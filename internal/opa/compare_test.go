package opa

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
)

func serverOf(name string, set *Set, schemas ...string) Server {
	s := Server{Input: []byte(`{"name":"` + name + `","command":["x"],"url":""}`), Policies: set}
	for ; len(schemas) > 0; schemas = schemas[2:] {
		s.Tools = append(s.Tools, json.RawMessage(fmt.Sprintf(`{"name":%q,"input_schema":%s,"annotations":{},"changed":false,"read_only":%v}`,
			schemas[0], schemas[1], strings.HasPrefix(schemas[0], "read"))))
	}
	return s
}

func fileServer(set *Set) Server {
	return serverOf("fs", set,
		"read_file", `{"properties":{"path":{"type":"string"},"sort":{"anyOf":[{"enum":["name","size"]},{"type":"null"}]}}}`,
		"write_file", `{"properties":{"path":{"type":"string"},"env":{"type":"object"},"tags":{"items":{"enum":["red",1]}},
			"extra":{"properties":{"colour":{}},"additionalProperties":true},"far":{"$ref":"https://example.com/s"}}}`,
		"edit_file", `{"properties":{"path":{},"edits":{"items":{"$ref":"#/$defs/edit"}}},
			"$defs":{"edit":{"properties":{"oldText":{},"mode":{"const":"once"},"next":{"$ref":"#/$defs/edit"}}}}}`,
		"move_file", `{"properties":{"source":{},"destination":{},"force":{"type":"boolean"},"also":{"type":"array"}}}`,
		"ping", `{"type":"object"}`)
}

func mustCompare(t *testing.T, servers ...Server) (c Comparison, mistakes string) {
	t.Helper()
	c, err := Compare(t.Context(), servers)
	if err != nil {
		t.Fatal(err)
	}
	for _, mistake := range c.Mistakes {
		mistakes += fmt.Sprintf("%d: %s\n", mistake.Line, mistake.Text)
	}
	return c, mistakes
}

// In each rule, <right|wrong> is a name that is tried both ways.
func TestCompareFindsMisspellingsAndNothingElse(t *testing.T) {
	const tool, path = `"<write_file|write_fil>"`, `<path|pth>`
	const noTool, noPath = `there is no tool "write_fil"; did you mean write_file?`, "input.arguments.pth is not an argument of "
	for _, c := range []struct{ rules, want string }{
		{`deny contains "x" if input.tool.name == ` + tool, "2: " + noTool},
		{`allow if input.tool.name != ` + tool, noTool},
		{"deny contains `x` if not input.tool.name in writers\nwriters := {\n`move_file`,\n" + tool + "}", "5: " + noTool},
		{"allow if writers[input.tool.name]\nwriters contains " + tool, noTool},
		{"allow if { some name in [" + tool + "]; t := input.tool; name == t.name }", noTool},
		{"allow if is(" + tool + ")\nis(name) if input.tool.name == name", noTool},
		{"allow if kind(input.tool.name) == 1\nkind(" + tool + ") := 1", noTool},
		{"allow if kind == 2\nkind := 1 if input.tool.name == " + tool + " else := 2", noTool},
		{"allow if not writes\ndefault writes := false\nwrites if input.tool.name in {`ping`} | {" + tool + "}", noTool},
		{"allow if every name in {" + tool + "} { input.tool.name != name }", noTool},
		{"most := {`default`: 1, " + tool + ": 2}\nallow if object.get(most, input.tool.name, most.default) > 1", noTool},
		{"allow if input.session.calls[input.server.name][" + tool + "] > 1", noTool},
		{"allow if input.tool.name in safe\nallow if glob.match(safe[_], [], input.tool.name)\nsafe := {`read_*`, " + tool + "}", noTool},
		{"deny contains `x` if input.tool.name == `write_<file|*>`", `* is no wildcard here, so write glob.match("write_*", null, input.tool.name)`},
		{"deny contains `x` if input.tool.name in {`ping`, `<move_file|*_file>`}", "* is no wildcard"},
		{"deny contains `x` if startswith(input.tool.name, `<delete_|write_*>`)", "* is no wildcard"},
		{"deny contains `x` if startswith(<input.tool.name, `write`|`write`, input.tool.name>)", "swap its operands"},
		{"deny contains `x` if regex.match(<`^write`, input.tool.name|input.tool.name, `^write`>)", "swap its operands"},
		{"deny contains `x` if contains(input.tool.name, `<move|Move>`)", "mind the case"},
		{"allow if input.tool.name in {`fs`: [" + tool + "], `web`: [`fetch`]}[input.server.name]", noTool},
		{"allow if { some [s, t] in [[`web`, `fetch`], [`fs`, " + tool + "]]; t == input.tool.name; s == input.server.name }", noTool},
		{"import future.keywords.or\nallow if input.tool.read_only or input.tool.name == " + tool, noTool},
		{"allow if $`{input.server.name}/{input.tool.name}` in {`web/fetch`, `fs/*`, `fs/<write_file|write_fil>`}", noTool},
		{"allow if concat(`:`, [input.server.name, input.tool.name]) in {`web:fetch`, `fs:<write_file|write_fil>`}", noTool},
		{"allow if input.tool.name == `<|fs__>ping`", "policies see a server's own names, so write ping"},

		{"allow if input.arguments." + path, noPath + "edit_file, move_file, ping or 2 more; did you mean path?"},
		{"allow if { not mcphost.path_within(input.arguments.<source|path>, data.settings.root); input.tool.name == `move_file` }",
			"input.arguments.path is not an argument of move_file; use one of also, destination, force, source"},
		{"allow if { input.tool.read_only; input.arguments.<sort|source> }", "source is not an argument of read_file"},
		{"allow if { startswith(input.tool.name, `move`); args := input.arguments; args.<source|sourc> }", "did you mean source?"},
		{"allow if { some key in keys[input.tool.name]; input.arguments[key] }\nkeys := {`move_file`: [`source`], `read_file`: [`" + path + "`]}",
			"3: " + noPath + "read_file;"},
		{"allow if object.get(input, [`arguments`, `" + path + "`], ``) != ``", noPath},
		{"allow if `" + path + "` in object.keys(input.arguments)", noPath},
		{"deny contains $`{input.arguments." + path + "}`", noPath},
		{"allow if count(paths) > 0\npaths contains input.arguments.source\npaths contains input.arguments." + path, noPath},
		{"redact contains {`pointer`: `/arguments/edits/0/<oldText|old_text>`}", "edits[_].old_text is not an argument of edit_file; did you mean oldText?"},
		{"allow if every edit in input.arguments.edits { edit.next.next.<oldText|oldtext> }", "did you mean oldText?"},
		{"allow if input.arguments.<edits|edit>[0].oldText", "input.arguments.edit is not an argument"},
		{"allow if { input.arguments.env.ANY.thing; input.arguments.far.x; input.arguments.extra.size; input.arguments.extra.<colour|color> }", "did you mean colour?"},

		{"allow if input.arguments.sort == `<size|sized>`", `input.arguments.sort of read_file is never "sized"; did you mean "size"?`},
		{"allow if object.get(input.arguments, `sort`, `none`) in {`none`, null, `<name|modified>`}", `use one of "name", "size"`},
		{"allow if { `<red|rde>` in input.arguments.tags; input.arguments.path == `anything` }", `tags[_] of write_file is never "rde"`},
		{"allow if input.arguments.tags[0] == <1|2>", "is never 2"},

		{"allow if { input.tool.read_only; <contains(input.arguments.path, `.env`)|`.env` in input.arguments.path> }",
			"input.arguments.path of read_file is a string, which has no members; write contains(input.arguments.path, ...)"},
		{"allow if { input.tool.read_only; some p in <[input.arguments.path]|input.arguments.path>; p == `a` }", "which has no members"},
		{"allow if { input.tool.read_only; <is_array|is_admin>(input.arguments.path); input.arguments.path[_] }\nallow if is_admin(input.tool.changed)\nis_admin(x) if x", "which has no members"},
		{"allow if input.arguments.force == <true|`true`>", `force of move_file is a boolean, but is compared with "true"; write true`},
		{"allow if `force` in <object.keys(input.arguments)|input.arguments>", `write "force" in object.keys(input.arguments)`},
		{"allow if { input.tool.read_only; <count(input.arguments.path)|input.arguments.path> > 5 }", "is a string, but is compared with 5"},
		{"allow if lower(input.tool.name) == " + tool, noTool},
		{"allow if input.arguments.force in {<true, |>`true`}", "is a boolean"},
		{"allow if <`a` in input.arguments.also|input.arguments.also == `a`>", `write "a" in input.arguments.also`},
		{"allow if <count(input.arguments.also)|input.arguments.also> != 0", "is an array"},
		{"allow if startswith(input.arguments.also<[0]|>, `a`)", "is an array, but startswith needs a string"},
		{"allow if { some edit in input.arguments.edits; {`<once|one>`}[edit.mode] }", `did you mean "once"?`},
	} {
		before, rest, _ := strings.Cut(c.rules, "<")
		right, rest, _ := strings.Cut(rest, "|")
		wrong, after, _ := strings.Cut(rest, ">")
		check := func(name string) string {
			root, _ := json.Marshal(t.TempDir())
			set := mustLoad(t, Options{Sources: []string{writePolicy(t, before+name+after)}, Settings: fields{"root": string(root)}.raw(), Shared: true})
			_, mistakes := mustCompare(t, fileServer(set))
			return mistakes
		}
		if got := check(right); got != "" {
			t.Errorf("%s\nfalse alarm: %s", c.rules, got)
		}
		if got := check(wrong); !strings.Contains(got, c.want) || strings.Count(got, "\n") != 1 {
			t.Errorf("%s\n got %s\nwant %s", c.rules, got, c.want)
		}
	}
}

func TestCompareChecksEachRuleOnItsOwnServers(t *testing.T) {
	set := loadRules(t, `allow if input.tool.name in {"ping", "fetch"}
allow if { input.tool.name == "read_file"; input.arguments.depth; on_web }
on_web if input.server.name == "web"
warn contains "x" if { count([1 | input.tool.name == "imagined"]) == 1 with input.tool.name as "other" }`)
	web := serverOf("web", set, "fetch", "{}")
	for want, servers := range map[string][]Server{`2: there is no tool "fetch"`: {fileServer(set)}, `3: there is no tool "read_file"`: {fileServer(set), web}} {
		if _, got := mustCompare(t, servers...); !strings.HasPrefix(got, want) || strings.Count(got, "\n") != 1 {
			t.Errorf("got %s\nwant %s", got, want)
		}
	}
}

func TestCompareFollowsSettingsAndData(t *testing.T) {
	folder := writeFiles(t, map[string]string{
		"p.rego": "package mcphost.call\nallow if input.tool.name in data.lists.safe", "lists/data.json": `{"safe": ["pong"]}`,
	})
	_, got := mustCompare(t, fileServer(mustLoad(t, Options{
		Sources:  []string{folder, "builtin:allow-tools", "builtin:untrusted-content", "builtin:suspicious-tools"},
		Settings: fields{"tools": `["ping","raed_file"]`, "trusted_tools": `["fs/pin"]`, "reviewed_tools": `["fs/pang"]`}.raw(),
	})))
	for _, want := range []string{
		`"pin" (from the setting trusted_tools)`, `"pang" (from the setting reviewed_tools)`,
		`"pong" (from data.lists.safe); did you mean ping?`, `"raed_file" (from the setting tools); did you mean read_file?`,
	} {
		if !strings.Contains(got, want) {
			t.Errorf("got %s\nwant %s", got, want)
		}
	}
}

func TestCompareListsTheRulesThatCanTouchEachTool(t *testing.T) {
	c, _ := mustCompare(t, fileServer(loadRules(t, `allow if endswith(input.tool.name, "_file")
ask contains $"{input.tool.name} writes" if not input.tool.read_only
deny contains "x" if { input.arguments.source == "/" }
warn contains "x" if { input.tool.changed; input.tool.read_only }
label contains "x" if input.server.name == "other"`)))
	var got []string
	for _, row := range c.Tools {
		line := row.Tool
		for _, touch := range row.Rules {
			line += fmt.Sprintf(" %s:%d%s", touch.Effect, touch.Line, map[bool]string{false: "?"}[touch.Always])
		}
		got = append(got, line)
	}
	want := []string{"read_file allow:2 warn:5?", "write_file allow:2 ask:3", "edit_file allow:2 ask:3", "move_file allow:2 ask:3 deny:4?", "ping ask:3 deny:2"}
	if !slices.Equal(got, want) || len(c.Notes) != 2 || c.Notes[0].Line != 6 || c.Notes[1].Line != 6 {
		t.Errorf("got %q with the notes %v\nwant %q", got, c.Notes, want)
	}
}

func TestCompareGivesUpOnARuleThatBranchesTooMuch(t *testing.T) {
	if testing.Short() {
		t.Skip("searches until it gives up")
	}
	c, mistakes := mustCompare(t, serverOf("s", loadRules(t, "two := [1, 2]\nallow if { "+strings.Repeat("two[_] == input.arguments.n; ", 40)+"true }"), "t", `{"properties":{"n":{}}}`))
	if mistakes != "" || len(c.Notes) != 1 || len(c.Tools[0].Rules) != 1 {
		t.Errorf("got %+v", c)
	}
}

func TestComparePointsOutRulesThatAMissingArgumentDodges(t *testing.T) {
	const main, dodged = `deny contains "x" if input.arguments.branch == "main"`, "leaves out input.arguments.branch, which is optional in push"
	for _, c := range []struct{ rules, note, mistake string }{
		{rules: main, note: dodged},
		{rules: `ask contains "x" if not_dev` + "\nnot_dev if input.arguments.branch != `dev`", note: dodged},
		{rules: `deny contains "x" if startswith(object.get(input.arguments, "branch", ""), "release")`, note: dodged},
		{rules: main + "\n" + `deny contains "x" if input.arguments.branch == "master"`, note: dodged},
		{rules: `deny contains "x" if input.arguments.options.ref == "main"`, note: "leaves out input.arguments.options"},
		{rules: `deny contains "x" if input.arguments.remote == "origin"`, mistake: `push then takes "origin"; write object.get(input.arguments, "remote", "origin")`},
		{rules: `deny contains "x" if input.arguments.repo == "acme/*"`, note: `write glob.match("acme/*", null, input.arguments.repo)`},
		{rules: `deny contains "x" if input.arguments.tags`, mistake: "push then takes true"},

		{rules: main + "\n" + `deny contains "name the branch" if not input.arguments.branch`},
		{rules: main + "\nallow if is_string(input.arguments.branch)"},
		{rules: `deny contains "x" if not input.arguments.branch == "dev"`},
		{rules: `deny contains "x" if object.get(input.arguments, "branch", "main") == "main"`},
		{rules: `deny contains "x" if input.arguments.branch`},
		{rules: `deny contains "x" if input.arguments.force == true`},
		{rules: `deny contains "x" if input.arguments.remote == "upstream"`},
		{rules: `deny contains "x" if input.arguments.repo == "a"`},
		{rules: `deny contains sprintf("%s", [upper(input.arguments.branch)]) if input.arguments.repo == "a"`},
		{rules: `warn contains "x" if input.arguments.branch == "main"`},
	} {
		got, mistakes := mustCompare(t, serverOf("git", loadRules(t, c.rules), "push", `{"required":["repo"],"properties":{"repo":{},"branch":{"type":"string"},
			"force":{"type":"boolean"},"tags":{"default":true},"remote":{"default":"origin"},"options":{"properties":{"ref":{}}}}}`))
		var notes string
		for _, note := range got.Notes {
			notes += note.Text
		}
		if !strings.Contains(notes, c.note) || (notes == "") != (c.note == "") || !strings.Contains(mistakes, c.mistake) || (mistakes == "") != (c.mistake == "") {
			t.Errorf("%s\ngot the notes %q and the mistakes %q", c.rules, notes, mistakes)
		}
	}
}

func TestCompareFindsMisspeltToolsInConnectRules(t *testing.T) {
	for _, test := range []string{`call.tool.name == NAME`, `NAME != call.tool.name`, `call.tool.name in {"ping", NAME}`, "name := call.tool.name\nname == NAME"} {
		for name, want := range map[string]bool{`"write_file"`: false, `"write_fil"`: true} {
			rules := "package mcphost.connect\ndeny contains `x` if {\nsome call in input.calls\ninput.host == `a`\n" + strings.ReplaceAll(test, "NAME", name) + "\n}"
			set, err := Load(Options{Sources: []string{writePolicy(t, rules)}})
			if err != nil {
				t.Fatal(err)
			}
			if _, mistakes := mustCompare(t, fileServer(set)); want != (mistakes != "") || want && !strings.Contains(mistakes, "did you mean write_file?") {
				t.Errorf("%s\ngot %q", rules, mistakes)
			}
		}
	}
}
