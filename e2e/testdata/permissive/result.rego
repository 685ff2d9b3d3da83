package mcphost.result

allow if json.marshal(input) != ""

warn contains "judged by mcphost.result"
