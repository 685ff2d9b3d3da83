package read_only_test

import data.mcphost.tool

test_reader_is_allowed if {
	count(tool.deny) == 0 with input.tool as {"name": "read_file", "read_only": true}
}

test_writer_is_denied if {
	reasons := tool.deny with input.tool as {"name": "write_file", "read_only": false}
	reasons == {"only read-only tools are allowed, and write_file is not marked as one"}
}

test_missing_hint_is_denied if {
	count(tool.deny) == 1 with input.tool as {"name": "write_file"}
}

test_missing_tool_is_denied if {
	count(tool.deny) == 1 with input as {}
}
