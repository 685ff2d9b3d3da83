package sandbox

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcphost/mcphost/proctree"
)

// delegating lists the programs that have a daemon or a privileged helper run
// the server, which then is no descendant of the sandbox.
var delegating = []string{
	"docker", "docker-compose", "podman", "podman-remote", "nerdctl", "ctr", "finch", "container", "kubectl",
	"lxc", "incus", "machinectl", "systemd-run", "run0", "flatpak", "flatpak-spawn", "snap", "launchctl",
	"distrobox", "toolbox", "wsl.exe", "cmd.exe", "powershell.exe",
}

func checkLauncher(command proctree.Command) error {
	for _, path := range programs(command) {
		for _, name := range []string{filepath.Base(path), filepath.Base(resolved(path))} {
			if slices.Contains(delegating, name) {
				return fmt.Errorf("the sandbox cannot confine a server that %s starts, since it hands the work to a daemon or container outside the sandbox; run the server directly, or turn the sandbox off and use %[1]s's own limits", name)
			}
		}
	}
	return nil
}

// programs lists the command's executable, and the one that it is told to run
// if it is env or a shell with -c.
func programs(command proctree.Command) []string {
	paths, words := []string{command.Path}, command.Args[1:]
	switch name := filepath.Base(command.Path); {
	case name == "env":
	case isShell(name) && len(words) > 1 && strings.HasPrefix(words[0], "-") && strings.HasSuffix(words[0], "c"):
		words = strings.Fields(words[1])
	default:
		return paths
	}
	if path, err := proctree.LookPath(programIn(words), command.Env, command.Dir); err == nil {
		paths = append(paths, path)
	}
	return paths
}

// programIn returns the first word that is no option and no assignment.
func programIn(words []string) string {
	for _, word := range words {
		if word != "exec" && !strings.HasPrefix(word, "-") && !strings.Contains(word, "=") {
			return word
		}
	}
	return ""
}

func isShell(name string) bool { return slices.Contains([]string{"sh", "bash", "dash", "zsh"}, name) }
