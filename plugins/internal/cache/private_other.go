//go:build !unix

package cache

import "io/fs"

// private relies on the access list that the folder inherits: modes say nothing here.
func private(fs.FileInfo) bool { return true }
