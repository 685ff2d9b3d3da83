# METADATA
# title: read-only
# description: >-
#   Hides and refuses every tool that the server does not mark with readOnlyHint.
#   The mark is the server's own claim, so this stops a careless model, not a dishonest server.
package mcphost.tool

import future.keywords.not

deny contains $"only read-only tools are allowed, and {input.tool.name} is not marked as one" if {
	not input.tool.read_only
}
