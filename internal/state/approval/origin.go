package approval

import (
	"os"
	"slices"
	"strings"
	"sync"
)

// A Process is named by its start as well, since the system reuses pids.
type Process struct {
	PID   int   `json:"pid"`
	Start int64 `json:"start"` // in the system's own unit
	// ByAgent is set on the last of [Ancestors], if that one has a coding agent's mark.
	ByAgent bool `json:"by_agent,omitempty"`
}

// processInfo is what the system tells of a process.
type processInfo struct {
	Process
	parent int
	name   string
}

func (p Process) alive() bool {
	now, err := inspect(p.PID)
	return err == nil && now.Process == p
}

// lineOf returns a process and then its ancestors, as far as they can be seen.
func lineOf(pid int) []processInfo {
	const maxDepth = 1024
	var line []processInfo
	for pid > 0 && len(line) < maxDepth {
		p, err := inspect(pid)
		if err != nil || len(line) > 0 && p.Start > line[len(line)-1].Start { // the parent's pid has been reused
			break
		}
		line, pid = append(line, p), p.parent
	}
	return line
}

// Ancestors returns those of a process, nearest first. After them comes what still shows
// where it came from if it has been detached.
func Ancestors(pid int) []Process {
	var ancestors []Process
	line := lineOf(pid)
	for _, p := range slices.Concat(line, lostAncestors(line)) {
		if p.PID != pid {
			ancestors = append(ancestors, p.Process)
		}
	}
	if shell, found := agentShell(line); found {
		ancestors = append(ancestors, shell)
	}
	return ancestors
}

// An Origin is the processes that a request came from.
type Origin struct {
	Host   Process `json:"host"`            // the mcphost
	Client Process `json:"client,omitzero"` // absent if that is the host itself, or a shell
	// Shells stand between the two. What else they run is a script's, not the client's.
	Shells []Process `json:"shells,omitempty"`
}

// started reports whether a process with these ancestors acts for the client or its server.
func (o Origin) started(ancestors []Process) bool {
	for _, p := range ancestors {
		switch {
		case p == o.Host, p == o.Client:
			return true
		case slices.Contains(o.Shells, p):
			return false
		case p.ByAgent: // an agent's shell that is older than the client is not the client's
			return o.Client.PID != 0 && p.Start >= o.Client.Start
		}
	}
	return false
}

// OwnOrigin is the origin of calls that this process makes itself.
var OwnOrigin = sync.OnceValue(func() Origin {
	self, _ := inspect(os.Getpid()) // without it, no process is known to descend from this one
	return Origin{Host: self.Process}
})

// StdinOrigin is the origin of calls that arrive on standard input.
var StdinOrigin = sync.OnceValue(func() Origin {
	origin, line := OwnOrigin(), lineOf(os.Getpid())
	stdin, err := os.Stdin.Stat()
	if err == nil && (stdin.Mode().IsRegular() || stdin.Mode()&os.ModeCharDevice != 0) {
		return origin
	}
	for i := 1; i < len(line); i++ {
		p := line[i]
		shell, passes := p.isOneOf(shells), passesInputOn(p, line[i-1])
		switch {
		case passes && shell:
			origin.Shells = append(origin.Shells, p.Process)
		case passes:
		case shell, p.isOneOf(sessionManagers):
			return origin
		default:
			origin.Client = p.Process
			return origin
		}
	}
	return origin
})

const (
	shells = "sh ash dash bash zsh ksh mksh fish csh tcsh nu busybox cmd powershell pwsh"
	// A person's own terminals descend from these, and none is a client.
	sessionManagers = "init systemd launchd login sshd sshd-session tmux screen explorer windowsterminal"
)

func (p processInfo) isOneOf(names string) bool {
	return slices.Contains(strings.Fields(names), strings.TrimSuffix(strings.ToLower(p.name), ".exe"))
}
