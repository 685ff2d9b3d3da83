//go:build unix && interop

package main

import "path/filepath"

// "npm ci" in e2e/peers installs it.
func init() {
	filesystemServer, _ = filepath.Abs("../../e2e/peers/node_modules/.bin/mcp-server-filesystem")
}
