// Package limits holds the table of budgets: their names, presets and units.
package limits

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/mcphost/mcphost/internal/wire"
)

// A Limit is one row of the table.
type Limit int

// The limits, in the order in which they are documented.
const (
	MessageBytes Limit = iota
	Depth
	Nodes
	MessagesPerSecond
	BytesPerMinute
	NoiseLines
	NoiseBytes
	StderrBytes
	Pending
	Tools
	ToolBytes
	StartTimeout
	CallTimeout
	PolicyTimeout
	RedactTimeout
	PluginTimeout
	PluginMemory
	CompileTimeout
	CompileMemory
	Sessions
	Processes
	ProcessesPerCaller
	IdleTimeout
	RequestsPerSecond
	numLimits
)

const (
	off    = 0
	mib    = 1 << 20
	second = int64(time.Second)
)

var table = [numLimits]struct {
	name             string
	unit             unit
	standard, strict int64
}{
	MessageBytes:      {"message_bytes", size, 64 * mib, 16 * mib},
	Depth:             {"depth", count, 100, 100},
	Nodes:             {"nodes", count, 2_000_000, 100_000},
	MessagesPerSecond: {"messages_per_second", count, 10_000, 128},
	BytesPerMinute:    {"bytes_per_minute", size, off, 64 * mib},
	NoiseLines:        {"noise_lines", count, off, 32},
	NoiseBytes:        {"noise_bytes", size, off, mib},
	StderrBytes:       {"stderr_bytes", size, off, mib},
	Pending:           {"pending", count, 4096, 256},
	Tools:             {"tools", count, 10_000, 1000},
	ToolBytes:         {"tool_bytes", size, 32 * mib, 2 * mib},
	StartTimeout:      {"start_timeout", duration, 120 * second, 30 * second},
	CallTimeout:       {"call_timeout", duration, off, 30 * second},
	PolicyTimeout:     {"policy_timeout", duration, 5 * second, 2 * second},
	RedactTimeout:     {"redact_timeout", duration, 10 * second, 2 * second},
	PluginTimeout:     {"plugin_timeout", duration, 10 * second, second},
	PluginMemory:      {"plugin_memory", size, 512 * mib, 128 * mib},
	CompileTimeout:    {"compile_timeout", duration, 120 * second, 30 * second},
	CompileMemory:     {"compile_memory", size, 1024 * mib, 256 * mib},

	// Only mcphost serve has these. The strict preset is about servers, and leaves them alone.
	Sessions:           {"sessions", count, 10_000, 10_000},
	Processes:          {"processes", count, 256, 256},
	ProcessesPerCaller: {"processes_per_caller", count, 32, 32},
	IdleTimeout:        {"idle_timeout", duration, 1800 * second, 1800 * second},
	RequestsPerSecond:  {"requests_per_second", count, 10_000, 10_000},
}

// String returns the name that users know the limit by.
func (l Limit) String() string { return table[l].name }

// IsForServe reports whether only mcphost serve has the limit.
func (l Limit) IsForServe() bool { return l >= Sessions && l <= RequestsPerSecond }

// Names returns the names of all limits.
func Names() []string {
	var names []string
	for l := range numLimits {
		names = append(names, l.String())
	}
	return names
}

// A Set gives each limit a value. Zero is off.
type Set [numLimits]int64

// New returns a preset ("", "default" or "strict") with some values replaced,
// by name and as users write them.
func New(preset string, values map[string]string) (*Set, error) {
	if preset != "" && preset != "default" && preset != "strict" {
		return nil, fmt.Errorf("there is no limit preset %q; use strict or default", preset)
	}
	var s Set
	for l, row := range table {
		s[l] = row.standard
		if preset == "strict" {
			s[l] = row.strict
		}
	}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		l := slices.Index(Names(), name)
		if l < 0 {
			return nil, fmt.Errorf("there is no limit %q; the limits are %s", name, strings.Join(Names(), ", "))
		}
		value, err := table[l].unit.parse(values[name])
		if err != nil {
			return nil, fmt.Errorf("limit %s: %w", name, err)
		}
		s[l] = value
	}
	return &s, nil
}

// Exceeded reports whether n is past the limit.
func (s *Set) Exceeded(l Limit, n int) bool { return s[l] != off && int64(n) > s[l] }

// Int returns the value of a count or size.
func (s *Set) Int(l Limit) int { return int(s[l]) }

// Duration returns the value of a timeout.
func (s *Set) Duration(l Limit) time.Duration { return time.Duration(s[l]) }

// Bounds returns the limits on a single message.
func (s *Set) Bounds() wire.Stats {
	return wire.Stats{Bytes: s.Int(MessageBytes), Depth: s.Int(Depth), Nodes: s.Int(Nodes)}
}

// Describe returns NAME=VALUE, in the form that New reads.
func (s *Set) Describe(l Limit) string { return l.String() + "=" + table[l].unit.format(s[l]) }
