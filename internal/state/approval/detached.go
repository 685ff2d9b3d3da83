package approval

import (
	"slices"
	"strings"
)

// agentMarks are the variables that coding agents set for the commands that they run.
// They pass through nohup, setsid and tmux, which all break the line of parents.
var agentMarks = []string{
	"AI_AGENT", "AMP_CURRENT_THREAD_ID", "ANTIGRAVITY_AGENT", "AUGMENT_AGENT", "CLAUDECODE", "CLINE_ACTIVE",
	"CODEX_SANDBOX", "CODEX_THREAD_ID", "COPILOT_AGENT", "COPILOT_CLI", "CURSOR_AGENT", "GEMINI_CLI",
	"GOOSE_TERMINAL", "OPENCODE", "QWEN_CODE",
}

func isAgentMark(variable string) bool {
	name, value, _ := strings.Cut(variable, "=")
	return value != "" && slices.Contains(agentMarks, name)
}

// agentShell returns the oldest process of a line that has an agent's mark.
func agentShell(line []processInfo) (_ Process, found bool) {
	for _, p := range slices.Backward(line) {
		if slices.ContainsFunc(environment(p.PID), isAgentMark) {
			return Process{PID: p.PID, Start: p.Start, ByAgent: true}, true
		}
	}
	return Process{}, false
}

// lostAncestors returns the ancestors that a line had before one of its processes was
// orphaned, as far as that one's process group and session still lead to them.
func lostAncestors(line []processInfo) (lost []processInfo) {
	for i := 0; i+1 < len(line); i++ {
		group, session := leaders(line[i].PID)
		_, parentSession := leaders(line[i+1].PID)
		if session != parentSession && session != line[i].PID {
			lost = slices.Concat(lost, lineOf(group), lineOf(session))
		}
	}
	return lost
}
