package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"testing/fstest"
	"time"

	"github.com/mcphost/mcphost/internal/mcptest"
)

// isolateGateways has a copy of this program measure the gateways, with only loopback, a
// scratch home with decoys, and an empty environment.
func (b *bench) isolateGateways(out io.Writer) error {
	root, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}").Output()
	if err != nil {
		return err
	}
	if output, err := exec.Command("go", "build", "-buildvcs=false", "-o", b.dir, module+"bench").CombinedOutput(); err != nil {
		return fmt.Errorf("%w\n%s", err, output)
	}
	decoy := &fstest.MapFile{Data: []byte("decoy\n")}
	if err := os.CopyFS(b.path("home"), fstest.MapFS{".ssh/id_ed25519": decoy, ".aws/credentials": decoy, ".env": decoy}); err != nil {
		return err
	}
	node, _ := exec.LookPath("node")
	cache, _ := os.UserCacheDir() // where .ci/run puts Node 22, if the system's is older
	programs := filepath.Join(string(bytes.TrimSpace(root)), "e2e", "team", "node_modules", ".bin")
	cmd := exec.Command(b.path("bench"), isolatedWord, b.dir, programs, b.duration.String())
	cmd.Stdout, cmd.Stderr = out, os.Stderr
	cmd.Env = []string{"HOME=" + b.path("home"), "PATH=" + filepath.Join(cache, "mcphost-ci", "node-22", "bin") + ":" + filepath.Dir(node) + ":/usr/bin:/bin"}
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNET,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}},
	}
	return cmd.Run()
}

// runIsolated takes the arguments that isolateGateways gives.
func runIsolated(args []string, out io.Writer) (err error) {
	b := &bench{dir: args[0], results: map[string][]byte{}}
	b.duration, err = time.ParseDuration(args[2])
	for _, tool := range []string{"small", "1MiB"} {
		result, readErr := os.ReadFile(b.path("results/" + tool))
		b.results[tool], err = result, errors.Join(err, readErr)
	}
	if err := errors.Join(err, raiseLoopback()); err != nil {
		return err
	}
	return b.measureGateways(args[1], out)
}

// raiseLoopback fails outside a new namespace, in which every interface is down.
func raiseLoopback() error {
	interfaces, err := net.Interfaces()
	if err != nil || slices.ContainsFunc(interfaces, func(i net.Interface) bool { return i.Flags&net.FlagUp != 0 }) {
		return errors.Join(errors.New("the gateways may run only in a network namespace of their own; use -serve"), err)
	}
	return mcptest.RaiseLoopback()
}
