package opa

import (
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
)

// deny is a rule with its body on line 2 of the policy.
func deny(body string) string { return `deny contains "no" if { ` + body + " }\n" }

const inMessage = "package mcphost.message\n"

// wantOneProblem loads rules and expects exactly one error line.
func wantOneProblem(t *testing.T, rules string, settings fields, want string) {
	t.Helper()
	_, err := Load(Options{Sources: []string{writePolicy(t, rules)}, Settings: settings.raw()})
	wantError(t, err, want, "; ")
	if strings.Contains(err.Error(), "\n") || strings.Contains(err.Error(), "__local") {
		t.Errorf("want one line in the author's own terms, got:\n%v", err)
	}
}

func TestRulesThatCannotApplyDoNotLoad(t *testing.T) {
	for _, c := range []struct{ rules, want string }{
		// Packages and rule names.
		{"package mcphost.calls\n" + deny("true"), "p.rego:1: package mcphost.calls is never evaluated; did you mean mcphost.call?"},
		{"package mcphost.call.extra\n" + deny("true"), "keep helper packages outside mcphost"},
		{"package mcphost\n" + deny("true"), "package mcphost is never evaluated"},
		{"package mcp_host.call\n" + deny("true"), "no effect in package mcp_host.call; did you mean mcphost.call?"},
		{"package main\nx := 1", "no .rego file here has a package that mcphost evaluates"},
		{`denny contains "no"`, "p.rego:2: rule denny is not one that mcphost evaluates, and no such rule uses it; did you mean deny?"},
		{deny("true") + "helper if true", "p.rego:3: rule helper is not one"},
		{"package mcphost.result\nask contains \"?\"", "p.rego:2: ask has no effect in mcphost.result; move the rule to mcphost.call or mcphost.launch"},
		{"package mcphost.tool\nask contains \"?\"", "ask has no effect in mcphost.tool"},
		{"package mcphost.message\nask contains \"?\"", "ask has no effect in mcphost.message"},
		{"ask if input.tool.destructive", "ask must be a set of strings, but is a boolean"},

		// Shapes.
		{"deny := true", "p.rego:2: deny must be a set of strings, but is a boolean"},
		{"deny if input.tool.destructive", "but is a boolean"},
		{`deny := ["no"]`, "but is an array"},
		{"deny := {1}", "but contains a number"},
		{`deny[msg] if msg := "no"`, "this form makes it an object"},
		{`deny.x contains "no"`, "this form makes it an object"},
		{`warn contains msg if msg := {"text": input.tool.name}`, "but contains an object"},
		{"label contains count(input.arguments)", "but contains a number"},
		{"deny(x) if x", "but is a function"},
		{`allow contains "x"`, "`contains` makes it a set"},
		{`allow := "true"`, "allow must be a boolean, but is a string"},
		{"allow if { input.tool.listed } else := 0", "but is a number"},
		{"default allow := true\nallow if input.tool.read_only", "p.rego:2: allow is true by default"},

		// Input fields, however they are reached.
		{deny("input.tool.nme"), "p.rego:2: input.tool.nme does not exist in mcphost.call; did you mean name?"},
		{deny("not input.tool.readonly"), "did you mean read_only?"},
		{deny(`not startswith(input.tool.nme, "a")`), "did you mean name?"},
		{deny("input.zzz"), "use one of arguments, caller, client, facts, secrets, server, session, tool"},
		{deny("input.result.isError"), "move the rule to mcphost.result or mcphost.message"},
		{inMessage + deny("count(input.arguments) > 0"), "move the rule to mcphost.call or mcphost.result"},
		{deny("some s in input.secrets; s.rules"), "input.secrets[_].rules does not exist in mcphost.call; did you mean rule?"},
		{deny(`object.get(input.tool, "destrutive", false)`), "did you mean destructive?"},
		{deny(`object.get(input, ["tool", "nme"], "") == "x"`), "did you mean name?"},
		{deny(`object.get(input, "tool", {}).nme`), "did you mean name?"},
		{deny("t := input.tool; t.nme"), "did you mean name?"},
		{deny("some r in input.session.recent; r.age < 5"), "input.session.recent[_].age does not exist"},
		{deny("every r in input.session.recent { r.tol }"), "did you mean tool?"},
		{deny("count([r | some r in input.session.recent; r.tol]) > 1"), "did you mean tool?"},
		{"import input.tool as t\n" + deny("t.nme"), "p.rego:3: input.tool.nme"},
		{`deny contains $"{input.tool.nme}"`, "did you mean name?"},
		{deny("helper") + "helper if input.tool.nme", "p.rego:3: input.tool.nme"},
		{deny("tool.nme") + "tool := input.tool", "p.rego:2: input.tool.nme"},
		{deny("risky(input.tool)") + "risky(t) if t.destructive\nrisky(t) if t.open_wrld", "p.rego:4: input.tool.open_wrld"},
		{deny("input.session.labels.untrusted"), "test for a member with `in`"},

		// Input types and values.
		{deny("input.tool.name == 1"), "input.tool.name is a string, but is compared with a number"},
		{deny(`input.tool.read_only == "false"`), "is a boolean, but is compared with a string"},
		{deny(`input.tool == "write_file"`), "is an object, but is compared with a string"},
		{deny("input.session.calls[input.tool.name] > 3"), "is an object, but is compared with a number"},
		{deny(`"write" in input.tool.name`), "which has no members"},
		{deny(`input.tool.name in "write_file"`), "which has no members"},
		{deny(`startswith(input.server.command, "npx")`), "is an array, but startswith needs a string"},
		{deny("not input.server.url"), `compare it with ""`},
		{inMessage + deny(`input.from == "Server"`), `input.from is never "Server"; did you mean "server"?`},
		{inMessage + deny(`"reply" != input.kind`), `use one of "request", "notification", "response"`},
		{inMessage + deny(`input.kind in {"request", "responses"}`), `did you mean "response"?`},
		{inMessage + deny(`sent_by("sever")`) + "sent_by(side) if input.from == side", `is never "sever"`},
		{"package mcphost.launch\n" + deny(`input.source == "flag"`), `did you mean "flags"?`},

		// Constants and built-ins.
		{deny(`regex.match("(?!x)", input.tool.name)`), "is not a regular expression"},
		{deny(`some p in ["a", "("]; regex.match(p, input.tool.name)`), `"(" is not a regular expression`},
		{deny(`regex.match("\bdrop\b", input.tool.name)`), "holds a backspace"},
		{deny(`not mcphost.path_within(input.arguments.path, "out")`), `"out", is not absolute`},
		{deny("not mcphost.path_within(input.arguments.path, root)") + `root := "~/out"`, `"~/out", is not absolute`},
		{deny(`mcphost.path_witin(input.arguments.path, "/")`), "did you mean mcphost.path_within?"},
		{deny(`http.send({})`), "http.send is not available"},
		{deny(`net.lookup_ip_addr("localhost")`), "net.lookup_ip_addr is not available"},
		{deny("opa.runtime().env"), "opa.runtime is not available"},
		{deny("input.arguments.force == True"), "did you mean true?"},
		{deny("data.lib.blocked"), "data.lib does not exist; define it in the same --policy folder"},
		{deny("data.setting.x"), "did you mean settings?"},
		{deny("loop(input)") + "loop(x) if loop(x.tool)", "Rego has no recursion"},

		// Syntax.
		{"deny[msg] { msg := \"no\" }", "p.rego:2: `if` keyword is required before rule body; this is Rego v0"},
		{"deny contains “no”", "curly quotes"},
		{deny("input.tool.name == 'a'"), "between double quotes"},
		{deny("input.tool.listed && input.tool.changed"), "a line of its own"},
		{deny("x := 1; x := 2"), "use another name"},
		{deny(`startswith("a")`), "pass the operands"},
		{deny(`re_match("a", input.tool.name)`), "use its replacement"},
		{deny("limits.writ > 1") + `limits := {"write": 1}`, "undefined ref: data.mcphost.call.limits.writ"},
		{"# package of nothing", "start the file with"},
	} {
		t.Run(c.rules, func(t *testing.T) { wantOneProblem(t, c.rules, nil, c.want) })
	}
}

