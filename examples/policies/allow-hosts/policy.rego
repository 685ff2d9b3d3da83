# METADATA
# title: allow-hosts
# description: >-
#   Refuses a call unless each URL and host in its arguments names an allowed host.
#   It also looks inside shell commands, and at resources on the web.
#   In a sandbox, it also binds the connections that the server makes.
# custom:
#   settings:
#     allowed_hosts:
#       description: >-
#         Names or IP addresses. *.NAME stands for the subdomains of NAME. Ports are 80 and 443,
#         unless :PORT or :* follows.
#       required: true
#       example: [example.com, "*.example.org", "localhost:3000"]
#     host_arguments:
#       description: More names of arguments that hold URLs or hosts.
#       default: []
#       example: [target, server]
#     non_host_arguments:
#       description: Names of arguments that hold neither, although their names or values suggest it.
#       default: []
#       example: [body]
#     command_arguments:
#       description: More names of arguments that hold shell text.
#       default: []
#       example: [task]
package mcphost.call

import future.keywords.not

deny contains reason if some reason in refusals(hosts)

deny contains $"the setting allowed_hosts cannot have `{entry}`; write NAME, *.NAME or NAME:PORT" if {
	some entry in data.settings.allowed_hosts
	not grant(entry)
}

deny contains "host_arguments and non_host_arguments cannot have an empty name; remove it" if {
	"" in (host_arguments | non_host_arguments)
}

# A call may have thousands of bad URLs.
refusals(found) := array.slice(sort({refusal(target) | some target in found}), 0, 5)

refusal(target) := $"{target.shown} {obstacles[target.problem]}, or ask the user to {exclude(target)}" if {
	target.problem != ""
} else := $"{target.shown} is not allowed; {alternatives}ask the user to add {wanted} to allowed_hosts" if {
	wanted := concat(" and ", {entry_for(target.host, port) | some port in target.ports; not allowed(target.host, port)})
	wanted != ""
}

obstacles := {
	"unclear": concat("", [
		"is not a plain address; write https://HOST/PATH or HOST:PORT, ",
		"with an ASCII host and no user name, spaces or backslashes",
	]),
	"run_time": "could reach any host when it runs; write plain shell commands, with each address spelt out",
}

exclude(target) := $"add {substring(target.argument, 0, 200)} to non_host_arguments if it holds no address"

default alternatives := ""

alternatives := $"use {concat(" or ", entries)}, or " if {
	entries := [entry | some entry in data.settings.allowed_hosts]
	count(entries) > 0
}

entry_for(host, port) := substring(host, 0, 200) if {
	port_matches("", port)
} else := $"{substring(host, 0, 200)}:{substring(port, 0, 20)}"

# The last label after a wildcard starts with a letter, so that no spelling of an IP address matches.
grant(entry) := {"host": trim_suffix(match[1], "."), "port": match[2]} if {
	host := `(?:[\w-]+\.)*[\w-]+\.?|\*\.(?:[\w-]+\.)*[a-z][\w-]*\.?|\[[[:xdigit:]:.]+\]`
	[match] := regex.find_all_string_submatch_n(concat("", ["^(", host, `)(?::(\*|[1-9]\d*))?$`]), lower(entry), 1)
}

grants contains grant(entry) if some entry in data.settings.allowed_hosts

allowed(host, port) if {
	some granted in grants
	host_matches(granted.host, host)
	port_matches(granted.port, port)
}

host_matches(pattern, host) if pattern == host

host_matches(pattern, host) if {
	startswith(pattern, "*.")
	endswith(host, trim_prefix(pattern, "*"))
}

port_matches(pattern, port) if pattern in {port, "*"}

port_matches("", port) if port in {"80", "443"}

hosts := mcphost.hosts(input.arguments, {
	"tool": tool_name,
	"include": host_arguments,
	"exclude": non_host_arguments,
	"commands": command_arguments,
})

tool_name := object.get(input, ["tool", "name"], "")

host_arguments contains lower(name) if {
	names := object.get(data.settings, "host_arguments", [])
	some name in names
}

non_host_arguments contains lower(name) if {
	names := object.get(data.settings, "non_host_arguments", [])
	some name in names
}

command_arguments contains lower(name) if {
	names := object.get(data.settings, "command_arguments", [])
	some name in names
}
