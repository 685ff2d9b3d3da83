package ask_destructive_test

import data.mcphost.call

test_harmless_tool_passes if {
	count(call.ask) == 0 with input.tool as {"name": "read_file", "destructive": false}
}

test_destructive_tool_asks_alike_for_any_arguments if {
	tool := {"name": "move_file", "destructive": true}
	every arguments in [{}, {"source": "/a"}] {
		reasons := call.ask with input as {"tool": tool, "arguments": arguments}
		reasons == {"move_file may change or delete data"}
	}
}

test_missing_hint_asks if {
	count(call.ask) == 1 with input.tool as {"name": "move_file"}
}

test_missing_tool_asks if {
	count(call.ask) == 1 with input as {}
}