func TestSoundRulesLoad(t *testing.T) {
	for _, rules := range []string{
		"",
		"default allow := true",
		"default allow := true\nallow := false if input.tool.destructive",
		"import rego.v1\n" + deny("input.arguments.anything[0].at.all"),
		"import future.keywords.not\nimport future.keywords.or\n" + deny("input.tool.destructive or not input.tool.listed"),
		`deny := {r | some r in input.session.labels}`,
		"default deny := set()\n" + `deny := {"no"} if input.tool.changed`,
		deny(`input.tool.annotations.title == 1`),
		deny(`input.session.calls[input.server.name][input.tool.name] >= 3`),
		deny(`some key, value in input.tool; not key = "x"; input.arguments[key] == value`),
		deny(`object.get(input.tool, input.arguments.path, 0) == 1`),
		deny(`input.server.command[0] == "npx"`),
		deny(`named(input.tool); named(input.arguments)`) + "named(x) if x.title",
		deny(`"a" in list(input.tool.name)`) + "list(x) := [x] if is_string(x)\nlist(x) := [y | some y in x] if is_array(x)",
		deny(`helper with input.tool.name as "x"`) + `helper if input.tool.name == "x"`,
		deny(`limits[input.tool.name].max > 1`) + `limits[name].max := 2 if some name in ["a"]`,
		deny(`{"a": true}[input.tool.name]`),
		inMessage + deny(`object.get(input, "from", "") == ""`),
		inMessage + deny(`object.get(input, "error", false) != false`),
		inMessage + deny(`input.error`),
	} {
		t.Run(rules, func(t *testing.T) { loadRules(t, rules) })
	}
}

