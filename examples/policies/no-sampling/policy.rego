# METADATA
# title: no-sampling
# description: Refuses a server's requests to run prompts on the client's model.
package mcphost.message

import future.keywords.not

deny contains "this server may not use the client's model (sampling)" if {
	input.method == "sampling/createMessage"
	not input.from == "client"
}
