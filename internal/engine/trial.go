package engine

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/mcphost/mcphost/internal/config"
	"github.com/mcphost/mcphost/internal/guard"
	"github.com/mcphost/mcphost/internal/opa"
	"github.com/mcphost/mcphost/internal/state/recording"
	"github.com/mcphost/mcphost/internal/wire"
)

const (
	maxTrialServers   = 256
	maxTrialDialogues = 32 // each has instances of the plugins
)

// A TrialReport says what became of one message in [TryPlugins].
type TrialReport struct {
	Line   int    `json:"line"`
	Server string `json:"server,omitempty"` // in a recording
	guard.TrialResult
}

// TryPlugins puts messages before the plugins of a plan, in the guard's own step, and reports
// on each. It starts nothing and stores nothing. The input is a recording, or else has
// one JSON-RPC message on each line. server names the server of those lines, or chooses
// one of the recording's; it may be empty.
func TryPlugins(ctx context.Context, plan *config.Plan, o Options, server string, in io.Reader, report func(TrialReport) error) error {
	e := newEngine(plan, o)
	defer e.Close()
	ctx, release := e.join(ctx)
	defer release()
	// With a fixed key, the markers are the same in every run, so that tests can hold them.
	e.key = func() []byte { return make([]byte, 32) }
	if err := e.loadScanner(); err != nil {
		return err
	}
	t := &trial{engine: e, report: report, sessions: map[string]guard.Session{}}
	defer t.close()
	name := server
	if name == "" && len(plan.Servers) == 1 {
		name = plan.Servers[0].Name
	}
	// Before stdin is read, so that a plugin which does not load is reported at once.
	rules, err := t.rulesFor(ctx, cmp.Or(name, "server"))
	if err != nil {
		return err
	}
	e.log.Flush()
	e.scanner.Warm() // or the first message's time would include it

	input := bufio.NewReader(in)
	isRecording := recording.Starts(input)
	hasPlugins := func(s config.Server) bool { return len(s.Plugins) > 0 }
	switch {
	case isRecording && (hasPlugins(plan.Own) || slices.ContainsFunc(plan.Servers, hasPlugins)):
		return t.readRecording(ctx, input, server)
	case hasPlugins(*rules.Server()):
		return t.readLines(ctx, input, rules.Server())
	}
	return errors.New("the config has no plugin for this server; choose another with --name, or name a plugin's file")
}

// A trial is one call of TryPlugins.
type trial struct {
	engine    *Engine
	report    func(TrialReport) error
	sessions  map[string]guard.Session // by run, for as long as it has a dialogue
	dialogues []*dialogue              // the one that was used last is last
}

// rulesFor returns the rules of the plan's server of that name, or else those for all servers.
func (t *trial) rulesFor(ctx context.Context, name string) (*guard.Rules, error) {
	e := t.engine
	if i := slices.IndexFunc(e.rules, func(r *guard.Rules) bool { return r.Server().Name == name }); i >= 0 {
		return e.rules[i], nil
	}
	if len(e.rules) > maxTrialServers {
		return nil, fmt.Errorf("the recording has more than %d servers; choose one with --name", maxTrialServers)
	}
	server := e.plan.Own
	if i := slices.IndexFunc(e.plan.Servers, func(s config.Server) bool { return s.Name == name }); i >= 0 {
		server = e.plan.Servers[i]
	}
	server.Name, server.DryRun = name, false
	rules, err := guard.Load(ctx, server, guard.Options{Policies: opa.Join(), Scanner: e.scanner, Key: e.key, Log: e.log})
	if err == nil {
		e.rules = append(e.rules, rules)
	}
	return rules, err
}

// dialogueOf gives the servers of one run a session in common, as a merged endpoint does.
func (t *trial) dialogueOf(ctx context.Context, run, server string) (*dialogue, error) {
	if i := slices.IndexFunc(t.dialogues, func(d *dialogue) bool { return d.run == run && d.server == server }); i >= 0 {
		d := t.dialogues[i]
		t.dialogues = append(slices.Delete(t.dialogues, i, i+1), d)
		return d, nil
	}
	if len(t.dialogues) == maxTrialDialogues {
		t.closeOldest()
	}
	rules, err := t.rulesFor(ctx, server)
	if err != nil {
		return nil, err
	}
	if _, known := t.sessions[run]; !known {
		t.sessions[run] = guard.NewTrialSession()
	}
	g, err := rules.Open(ctx, t.sessions[run])
	if err != nil {
		return nil, err
	}
	d := &dialogue{run: run, server: server, guard: g, unanswered: map[wire.Key][]openRequest{}}
	t.dialogues = append(t.dialogues, d)
	return d, nil
}

