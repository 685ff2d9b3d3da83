# In a sandbox, the server's own connections are held to the same list, which stops a redirect.
package mcphost.connect

import future.keywords.not

import data.mcphost.call

deny contains $"ask the user to add {call.entry_for(host, port)} to allowed_hosts if it is needed" if {
	not listed
	not fetches_the_server
}

listed if {
	some name in names
	call.allowed(name, port)
}

# A launcher such as npx needs its registry, which the sandbox grants until the server answers.
fetches_the_server if {
	input.starting
	input.host in {
		"registry.npmjs.org", "registry.yarnpkg.com", "jsr.io", "pypi.org", "files.pythonhosted.org",
		"proxy.golang.org", "sum.golang.org", "api.nuget.org",
	}
}

port := format_int(input.port, 10)

host := $"[{input.host}]" if {
	contains(input.host, ":")
} else := input.host

names contains host

names contains address if {
	input.host == "localhost"
	some address in ["127.0.0.1", "[::1]"]
}
