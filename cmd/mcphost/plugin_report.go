package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/aymanbagabas/go-udiff"

	"github.com/mcphost/mcphost/internal/engine"
	"github.com/mcphost/mcphost/internal/guard"
	"github.com/mcphost/mcphost/internal/lazyregexp"
	"github.com/mcphost/mcphost/internal/oplog"
)

var (
	anyMarker = lazyregexp.New(`\[REDACTED:[\w.-]+:[0-9a-f]{16}\]`)
	// trialTime matches the time in a report's first line, in either form, and what comes before it.
	trialTime = lazyregexp.New(`^(\d+: .*) \([\d.hmµ]+s\)$|^(\{.*?),"microseconds":\d+`)
)

// A trialReporter prints what "plugin run" finds, or compares that with an earlier output.
type trialReporter struct {
	out     io.Writer
	asJSON  bool
	count   int
	failed  bool
	markers map[string]int // those of secrets, by their first appearance

	expectedFile, expected string
	kept                   *strings.Builder // the output, if it is to be compared
}

// expect has the output compared with a file, in that file's form.
func (t *trialReporter) expect(name string) error {
	file, err := os.Open(name)
	if err != nil {
		return fmt.Errorf("--expect: %w; to make the file, run without --expect and save the output", err)
	}
	defer file.Close()
	const maxBytes = 256 << 20
	text, err := io.ReadAll(io.LimitReader(asUTF8(file), maxBytes+1))
	if err != nil {
		return fmt.Errorf("--expect: %w", err)
	}
	if len(text) > maxBytes {
		return fmt.Errorf("--expect: %s is larger than %d MiB; compare fewer messages at a time", name, maxBytes>>20)
	}
	t.expectedFile, t.expected, t.kept = name, steadyOutput(string(text)), new(strings.Builder)
	t.asJSON = strings.HasPrefix(t.expected, "{")
	return nil
}

func (t *trialReporter) add(r engine.TrialReport) error {
	t.count++
	t.failed = t.failed || r.Verdict == guard.TrialError
	var text strings.Builder
	if t.asJSON {
		encoder := json.NewEncoder(&text)
		encoder.SetEscapeHTML(false)
		if err := encoder.Encode(r); err != nil {
			return failure{1, err}
		}
	} else {
		describeTrial(&text, r)
	}
	report := numberMarkers(text.String(), t.numberOf)
	if t.asJSON {
		report = oplog.JSON(report)
	}
	if t.kept != nil {
		return printText(t.kept, report)
	}
	return printText(t.out, report)
}

// numberMarkers replaces the digits of each secret's marker. A trial's key is known to
// all, so they would let anyone who reads the output test a guess.
func numberMarkers(text string, number func(marker string) int) string {
	return anyMarker.ReplaceAllStringFunc(text, func(marker string) string {
		if strings.HasPrefix(marker, "[REDACTED:plugin.") {
			return marker
		}
		return fmt.Sprintf("%s:%016d]", marker[:strings.LastIndexByte(marker, ':')], number(marker))
	})
}

func (t *trialReporter) numberOf(marker string) int {
	if t.markers == nil {
		t.markers = map[string]int{}
	}
	if t.markers[marker] == 0 {
		t.markers[marker] = len(t.markers) + 1
	}
	return t.markers[marker]
}

// A trialLog gives all markers of secrets the number 0, so that logging does not change the output.
type trialLog struct{ io.Writer }

func (l trialLog) Write(lines []byte) (int, error) {
	_, err := io.WriteString(l.Writer, numberMarkers(string(lines), func(string) int { return 0 }))
	return len(lines), err
}

func describeTrial(text *strings.Builder, r engine.TrialReport) {
	fmt.Fprintf(text, "%d: %s", r.Line, r.Verdict)
	if r.Point != "" {
		fmt.Fprintf(text, "  %s from the %s: %s", r.Point, r.From, oplog.Line(strings.TrimSpace(r.Method+" "+r.Tool)))
	}
	if r.Server != "" {
		text.WriteString(" on " + oplog.Line(r.Server))
	}
	if r.By != nil {
		text.WriteString(", by " + oplog.Line(strings.Join(r.By, ", ")))
	}
	if r.Microseconds != nil {
		fmt.Fprintf(text, " (%v)", time.Duration(*r.Microseconds)*time.Microsecond)
	}
	parts := []string{r.Reason, r.Error, oplog.JSON(string(r.Message))}
	if r.Facts != nil {
		parts = append(parts, "facts "+oplog.JSON(string(r.Facts)))
	}
	// Indented, so that a plugin's words cannot pass for a verdict.
	for _, part := range parts {
		for line := range strings.Lines(part) {
			text.WriteString("\n   " + strings.TrimSuffix(line, "\n"))
		}
	}
}

// finish returns the command's outcome.
func (t *trialReporter) finish() error {
	switch {
	case t.kept == nil && t.failed:
		return failure{status: 1}
	case t.kept == nil:
		return nil
	case t.count == 0:
		return failure{1, errors.New("stdin held no message, so there is nothing to compare")}
	}
	got := steadyOutput(t.kept.String())
	if got == t.expected {
		return printText(t.out, counted(t.count, "message")+", as expected")
	}
	if err := printText(t.out, udiff.Unified(t.expectedFile, "this run", t.expected, got)); err != nil {
		return err
	}
	return failure{1, fmt.Errorf("the output differs from %s; if the new one is right, run without --expect and save it there", t.expectedFile)}
}

// steadyOutput drops the times, and the spaces and empty lines that editors add or take away.
func steadyOutput(output string) string {
	var steady strings.Builder
	for line := range strings.Lines(output) {
		if line = strings.TrimRight(line, " \t\r\n"); line != "" {
			steady.WriteString(trialTime.ReplaceAllString(line, "$1$2") + "\n")
		}
	}
	return steady.String()
}
