//go:build unix

package config

import (
	"io/fs"
	"os"
	"runtime"
	"syscall"
)

const howToProtect = "have root own it, and take the right to write from its group and from others"

// administrator is a variable for the tests.
var administrator uint32

func systemFolder() string {
	if runtime.GOOS == "darwin" {
		return "/Library/Application Support/mcphost"
	}
	return "/etc/mcphost"
}

// othersCanChange reports whether someone but root can write to a file. In a folder on the
// way to one, only the right to replace what is there counts.
func othersCanChange(path string, onTheWay bool) bool {
	info, err := os.Stat(path)
	if err != nil {
		return !isAbsent(err)
	}
	owner, ok := info.Sys().(*syscall.Stat_t)
	if !ok || owner.Uid != 0 && owner.Uid != administrator {
		return true
	}
	const macAdmins = 80
	writers := info.Mode().Perm() & 0o022
	if owner.Gid == 0 || runtime.GOOS == "darwin" && owner.Gid == macAdmins {
		writers &^= 0o020
	}
	return writers != 0 && (!onTheWay || info.Mode()&fs.ModeSticky == 0)
}
