package mcphost.call

allow if json.marshal(input) != ""

warn contains "judged by mcphost.call"
