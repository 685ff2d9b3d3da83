# METADATA
# title: ask-destructive
# description: >-
#   Asks a person before each call of a tool that may destroy something. By the protocol's defaults
#   that is every tool that the server marks neither as read-only nor as non-destructive.
package mcphost.call

import future.keywords.not

# The reason leaves the arguments out, so that one answer for the session covers the tool.
ask contains $"{input.tool.name} may change or delete data" if not input.tool.destructive == false
