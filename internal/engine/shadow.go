package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/mcphost/mcphost/internal/config"
	"github.com/mcphost/mcphost/internal/fleet"
	"github.com/mcphost/mcphost/internal/guard"
	"github.com/mcphost/mcphost/internal/guard/history"
	"github.com/mcphost/mcphost/internal/opa"
	"github.com/mcphost/mcphost/internal/secrets"
)

// This file loads and reloads shadow policies. All of it happens in the background, and no
// failure goes further than the log.

// shadowCloseTime is how long the exit waits for messages that a candidate has yet to judge.
const shadowCloseTime = time.Second

// A shadow is the candidate of one layer: the administrator's or the user's.
type shadow struct {
	engine  *Engine
	judge   *guard.Shadow
	servers []shadowedServer
	library *library // set when loaded is closed

	life         context.Context // outlasts the engine's by shadowCloseTime
	end          context.CancelFunc
	loaded, last chan struct{}
	judging      sync.WaitGroup
	following    chan struct{} // closed when it has stopped polling and reloading; nil if it never began
}

type shadowedServer struct {
	rules     *guard.Rules
	policies  []config.Policies
	candidate *guard.Candidate
}

func (e *Engine) startShadows() {
	if e.options.LaunchPoliciesOnly {
		return
	}
	for _, managed := range []bool{true, false} {
		if s := e.newShadow(managed); s != nil {
			e.shadows = append(e.shadows, s)
		}
	}
	for _, s := range e.shadows {
		go s.load()
		s.judging.Go(func() { s.judge.Run(s.life, s.loaded, s.last) })
	}
}

// hasShadow reports whether some server has a candidate in that layer.
func hasShadow(servers []config.Server, managed bool) bool {
	return slices.ContainsFunc(servers, func(server config.Server) bool {
		return slices.ContainsFunc(server.Shadows, func(s config.Shadow) bool { return s.Managed == managed })
	})
}

func (e *Engine) newShadow(managed bool) *shadow {
	if !hasShadow(e.servers(), managed) {
		return nil
	}
	s := &shadow{engine: e, loaded: make(chan struct{}), last: make(chan struct{})}
	s.life, s.end = context.WithCancel(context.Background())
	s.judge = guard.NewShadow(managed, s.newHistory)
	for _, rules := range e.rules {
		for _, wanted := range rules.Server().Shadows {
			if wanted.Managed != managed {
				continue
			}
			var sources []string
			for _, policies := range wanted.Policies {
				sources = append(sources, sourceNames(policies.Sources)...)
			}
			s.servers = append(s.servers, shadowedServer{rules, wanted.Policies, s.judge.Add(rules, sources, sourceNames(wanted.Replaces))})
		}
	}
	return s
}

// sourceNames returns sources as a loaded set names them.
func sourceNames(sources []string) []string {
	names := slices.Clone(sources)
	for i, source := range sources {
		if config.IsURL(source) {
			names[i] = secrets.MaskURL(source)
		}
	}
	return names
}

// newHistory shares a candidate's labels between the processes that share the enforced ones.
func (s *shadow) newHistory() *history.History {
	if plan := s.engine.plan; plan.Session != "" && plan.Serve == nil {
		return history.Join(plan.Session + "\x00shadow " + s.judge.Layer())
	}
	return new(history.History)
}

func (s *shadow) load() {
	defer close(s.loaded)
	e := s.engine
	var servers []config.Server
	for _, server := range s.servers {
		servers = append(servers, config.Server{Policies: server.policies})
	}
	s.library = &library{options: opa.Options{Print: e.log.Source("shadow: "), Stuck: s.suspend, Shared: true}, client: e.fleetClient(), isShadow: true}
	err := errors.Join(s.library.add(s.life, servers), s.publish(nil))
	if err != nil && s.life.Err() == nil {
		e.log.Report(fmt.Errorf("the shadow policies judge nothing until they load; calls are not affected:\n%w", err))
	}
}

func (s *shadow) suspend() {
	s.judge.Suspend()
	s.engine.notices.Warn("the shadow policies judge nothing until they change, since an evaluation cannot be stopped; simplify the rule that passed policy_timeout")
}

// setFor returns a server's candidate, or nil if a part of it has never loaded.
func (s *shadow) setFor(server shadowedServer) *opa.Set {
	var sets []*opa.Set
	for _, policies := range server.policies {
		sets = append(sets, s.library.find(policies).set)
	}
	if slices.Contains(sets, nil) {
		return nil
	}
	return opa.Join(sets...)
}

// publish puts the library's policies to use, for the servers of one group or with nil for all.
func (s *shadow) publish(g *group) error {
	var problems []error
	for _, server := range s.servers {
		set := s.setFor(server)
		if set == nil || g != nil && !slices.ContainsFunc(server.policies, s.library.isGroup(g)) {
			continue
		}
		err := server.rules.CheckFacts(set)
		if err == nil {
			server.candidate.SetPolicies(set)
		}
		problems = append(problems, err)
	}
	return errors.Join(problems...)
}

// followShadows keeps the candidates up to date until the engine ends.
func (e *Engine) followShadows() {
	for _, s := range e.shadows {
		s.following = make(chan struct{})
		go s.follow()
	}
}

func (s *shadow) follow() {
	defer close(s.following)
	<-s.loaded
	e := s.engine
	var polling sync.WaitGroup
	defer polling.Wait()
	for _, b := range s.library.bundles {
		// Only the enforced policies' own checks may accept a copy that they will load.
		if !slices.ContainsFunc(e.library.bundles, func(enforced *fleet.Bundle) bool { return enforced.File == b.File }) {
			polling.Go(func() { e.pollBundle(b, s.poll) })
		}
	}
	e.watchGroups(s.library.groups, s.reload)
}

func (s *shadow) poll(ctx context.Context, b *fleet.Bundle, interval time.Duration) (polled bool, err error) {
	l := s.library
	return b.Poll(ctx, l.client, interval, l.checkFor(b, l.groups, func(g *group, set *opa.Set) error {
		var problems []error
		for _, server := range s.servers {
			if slices.ContainsFunc(server.policies, l.isGroup(g)) {
				problems = append(problems, server.rules.CheckFacts(set))
			}
		}
		return errors.Join(problems...)
	}))
}

// reload is [Engine.reload] for a candidate.
func (s *shadow) reload(g *group, digest string) (stable bool) {
	set, err := s.library.compile(g)
	if now, _ := g.fingerprint(); now != digest {
		return false
	}
	g.digest = digest
	if err == nil {
		g.set = set
		err = s.publish(g)
	}
	if err != nil {
		s.engine.log.Report(fmt.Errorf("the shadow policies of %s were not reloaded; calls are not affected:\n%w", g.files(), err))
	} else {
		s.engine.notices.Info("reloaded the shadow policies of " + g.files())
	}
	return true
}

// closeShadows lets the candidates catch up for a moment, once all sessions have ended. It does
// not wait for a compilation, which cannot be stopped.
func (e *Engine) closeShadows() {
	for _, s := range e.shadows {
		close(s.last)
		defer time.AfterFunc(shadowCloseTime, s.end).Stop()
	}
	for _, s := range e.shadows {
		s.judging.Wait()
		if s.following != nil {
			select {
			case <-s.following:
			case <-s.life.Done():
			}
		}
		s.end()
	}
}
