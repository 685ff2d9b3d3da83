//go:build unix

package cache

import (
	"io/fs"
	"os"
	"syscall"
)

func private(dir fs.FileInfo) bool {
	stat, ok := dir.Sys().(*syscall.Stat_t)
	return ok && int(stat.Uid) == os.Geteuid() && dir.Mode()&0o022 == 0
}
