package no_secrets_out_test

import data.mcphost.call

reasons(secrets) := denied if {
	denied := call.deny with input.secrets as secrets
}

test_call_without_secrets_is_allowed if {
	count(reasons([])) == 0
}

test_reason_names_rule_and_pointer if {
	some reason in reasons([{"rule": "github-pat", "pointer": "/arguments/body"}])
	startswith(reason, "/arguments/body holds a secret (github-pat); call again without it")
}

test_each_secret_has_a_reason if {
	count(reasons([{"rule": "jwt", "pointer": "/arguments/a"}, {"rule": "jwt", "pointer": "/arguments/b"}])) == 2
}

test_secret_with_missing_fields_is_denied if {
	count(reasons([{}])) == 1
}