func TestAllProblemsAreReportedInOrder(t *testing.T) {
	t.Chdir(writeFiles(t, map[string]string{
		"a.rego":   "package mcphost.call\n" + deny("input.tol") + deny("nope(1)") + "unused := 1",
		"b/x.rego": "package mcphost.call\ndeny contains",
		"b/y.rego": "package mcphost.tools",
	}))
	_, err := Load(Options{Sources: []string{"builtin:nope", "b", "a.rego"}})
	wantError(t, err, "use one of "+strings.Join(builtinNames(), ", "))
	var places []string
	for line := range strings.Lines(err.Error()) {
		where, _, _ := strings.Cut(line, ": ")
		places = append(places, strings.ReplaceAll(where, `\`, "/"))
	}
	if got, want := strings.Join(places, " "), "a.rego:2 a.rego:3 a.rego:4 b/x.rego:2 b/y.rego:1 builtin:nope"; got != want {
		t.Errorf("got problems at %s, want %s:\n%v", got, want, err)
	}
}

func TestHelpersAreCheckedOnlyWhereTheyAreUsed(t *testing.T) {
	contents := map[string]string{
		"lib.rego": "package lib\nfailed if input.result.isError\n" +
			"# METADATA\n# title: unused\nbroken if input.nope\n" +
			"# METADATA\n# title: used\ntitle := rego.metadata.rule().title",
		"call.rego":   "package mcphost.call\ndeny contains data.lib.title",
		"result.rego": "package mcphost.result\nimport data.lib\n" + deny("lib.failed"),
	}
	set := mustLoad(t, Options{Sources: []string{writeFiles(t, contents)}})
	wantDecision(t, mustDecide(t, set, Call, nil), Decision{Reasons: []string{"used"}})

	contents["tool.rego"] = "package mcphost.tool\n" + deny("data.lib.failed") + deny("data.lib.faild")
	contents["set.rego"] = "package settings"
	_, err := Load(Options{Sources: []string{writeFiles(t, contents)}})
	wantError(t, err, "lib.rego:2: input.result does not exist in mcphost.tool", "did you mean lib.failed?", "would hide the values")
}

func TestSchemaAnnotationsChangeNothing(t *testing.T) {
	for _, schema := range []string{`{}`, `schema.other`, `{"$ref": "file:///no/such/schema.json"}`} {
		header := "# METADATA\n# schemas:\n#   - input: " + schema + "\n"
		loadRules(t, header+deny("input.tool.destructive"))
		wantOneProblem(t, header+deny("input.tool.nme"), nil, "did you mean name?")
	}
}

const examplesFolder = "../../examples/policies"

func TestBuiltinPoliciesLoadByNameAndAsFolders(t *testing.T) {
	for _, c := range []struct {
		name            string
		settings        fields
		point           Point
		allowed, denied fields
	}{
		{"read-only", nil, Tool, fields{"tool": `{"name":"a","read_only":true}`}, fields{"tool": `{"name":"a","read_only":false}`}},
		{"allow-tools", fields{"tools": `["a"]`}, Tool, fields{"tool": `{"name":"a"}`}, fields{"tool": `{"name":"b"}`}},
		{"ask-destructive", nil, Call, fields{"tool": `{"name":"a","destructive":false}`}, fields{"tool": `{"name":"a","destructive":true}`}},
		{"no-sampling", nil, Message, fields{"from": `"server"`, "method": `"ping"`}, fields{"from": `"server"`, "method": `"sampling/createMessage"`}},
		{"no-secrets-out", nil, Call, fields{"secrets": `[]`}, fields{"secrets": `[{"rule":"jwt","pointer":"/arguments/a"}]`}},
	} {
		for _, source := range []string{builtinPrefix + c.name, filepath.Join(examplesFolder, c.name)} {
			set := mustLoad(t, Options{Sources: []string{source}, Settings: c.settings.raw()})
			if !mustDecide(t, set, c.point, c.allowed).Allowed || mustDecide(t, set, c.point, c.denied).Allowed {
				t.Errorf("%s does not tell %v from %v", source, c.allowed, c.denied)
			}
		}
	}
}

// Each schema file stands alone, so that other tools can use it, and so they repeat fields.
func TestSchemasAgreeOnSharedFields(t *testing.T) {
	first := map[string]any{}
	for _, p := range points {
		s := p.readSchema()
		for name, field := range s.document.(map[string]any)["properties"].(map[string]any) {
			ofRequest := p == Approval && slices.Contains([]string{"kind", "tool", "arguments"}, name) // as they are stored
			if other, ok := first[name]; ok && !ofRequest && !reflect.DeepEqual(other, field) {
				t.Errorf("input.%s of %s differs from that of another package", name, p)
			}
			first[name] = field
		}
	}
}
