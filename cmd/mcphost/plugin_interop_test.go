//go:build unix && interop

package main

import (
	"path/filepath"
	"testing"
)

// "npm ci" in e2e/peers installs it.
func init() {
	filesystemServer, _ = filepath.Abs("../../e2e/peers/node_modules/.bin/mcp-server-filesystem")
}

func TestThePluginGuideRunsAsWritten(t *testing.T) { followPages(t, "guides/write-a-plugin.md") }
