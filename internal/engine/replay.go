package engine

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"time"

	"github.com/mcphost/mcphost/internal/config"
	"github.com/mcphost/mcphost/internal/guard"
	"github.com/mcphost/mcphost/internal/guard/history"
	"github.com/mcphost/mcphost/internal/opa"
	"github.com/mcphost/mcphost/internal/oplog"
	"github.com/mcphost/mcphost/internal/state/recording"
	"github.com/mcphost/mcphost/internal/wire"
)

// maxDamageNotices is how many damaged lines of a recording are named.
const maxDamageNotices = 10

// Replay puts a recording before the policies of a plan, in the guard's own
// steps, and sums up what would change. It starts nothing and stores nothing.
// A recorded server gets the rules of the plan's server of its name, or else the
// rules for all servers.
func Replay(ctx context.Context, plan *config.Plan, o Options, in io.Reader) (*recording.Comparison, error) {
	e := newEngine(plan, o)
	defer e.Close()
	ctx, release := e.join(ctx)
	defer release()
	// Under a key of its own, no recorded marker is taken for a model's write-back.
	key := []byte(rand.Text())
	e.key = func() []byte { return key }
	if err := e.loadScanner(); err != nil {
		return nil, err
	}
	if err := e.loadPolicies(ctx, append(slices.Clone(plan.Servers), plan.Own)); err != nil {
		return nil, err
	}

	const remembered = 1024
	r := &replay{engine: e, log: oplog.WarnOnce(e.notices), comparison: recording.Comparison{Changes: []*recording.Change{}}}
	r.servers.Capacity = remembered
	r.histories.Capacity = remembered
	r.labels.Capacity = remembered
	err := recording.Read(in, func(entry recording.Entry) error {
		r.play(ctx, entry)
		return context.Cause(ctx)
	}, func(line int) {
		r.comparison.Damaged++
		if r.comparison.Damaged <= maxDamageNotices {
			e.notices.Warn(fmt.Sprintf("line %d of the recording is damaged, and was skipped", line))
		}
	})
	r.comparison.Sort()
	return &r.comparison, err
}

// A replay holds what later entries may refer to, and forgets the oldest.
type replay struct {
	engine     *Engine
	log        *slog.Logger
	now        time.Time
	servers    wire.Recent[serverRun, *replayedServer]
	histories  wire.Recent[string, *history.History] // by run, or by caller
	labels     wire.Recent[string, []string]         // by the name under which runs share them
	comparison recording.Comparison
}

type serverRun struct{ run, server string }

// A replayedServer is one server in one recorded run.
type replayedServer struct {
	player  *guard.Player
	history *history.History
	sharing string // the name under which its run shares labels, if it does
}

func (r *replay) play(ctx context.Context, entry recording.Entry) {
	r.now = entry.Time
	key := serverRun{entry.Run, entry.Server}
	server, known := r.servers.Get(key)
	if !known {
		server = r.newServer(entry)
	}
	r.servers.Put(key, server)
	if entry.Event != recording.Tool && entry.Event != recording.Message {
		return
	}
	packet := wire.Parse(entry.Body, wire.Stats{})
	if len(packet.Messages) != 1 || packet.Messages[0].Fault != nil {
		r.comparison.Damaged++
		return
	}
	if server.sharing != "" {
		shared, _ := r.labels.Get(server.sharing)
		_ = server.history.Label(shared, nil) // only stored labels can fail
	}
	server.player.Play(opa.At(ctx, entry.Time), entry, packet.Messages[0], &r.comparison)
	if server.sharing != "" {
		r.labels.Put(server.sharing, server.history.Labels())
	}
}

func (r *replay) newServer(start recording.Entry) *replayedServer {
	plan := r.engine.plan
	server := plan.Own
	if i := slices.IndexFunc(plan.Servers, func(s config.Server) bool { return s.Name == start.Server }); i >= 0 {
		server = plan.Servers[i]
	}
	server.Name = start.Server
	server.Command = start.Command
	server.Remote = &config.Remote{URL: start.URL}
	server.DryRun = start.DryRun

	owner := cmp.Or(start.History, start.Run)
	h, known := r.histories.Get(owner)
	if !known {
		h = new(history.History)
		if start.History != "" {
			all := func() history.View { return history.View{Calls: true, Recent: true} }
			h = history.Keeping{Memory: start.Memory, Wanted: all, Unstored: true}.Open(owner)
		}
		h.Clock = func() time.Time { return r.now }
		if start.First {
			r.labels.Delete(start.Session)
		}
	}
	r.histories.Put(owner, h)
	options := r.engine.guardOptions(server)
	r.noteMissingFacts(start, options.Policies)
	return &replayedServer{guard.NewPlayer(server, options, h, r.log), h, start.Session}
}
