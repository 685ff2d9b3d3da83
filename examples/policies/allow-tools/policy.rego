# METADATA
# title: allow-tools
# description: Hides and refuses every tool that is not named in a list.
# custom:
#   settings:
#     tools: The names to allow, as in --set 'tools=["read_file","list_directory"]'.
package mcphost.tool

import future.keywords.not

deny contains $"{input.tool.name} is not on the list of allowed tools" if {
	not input.tool.name in data.settings.tools
}
