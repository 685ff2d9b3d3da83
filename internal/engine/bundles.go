package engine

import (
	"context"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/mcphost/mcphost/internal/config"
	"github.com/mcphost/mcphost/internal/fleet"
	"github.com/mcphost/mcphost/internal/opa"
)

// This file keeps the policies that are named by URL up to date. A download only replaces the
// stored copy, which the reloader then finds as it would any edited file.

const (
	// overduePolls is how many intervals without a request show that no process is polling.
	overduePolls = 3
	// lastPollTime bounds what an ending process then spends on the request.
	lastPollTime = time.Second
)

// openBundles sorts a group's sources into local ones and bundles. Groups share a bundle's value.
func (l *library) openBundles(g *group) error {
	for _, source := range g.Sources {
		if !config.IsURL(source) {
			g.local = append(g.local, source)
			continue
		}
		b, err := fleet.OpenBundle(source, g.BundleKey)
		if err != nil {
			return err
		}
		if i := slices.IndexFunc(l.bundles, func(other *fleet.Bundle) bool { return other.File == b.File }); i >= 0 {
			b = l.bundles[i]
		} else {
			l.bundles = append(l.bundles, b)
		}
		g.bundles, g.copies = append(g.bundles, b), append(g.copies, opa.Download{Name: b.Name, File: b.File})
	}
	return nil
}

// recover compiles a group whose stored bundles have not loaded. Each comes from its previous
// copy if that loads, and otherwise from its server.
func (l *library) recover(ctx context.Context, g *group) (*opa.Set, error) {
	copies := slices.Clone(g.copies)
	for i, b := range g.bundles {
		check := l.checkFor(b, []*group{g}, nil)
		_, err := check(b.File)
		if err == nil {
			continue
		}
		if _, previous := check(b.Previous); previous == nil {
			l.client.Log.Warn("using the previous copy of "+b.Name, "error", err)
			copies[i].File = b.Previous
			continue
		}
		err = b.Fetch(ctx, l.client, check)
		if err != nil && l.isShadow {
			return nil, err
		}
		if err != nil {
			return nil, fmt.Errorf("there is no good copy of the policy %s yet, and no server runs without it:\n%w", b.Name, err)
		}
	}
	g.digest, g.places = g.fingerprint()
	return l.load(g, g.local, copies)
}

// checkFor loads a copy of a bundle with the settings of each group that uses it, and puts
// it before fits, unless that is nil.
func (l *library) checkFor(b *fleet.Bundle, groups []*group, fits func(*group, *opa.Set) error) fleet.Check {
	return func(file string) (revision string, _ error) {
		if _, err := os.Stat(file); err != nil {
			return "", err
		}
		for _, g := range groups {
			if !slices.Contains(g.bundles, b) {
				continue
			}
			set, err := l.load(g, nil, []opa.Download{{Name: b.Name, File: file}})
			if err == nil && fits != nil {
				err = fits(g, set)
			}
			if err != nil {
				return "", err
			}
			revision = set.Digests()[0].Revision
		}
		return revision, nil
	}
}

// poll asks for a bundle, if that is due, and keeps it only if all servers could start with it.
func (e *Engine) poll(ctx context.Context, b *fleet.Bundle, interval time.Duration) (polled bool, err error) {
	l := e.library
	return b.Poll(ctx, l.client, interval, l.checkFor(b, l.groups, func(g *group, set *opa.Set) error {
		if g.Managed {
			set = opa.Layered(set, opa.Join())
		}
		for _, rules := range e.rules {
			if !slices.ContainsFunc(rules.Server().Policies, l.isGroup(g)) {
				continue
			}
			if err := e.fits(rules, set); err != nil {
				return err
			}
		}
		return nil
	}))
}

// checkFitAtStart also asks for the bundles if the check fails. No process would otherwise
// live long enough to fetch a corrected one.
func (e *Engine) checkFitAtStart(ctx context.Context) error {
	err := e.checkFit()
	if err != nil {
		for _, b := range e.library.bundles {
			_, _ = e.poll(ctx, b, 0) // its status has any failure
		}
	}
	return err
}

// pollBundle asks for a bundle until the engine ends. It logs a failure once, not at each poll.
func (e *Engine) pollBundle(b *fleet.Bundle, poll func(context.Context, *fleet.Bundle, time.Duration) (bool, error)) {
	interval, lastFailure := e.plan.BundlePoll, ""
	ask := func(ctx context.Context, interval time.Duration) {
		switch polled, err := poll(ctx, b, interval); {
		case ctx.Err() != nil:
		case err != nil && err.Error() != lastFailure:
			lastFailure = err.Error()
			e.log.Report(fmt.Errorf("the last good copy of %s stays in force:\n%w", b.Name, err))
		case err == nil && polled:
			lastFailure = ""
		}
	}
	for wait := settleTime; e.life.Err() == nil; wait = b.DueIn(interval) { // the first wait keeps it out of the start
		select {
		case <-e.life.Done():
		case <-time.After(wait):
			ask(e.life, interval)
		}
	}
	// Someone who runs only short commands would otherwise keep one copy for good.
	ctx, cancel := context.WithTimeout(context.Background(), lastPollTime)
	defer cancel()
	ask(ctx, overduePolls*interval)
}

func (e *Engine) fleetClient() *fleet.Client {
	return fleet.NewClient(fleet.Options{
		Service: e.plan.OPA, Version: e.options.Version, Mask: e.logRedactor().Text, Learn: e.scanner.Learn, Log: e.notices,
	})
}

// openReporter comes before the policies are loaded, so that a start which fails is reported too.
func (e *Engine) openReporter() (err error) {
	if e.plan.OPA == nil {
		return nil
	}
	var own fleet.Subjects
	for _, server := range e.servers() {
		own.Servers = append(own.Servers, server.ID)
		for _, policies := range server.AllPolicies() {
			own.Bundles = append(own.Bundles, sourceNames(slices.DeleteFunc(slices.Clone(policies.Sources), func(s string) bool { return !config.IsURL(s) }))...)
		}
	}
	e.reporter, err = fleet.NewReporter(e.fleetClient(), e.plan.Audit, e.plan.BundlePoll, own)
	return err
}

// joinFleet starts all that polls and reports in the background.
func (e *Engine) joinFleet() {
	for _, b := range e.library.bundles {
		e.running.Go(func() { e.pollBundle(b, e.poll) })
	}
	if e.reporter != nil {
		e.running.Go(func() { e.reporter.Run(e.life, settleTime) })
	}
}
