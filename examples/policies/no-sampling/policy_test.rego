package no_sampling_test

import data.mcphost.message

test_other_request_is_allowed if {
	count(message.deny) == 0 with input as {"from": "server", "kind": "request", "method": "roots/list"}
}

test_sampling_is_denied if {
	count(message.deny) == 1 with input as {"from": "server", "kind": "request", "method": "sampling/createMessage"}
}

test_missing_sender_is_denied if {
	count(message.deny) == 1 with input as {"method": "sampling/createMessage"}
}

test_missing_method_is_allowed if {
	count(message.deny) == 0 with input as {"from": "server", "kind": "response"}
}
