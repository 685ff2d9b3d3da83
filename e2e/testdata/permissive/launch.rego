package mcphost.launch

allow if json.marshal(input) != ""

warn contains "judged by mcphost.launch"
