# A resource on the web is judged as a URL. In other schemes, what looks like a host is a name of the server's.
package mcphost.message

import data.mcphost.call

deny contains reason if {
	input.method in {"resources/read", "resources/subscribe", "subscriptions/listen"}
	urls := [resource | some resource in uris; on_the_web(resource)]
	count(urls) > 0
	some reason in call.refusals(mcphost.hosts({"uri": urls}, {"exclude": call.non_host_arguments}))
}

on_the_web(resource) if regex.match(`(?i)^(https?|wss?|s?ftp):`, regex.replace(resource, `[\pZ\pC]`, ""))

uris contains input.params.uri if input.method in {"resources/read", "resources/subscribe"}

uris contains resource if {
	input.method == "subscriptions/listen"
	some resource in input.params.notifications.resourceSubscriptions
}
