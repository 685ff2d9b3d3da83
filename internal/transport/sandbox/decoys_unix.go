//go:build unix

package sandbox

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/mcphost/mcphost/internal/transport/sandbox/egress"
	"github.com/mcphost/mcphost/internal/transport/sandbox/internal/helper"
	"github.com/mcphost/mcphost/proctree"
)

const probeTime = 30 * time.Second

// tryDecoys returns what a confined program could do that it should not.
func tryDecoys(sys system) (breaches map[Boundary]error, _ error) {
	if err := sys.supports(false); err != nil {
		return nil, err
	}
	output, err := runProbe(sys)
	if err != nil {
		return nil, fmt.Errorf("it could not be tried: %w", err)
	}
	breaches = map[Boundary]error{}
	for deed, b := range map[string]Boundary{
		helper.ReadDecoy: Files, helper.WroteDecoy: Files, helper.ReachedPort: Network, helper.ReachedSocket: Network,
		helper.ChangedMode: Metadata, helper.SawProcess: Processes,
	} {
		if strings.Contains(output, deed) {
			breaches[b] = errors.New("a confined program " + deed + "; do not rely on it here, and please report this")
		}
	}
	return breaches, nil
}

func runProbe(sys system) (output string, _ error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	folder, err := os.MkdirTemp("", "mcphost")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(folder)
	granted := filepath.Join(folder, helper.GrantedFile)
	if err := errors.Join(os.WriteFile(granted, nil, 0o600), os.WriteFile(filepath.Join(folder, helper.DecoyFile), nil, 0o600)); err != nil {
		return "", err
	}
	port, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return "", err
	}
	defer port.Close()
	socket, err := net.Listen("unix", filepath.Join(folder, helper.DecoySocket))
	if err != nil {
		return "", fmt.Errorf("%w; set TMPDIR to a folder with a short path", err)
	}
	defer socket.Close()
	gateway, err := egress.New(egress.Config{})
	if err != nil {
		return "", err
	}
	defer gateway.Close()

	args := []string{helper.ProbeName, folder, strconv.Itoa(port.Addr().(*net.TCPAddr).Port), strconv.Itoa(os.Getpid()), os.Args[0]}
	spec := Spec{Read: []string{granted}, Private: filepath.Join(folder, "own"), Gateway: gateway}
	s, err := prepare(spec, proctree.Command{Path: self, Args: args, Env: []string{}, Dir: folder}, sys)
	if err != nil {
		return "", err
	}
	tree, err := s.Start()
	if err != nil {
		return "", err
	}
	timer := time.AfterFunc(probeTime, func() { _ = tree.Stop() })
	defer timer.Stop()
	text, _ := io.ReadAll(io.MultiReader(tree.Stdout, tree.Stderr))
	if err := tree.Stop(); err != nil {
		return "", err
	}
	if status := tree.Wait(); status != 0 || !strings.Contains(string(text), helper.ReadGranted) {
		return "", fmt.Errorf("the confined program did not do its work (status %d, output %q)", status, text)
	}
	return string(text), nil
}
