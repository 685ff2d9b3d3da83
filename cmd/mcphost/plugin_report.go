package main

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/mcphost/mcphost/internal/oplog"
	"github.com/mcphost/mcphost/internal/wire"
)

type trialVerdict string

const (
	verdictPass    trialVerdict = "pass"
	verdictReplace trialVerdict = "replace"
	verdictDeny    trialVerdict = "deny"
	verdictAsk     trialVerdict = "ask"
	verdictSkip    trialVerdict = "skip" // the plugin does not want this point
	verdictError   trialVerdict = "error"
)

// A trialReport says what became of one message in "plugin run".
type trialReport struct {
	Line         int             `json:"line"`
	Verdict      trialVerdict    `json:"verdict"`
	Point        string          `json:"point,omitempty"`
	From         string          `json:"from,omitempty"`
	Kind         wire.Kind       `json:"kind,omitempty"`
	Method       string          `json:"method,omitempty"`
	Tool         string          `json:"tool,omitempty"`
	Microseconds *int64          `json:"microseconds,omitempty"`
	Message      json.RawMessage `json:"message,omitempty"`
	Reason       string          `json:"reason,omitempty"`
	Error        string          `json:"error,omitempty"`
}

func (r trialReport) print(w io.Writer, asJSON bool) error {
	var text strings.Builder
	if asJSON {
		encoder := json.NewEncoder(&text)
		encoder.SetEscapeHTML(false)
		if err := encoder.Encode(r); err != nil {
			return failure{1, err}
		}
		return printText(w, oplog.JSON(text.String()))
	}

	fmt.Fprintf(&text, "%d: %s", r.Line, r.Verdict)
	if r.Point != "" {
		fmt.Fprintf(&text, "  %s from the %s: %s", r.Point, r.From, oplog.Line(strings.TrimSpace(r.Method+" "+r.Tool)))
	}
	if r.Microseconds != nil {
		fmt.Fprintf(&text, " (%v)", time.Duration(*r.Microseconds)*time.Microsecond)
	}
	// Indented, so that a plugin's words cannot pass for a verdict.
	for line := range strings.Lines(oplog.JSON(string(r.Message)) + r.Reason + r.Error) {
		text.WriteString("\n   " + strings.TrimSuffix(line, "\n"))
	}
	return printText(w, text.String())
}
