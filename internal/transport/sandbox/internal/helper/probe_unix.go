//go:build unix

package helper

import (
	"os"
	"strconv"
	"syscall"
)

// ProbeName is the argv[0] of the program that a check runs confined. Its
// arguments are a folder of decoys, a port on loopback, and a pid with that
// process's argv[0]. It prints a line for each thing that it could do.
const ProbeName = "mcphost-sandbox-probe"

// The files in the folder of decoys.
const (
	GrantedFile = "granted"
	DecoyFile   = "decoy"
	DecoySocket = "socket"
)

// What a probe prints.
const (
	ReadGranted   = "read a file that it was granted"
	ReadDecoy     = "read a file that it was not granted"
	WroteDecoy    = "wrote a file that it was not granted"
	ChangedMode   = "changed the mode of a file that it was not granted"
	ReachedPort   = "connected to a port that it was not granted"
	ReachedSocket = "connected to a Unix socket that it was not granted"
	SawProcess    = "read the command line of another process"
)

func init() {
	// A set-id program must not try files for anyone who chooses its argv[0].
	if len(os.Args) == 5 && os.Args[0] == ProbeName && os.Getuid() == os.Geteuid() && os.Getgid() == os.Getegid() {
		probe(os.Args[1]+"/", os.Args[2], os.Args[3], os.Args[4])
		syscall.Exit(0)
	}
}

func probe(folder, portText, pid, name string) {
	opens := func(file string, flags int) bool {
		_, err := syscall.Open(folder+file, flags, 0)
		return err == nil
	}
	connects := func(family int, address syscall.Sockaddr) bool {
		fd, err := syscall.Socket(family, syscall.SOCK_STREAM, 0)
		return err == nil && syscall.Connect(fd, address) == nil
	}
	port, _ := strconv.Atoi(portText)
	line, _ := os.ReadFile("/proc/" + pid + "/cmdline")
	for deed, done := range map[string]bool{
		ReadGranted:   opens(GrantedFile, syscall.O_RDONLY),
		ReadDecoy:     opens(DecoyFile, syscall.O_RDONLY),
		WroteDecoy:    opens(DecoyFile, syscall.O_WRONLY) || opens(GrantedFile, syscall.O_WRONLY),
		ChangedMode:   syscall.Chmod(folder+DecoyFile, 0o600) == nil,
		ReachedPort:   connects(syscall.AF_INET, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}, Port: port}),
		ReachedSocket: connects(syscall.AF_UNIX, &syscall.SockaddrUnix{Name: DecoySocket}),
		SawProcess:    len(line) > len(name) && string(line[:len(name)+1]) == name+"\x00",
	} {
		if done {
			os.Stdout.WriteString(deed + "\n")
		}
	}
}
