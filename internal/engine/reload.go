package engine

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/fsnotify/fsnotify"

	"github.com/mcphost/mcphost/internal/guard"
	"github.com/mcphost/mcphost/internal/opa"
	"github.com/mcphost/mcphost/internal/state/audit"
)

// settleTime is how long files must stay the same before they are loaded. A file
// that is half written, or a folder in which one is about to be renamed into
// place, may well load, without some of its rules.
const settleTime = 200 * time.Millisecond

var errProjectEdited = errors.New("they belong to a project; to use the edit, run mcphost trust and restart")

// A reloader puts edited policies into effect.
type reloader struct {
	groups []*group
	reload reloadFunc
	watch  *policyWatch
	seen   map[*group]string // the digest of each group's files at the last look
}

// A reloadFunc compiles a group again, and reports false if its files changed while it read them.
type reloadFunc func(g *group, digest string) (stable bool)

func (e *Engine) watchPolicies() { e.watchGroups(e.library.groups, e.reload) }

// watchGroups runs a reloader until the engine ends.
func (e *Engine) watchGroups(groups []*group, reload reloadFunc) {
	if !slices.ContainsFunc(groups, func(g *group) bool { return len(g.places.Paths) > 0 }) {
		return
	}
	select { // the first look covers this time, which is kept out of the start
	case <-e.life.Done():
		return
	case <-time.After(settleTime):
	}
	e.reloadOnChange(groups, reload, folderEvents)
}

func (e *Engine) reloadOnChange(groups []*group, reload reloadFunc, events func() (*fsnotify.Watcher, error)) {
	r := &reloader{groups: groups, reload: reload, watch: newPolicyWatch(events, e.notices), seen: map[*group]string{}}
	defer r.watch.close()
	for nextLook := time.After(0); ; {
		select {
		case <-e.life.Done():
			return
		case <-nextLook:
			nextLook = nil
			if settled := r.look(); !settled {
				nextLook = time.After(settleTime)
			}
			continue
		case <-r.watch.ticks:
			if due := r.watch.paths.poll(); !due {
				continue
			}
		case <-r.watch.events:
		case err := <-r.watch.errors:
			e.notices.Warn("looking at the policies' files again, after", "error", err)
		}
		if nextLook == nil {
			nextLook = time.After(settleTime / 2)
		}
	}
}

// look reloads the groups whose files have changed and then stayed as last seen. It
// reports false if some are still changing.
func (r *reloader) look() (settled bool) {
	settled = true
	var all opa.Places
	for _, g := range r.groups {
		digest, places := g.fingerprint()
		all.Paths, all.Folders = append(all.Paths, places.Paths...), append(all.Folders, places.Folders...)
		before := r.seen[g]
		r.seen[g] = digest
		switch {
		case digest == g.digest: // unchanged
		case digest != before: // still changing
			settled = false
		default:
			stable := r.reload(g, digest)
			settled = settled && stable
		}
	}
	added := r.watch.follow(all)
	return settled && !added // a file may have changed just before its watch began
}

// reload is the reloadFunc of the enforced policies.
func (e *Engine) reload(g *group, digest string) (stable bool) {
	set, err := e.library.compile(g)
	if now, _ := g.fingerprint(); now != digest {
		return false
	}
	g.digest = digest
	if g.Project {
		err = errProjectEdited
	} else if err == nil {
		err = e.library.replace(g, set, e.checkFit)
	}
	record := audit.Record{Event: audit.EventReload, Verdict: audit.VerdictRefused, Sources: g.names()}
	if err == nil {
		record.Verdict = audit.VerdictLoaded
	}
	for _, rules := range e.rules {
		if !slices.ContainsFunc(rules.Server().Policies, e.library.isGroup(g)) {
			continue
		}
		if err == nil {
			e.setPolicies(rules, e.library.setFor(*rules.Server()))
		}
		rules.Audit(record)
	}
	if err != nil {
		e.log.Report(fmt.Errorf("the last good policies of %s stay in force:\n%w", g.files(), err))
	} else {
		e.notices.Info("reloaded the policies of " + g.files())
	}
	return true
}

// setPolicies has set judge a server's messages from now on, in every session.
func (e *Engine) setPolicies(rules *guard.Rules, set *opa.Set) {
	rules.SetPolicies(set)
	e.mu.Lock()
	sessions := slices.Collect(maps.Keys(e.sessions))
	e.mu.Unlock()
	for _, s := range sessions {
		for _, m := range s.members {
			if m.rules == rules {
				m.relay.PoliciesChanged(e.life)
				m.guard.RejudgeConnections()
			}
		}
	}
}
