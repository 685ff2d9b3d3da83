package mcphost.message

allow if json.marshal(input) != ""

warn contains "judged by mcphost.message"
