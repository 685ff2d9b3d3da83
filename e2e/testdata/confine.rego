package mcphost.call

import future.keywords.not

deny contains $"writes must stay in {data.settings.root}" if {
	input.tool.name == "write_file"
	not mcphost.path_within(input.arguments.path, data.settings.root)
}
