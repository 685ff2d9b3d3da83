package mcphost.tool

allow if json.marshal(input) != ""

warn contains "judged by mcphost.tool"
