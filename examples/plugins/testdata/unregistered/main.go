// Command unregistered makes the likeliest mistake of a first plugin.
package main

import "github.com/mcphost/mcphost/plugins/guest"

func main() {
	guest.Register(func(struct{}, guest.Message) guest.Verdict { return guest.Pass() }, struct{}{})
}
