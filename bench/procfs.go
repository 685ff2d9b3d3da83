package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// procBytes reads a size from a file of /proc/PID.
func procBytes(pid int, file, field string) int {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, file)) // closing the session reports a dead process
	_, rest, _ := strings.Cut(string(text), "\n"+field+":")
	var kib int
	_, _ = fmt.Sscan(rest, &kib)
	return kib << 10
}

// threadFields returns the fields in one file of each thread. Only Linux has any.
func threadFields(pid int, file string) [][]string {
	paths, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/%s", pid, file))
	var all [][]string
	for _, path := range paths {
		if text, err := os.ReadFile(path); err == nil { // the thread may have ended
			all = append(all, strings.Fields(string(text)))
		}
	}
	return all
}

// treeBytes sums one kind of memory over a process and its descendants, but for the server.
func treeBytes(pid int, field, server string) int {
	if exe, _ := os.Readlink(fmt.Sprintf("/proc/%d/exe", pid)); filepath.Base(exe) == filepath.Base(server) {
		return 0
	}
	sum := procBytes(pid, "smaps_rollup", field)
	for _, children := range threadFields(pid, "children") {
		for _, child := range children {
			id, _ := strconv.Atoi(child)
			sum += treeBytes(id, field, server)
		}
	}
	return sum
}

func cpuTime(pid int) time.Duration {
	var sum time.Duration
	for _, fields := range threadFields(pid, "schedstat") {
		ns, _ := strconv.ParseInt(fields[0], 10, 64)
		sum += time.Duration(ns)
	}
	return sum
}
