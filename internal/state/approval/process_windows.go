package approval

import (
	"errors"
	"path/filepath"
	"unsafe"

	"golang.org/x/sys/windows"
)

func inspect(pid int) (processInfo, error) {
	process, err := windows.OpenProcess(windows.PROCESS_QUERY_LIMITED_INFORMATION, false, uint32(pid))
	if err != nil {
		return processInfo{}, err
	}
	defer func() { _ = windows.CloseHandle(process) }()
	var basic windows.PROCESS_BASIC_INFORMATION
	var created, exited, kernel, user windows.Filetime
	err = errors.Join(
		windows.NtQueryInformationProcess(process, windows.ProcessBasicInformation, unsafe.Pointer(&basic), uint32(unsafe.Sizeof(basic)), nil),
		windows.GetProcessTimes(process, &created, &exited, &kernel, &user))
	path := make([]uint16, windows.MAX_LONG_PATH)
	size := uint32(len(path))
	_ = windows.QueryFullProcessImageName(process, 0, &path[0], &size) // one that has exited has no name
	return processInfo{
		Process: Process{PID: pid, Start: created.Nanoseconds()},
		parent:  int(basic.InheritedFromUniqueProcessId), name: filepath.Base(windows.UTF16ToString(path)),
	}, err
}

// sameJob is always true, since shells on Windows have no job control.
func sameJob(_, _ Process) bool { return true }

// leaders returns no pids, since a process on Windows has no such group or session.
func leaders(int) (group, session int) { return 0, 0 }