func (t *trial) closeOldest() {
	oldest := t.dialogues[0]
	oldest.guard.Close()
	t.dialogues = slices.Delete(t.dialogues, 0, 1)
	if !slices.ContainsFunc(t.dialogues, func(d *dialogue) bool { return d.run == oldest.run }) {
		delete(t.sessions, oldest.run)
	}
}

func (t *trial) close() {
	for len(t.dialogues) > 0 {
		t.closeOldest()
	}
}

func (t *trial) tell(ctx context.Context, r TrialReport) error {
	t.engine.log.Flush() // what a plugin logged comes before its verdict
	if err := context.Cause(ctx); err != nil {
		return err
	}
	return t.report(r)
}

func (t *trial) readLines(ctx context.Context, input *bufio.Reader, server *config.Server) error {
	d, err := t.dialogueOf(ctx, "", server.Name)
	if err != nil {
		return err
	}
	bounds := server.Limits.Bounds()
	for number := 1; ; number++ {
		line, readErr := readLine(input, bounds.Bytes)
		if from, text := cutSender(bytes.TrimSpace(line)); len(text) > 0 || from != "" {
			if err := t.tryLine(ctx, d, TrialReport{Line: number}, recording.Entry{From: string(from), Body: text}, bounds); err != nil {
				return err
			}
		}
		if errors.Is(readErr, io.EOF) {
			return nil
		} else if readErr != nil {
			return readErr
		}
	}
}

// readLine keeps of a long line only enough to tell that its message is over the limit, which may be 0 for none.
func readLine(input *bufio.Reader, limit int) (line []byte, _ error) {
	for {
		part, err := input.ReadSlice('\n')
		if limit == 0 || len(line)-input.Size() <= limit {
			line = append(line, part...)
		}
		if !errors.Is(err, bufio.ErrBufferFull) {
			return line, err
		}
	}
}

func (t *trial) readRecording(ctx context.Context, input io.Reader, only string) error {
	var failure error // of reporting a damaged line
	found := false
	err := recording.Read(input, func(entry recording.Entry) error {
		if failure != nil || entry.Event != recording.Message || only != "" && entry.Server != only {
			return failure
		}
		found = true
		rules, err := t.rulesFor(ctx, entry.Server)
		if err != nil {
			return err
		}
		d, err := t.dialogueOf(ctx, entry.Run, entry.Server)
		if err != nil {
			return err
		}
		return t.tryLine(ctx, d, TrialReport{Line: entry.Line, Server: entry.Server}, entry, rules.Server().Limits.Bounds())
	}, func(line int) {
		damaged := TrialReport{Line: line, TrialResult: guard.NotTried(errors.New("this line of the recording is damaged"))}
		failure = cmp.Or(failure, t.tell(ctx, damaged))
	})
	switch {
	case errors.Is(err, recording.ErrUnreadable):
		return fmt.Errorf("the recording %w", err)
	case err == nil && only != "" && !found:
		return fmt.Errorf("the recording has no message of a server %q; leave out --name to see its servers", only)
	}
	return cmp.Or(err, failure)
}

// tryLine reports on each message in the body of an entry.
func (t *trial) tryLine(ctx context.Context, d *dialogue, r TrialReport, entry recording.Entry, bounds wire.Stats) error {
	packet := wire.Packet{Fault: wire.ErrTooLarge}
	if bounds.Bytes == 0 || len(entry.Body) <= bounds.Bytes {
		packet = wire.Parse(entry.Body, bounds)
	}
	if errors.Is(packet.Fault, wire.ErrNotJSON) {
		packet.Fault = fmt.Errorf("%w; write each message on one line", packet.Fault)
	}
	if len(packet.Messages) == 0 {
		r.TrialResult = guard.NotTried(cmp.Or(packet.Fault, errors.New("it is not a JSON-RPC message")))
		return t.tell(ctx, r)
	}
	for _, m := range packet.Messages {
		if d.repeats(m, entry.Call) {
			continue
		}
		r.TrialResult = d.try(ctx, wire.Side(entry.From), m, entry.Call)
		if err := t.tell(ctx, r); err != nil {
			return err
		}
	}
	return nil
}
