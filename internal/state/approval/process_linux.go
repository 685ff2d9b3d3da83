package approval

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

func inspect(pid int) (processInfo, error) {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return processInfo{}, err
	}
	// The name is in brackets, and may itself have brackets and spaces.
	text := string(stat)
	open, end := strings.IndexByte(text, '('), strings.LastIndexByte(text, ')')
	fields := strings.Fields(text[end+1:])
	const parentField, startField = 1, 19
	if open < 0 || end < open || len(fields) <= startField {
		return processInfo{}, fmt.Errorf("cannot read the status of process %d", pid)
	}
	p := processInfo{Process: Process{PID: pid}, name: text[open+1 : end]}
	if program, err := os.Readlink(fmt.Sprintf("/proc/%d/exe", pid)); err == nil { // a script's name hides its shell
		p.name = filepath.Base(strings.TrimSuffix(program, " (deleted)"))
	}
	p.parent, _ = strconv.Atoi(fields[parentField])
	p.Start, _ = strconv.ParseInt(fields[startField], 10, 64)
	return p, nil
}

func descriptor(pid, fd int) string {
	target, _ := os.Readlink(fmt.Sprintf("/proc/%d/fd/%d", pid, fd))
	return target
}

// passesInputOn reports whether an ancestor only hands us what its own parent sends:
// a launcher that shares our input, or a shell that pipes its input through a filter.
func passesInputOn(p, _ processInfo) bool {
	self, in := os.Getpid(), descriptor(p.PID, 0)
	piped := strings.HasPrefix(in, "pipe:") || strings.HasPrefix(in, "socket:")
	return in != "" && in == descriptor(self, 0) || piped && p.isOneOf(shells) && descriptor(p.PID, 1) == descriptor(self, 1)
}

// environment returns the variables that a process was started with, if it is the user's.
func environment(pid int) []string {
	variables, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", pid))
	return strings.Split(string(variables), "\x00")
}
