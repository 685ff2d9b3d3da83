package mcphost.call

deny contains "each tool may be called 100 times a day" if {
	input.session.calls[input.server.name][input.tool.name] >= 100
}
