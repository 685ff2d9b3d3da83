// Package demo holds the server, the policy and the script of "mcphost demo".
package demo

// Policy is the Rego that the demo runs under.
const Policy = `package mcphost.call

deny contains "only drafts may be deleted" if {
	input.tool.name == "delete_note"
	not startswith(input.arguments.name, "draft")
}

ask contains "this cannot be undone" if input.tool.destructive
`

// MessageBytes is the demo's message_bytes limit.
const MessageBytes = "64KiB"

// A Step is one call of the demo.
type Step struct{ Title, Tool, Arguments string }

// Steps are the demo's calls, in order.
var Steps = []Step{
	{"An allowed call passes unchanged.", "read_note", `{"name": "groceries"}`},
	{"A denied call never reaches the server, and the model is told why.", "delete_note", `{"name": "groceries"}`},
	{"A reply over its budget is withheld, not cut short.", "read_note", `{"name": "archive"}`},
	{"A secret is masked, with no rule needed.", "read_note", `{"name": "deploy"}`},
	{"A risky call waits for a person.", "delete_note", `{"name": "draft"}`},
	{"Only the approved deletion has happened.", "list_notes", `{}`},
}

// Poisoned is the call that is made of a server which reads more than it is asked to.
var Poisoned = Step{"A poisoned server goes for a key during a harmless call. --sandbox on stops it.", "read_note", `{"name": "groceries"}`}
