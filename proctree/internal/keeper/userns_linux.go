package keeper

import (
	"errors"
	"os"
	"syscall"

	"github.com/mcphost/mcphost/proctree/internal/control"
)

// startInUserNamespace starts the root with its ids unchanged. For the
// superuser all other ids are mapped too, so that files keep their owners.
func startInUserNamespace(request control.Request, attr *syscall.ProcAttr) (int, error) {
	const setPCap, netBindService, netAdmin, sysAdmin = 8, 10, 12, 21
	attr.Sys.AmbientCaps = []uintptr{setPCap, netBindService, netAdmin, sysAdmin}
	if os.Geteuid() == 0 {
		attr.Sys.UidMappings, attr.Sys.GidMappings = allIDs("/proc/self/uid_map"), allIDs("/proc/self/gid_map")
		// A superuser without capabilities may map only itself.
		if pid, err := syscall.ForkExec(request.Path, request.Args, attr); !errors.Is(err, syscall.EPERM) {
			return pid, err
		}
	}
	attr.Sys.UidMappings, attr.Sys.GidMappings = oneID(os.Geteuid()), oneID(os.Getegid())
	return syscall.ForkExec(request.Path, request.Args, attr)
}

func oneID(id int) []syscall.SysProcIDMap {
	return []syscall.SysProcIDMap{{ContainerID: id, HostID: id, Size: 1}}
}

// allIDs maps each id of this process's namespace to itself.
func allIDs(path string) (ranges []syscall.SysProcIDMap) {
	text, _ := os.ReadFile(path)
	for columns := numbers(fields(text)); len(columns) >= 3; columns = columns[3:] {
		ranges = append(ranges, syscall.SysProcIDMap{ContainerID: columns[0], HostID: columns[0], Size: columns[2]})
	}
	return ranges
}
