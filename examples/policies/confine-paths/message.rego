# A file: resource is judged as a path that is read.
package mcphost.message

import data.mcphost.call

deny contains reason if {
	input.method in {"resources/read", "resources/subscribe", "subscriptions/listen"}
	count(uris) > 0
	some reason in call.refusals(mcphost.paths({"uri": uris}, {"exclude": call.non_path_arguments}), true)
}

uris contains input.params.uri if input.method in {"resources/read", "resources/subscribe"}

uris contains resource if {
	input.method == "subscriptions/listen"
	some resource in input.params.notifications.resourceSubscriptions
}
