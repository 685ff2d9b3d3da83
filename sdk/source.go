// Package sdk holds the SDKs for plugins in Rust, AssemblyScript and C. It has no Go API;
// the SDK for Go is [github.com/mcphost/mcphost/plugins/guest].
package sdk

import (
	"embed"
	_ "unsafe" // for go:linkname
)

//go:embed rust/Cargo.toml rust/src assemblyscript c
var files embed.FS //nolint:unused // by source

// source gives "mcphost plugin new" these files to copy. Only this folder can
// embed them, and a link name keeps them out of the API.
//
//go:linkname source
func source() embed.FS { return files } //nolint:unused // by cmd/mcphost/internal/scaffold
