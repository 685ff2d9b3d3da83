package proctree

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unsafe"

	"golang.org/x/sys/windows"

	"github.com/mcphost/mcphost/proctree/internal/batch"
)

const attributeJobList = 0x0002000D // PROC_THREAD_ATTRIBUTE_JOB_LIST

// createProcess starts cmd already inside job, which package os cannot do.
// Assigning it afterwards would leave a moment in which it, or what it has
// started, could outlive us.
func createProcess(cmd Command, files stdio, job windows.Handle) (*windows.ProcessInformation, error) {
	program, line, err := commandLine(cmd)
	if err != nil {
		return nil, err
	}
	handles := make([]windows.Handle, len(files))
	for i, file := range files {
		handles[i] = windows.Handle(file.Fd())
		if err := windows.SetHandleInformation(handles[i], windows.HANDLE_FLAG_INHERIT, windows.HANDLE_FLAG_INHERIT); err != nil {
			return nil, os.NewSyscallError("SetHandleInformation", err)
		}
	}
	attributes, err := windows.NewProcThreadAttributeList(2)
	if err != nil {
		return nil, os.NewSyscallError("InitializeProcThreadAttributeList", err)
	}
	defer attributes.Delete()
	for attribute, list := range map[uintptr][]windows.Handle{
		windows.PROC_THREAD_ATTRIBUTE_HANDLE_LIST: handles,
		attributeJobList: {job},
	} {
		if err := attributes.Update(attribute, unsafe.Pointer(&list[0]), uintptr(len(list))*unsafe.Sizeof(job)); err != nil {
			return nil, os.NewSyscallError("UpdateProcThreadAttribute", err)
		}
	}
	startup := windows.StartupInfoEx{
		StartupInfo: windows.StartupInfo{
			Cb:       uint32(unsafe.Sizeof(windows.StartupInfoEx{})),
			Flags:    windows.STARTF_USESTDHANDLES,
			StdInput: handles[0], StdOutput: handles[1], StdErr: handles[2],
		},
		ProcThreadAttributeList: attributes.List(),
	}
	// A hidden console of its own keeps Ctrl-C in ours from reaching it.
	const flags = windows.CREATE_NO_WINDOW | windows.CREATE_UNICODE_ENVIRONMENT | windows.EXTENDED_STARTUPINFO_PRESENT
	var root windows.ProcessInformation
	err = windows.CreateProcess(wide(program), wide(line), nil, nil, true, flags,
		environmentBlock(cmd.Env), wide(cmd.Dir), &startup.StartupInfo, &root)
	return &root, err
}

func commandLine(cmd Command) (program, line string, err error) {
	if !batch.IsScript(cmd.Path) {
		return cmd.Path, windows.ComposeCommandLine(cmd.Args), nil
	}
	// Not %COMSPEC%, which may be a shell with other rules for quoting.
	system, err := windows.GetSystemDirectory()
	if err != nil {
		return "", "", os.NewSyscallError("GetSystemDirectory", err)
	}
	line, err = batch.CommandLine(cmd.Path, cmd.Args[1:])
	return filepath.Join(system, "cmd.exe"), line, err
}

// environmentBlock is sorted, as Windows requires, and always has SYSTEMROOT,
// without which sockets do not work.
func environmentBlock(env []string) *uint16 {
	env = environment(append([]string{"SYSTEMROOT=" + os.Getenv("SYSTEMROOT")}, env...))
	slices.SortFunc(env, func(a, b string) int {
		nameA, _ := splitVariable(a)
		nameB, _ := splitVariable(b)
		return strings.Compare(nameA, nameB)
	})
	var block []uint16
	for _, entry := range env {
		text, _ := windows.UTF16FromString(entry) // Start has refused NUL bytes
		block = append(block, text...)
	}
	return &append(block, 0)[0]
}

// wide converts text for Windows, with nil for "".
func wide(text string) *uint16 {
	if text == "" {
		return nil
	}
	converted, _ := windows.UTF16PtrFromString(text) // Start has refused NUL bytes
	return converted
}
