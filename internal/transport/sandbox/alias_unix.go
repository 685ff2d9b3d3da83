//go:build linux || darwin

package sandbox

import (
	"crypto/sha256"
	"fmt"
	"os"
	"syscall"
)

// shortAlias returns a link to folder with a short path, or folder if it cannot
// make one. The link grants nothing, since the sandbox judges where it leads.
func shortAlias(folder string) string {
	links := linksFolder()
	if links == "" {
		return folder
	}
	digest := sha256.Sum256([]byte(folder))
	alias := fmt.Sprintf("%s/%x", links, digest[:8])
	_ = os.Symlink(folder, alias)
	if target, _ := os.Readlink(alias); target != folder {
		return folder
	}
	return alias
}

// linksFolder returns a folder of this user's alone, or "". A name may be
// taken, as by another user who has the same id in a user namespace.
func linksFolder() string {
	for attempt := range 16 {
		links := fmt.Sprintf("/tmp/mcphost-%d-%d", os.Geteuid(), attempt)
		_ = os.Mkdir(links, 0o700)
		info, err := os.Lstat(links)
		if err == nil && info.Mode() == os.ModeDir|0o700 && int(info.Sys().(*syscall.Stat_t).Uid) == os.Geteuid() {
			return links
		}
	}
	return ""
}
