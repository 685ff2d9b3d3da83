package config

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/mcphost/mcphost/internal/config/dialect"
	"github.com/mcphost/mcphost/internal/spelling"
	"github.com/mcphost/mcphost/internal/state"
)

// ownName is that of the built-in server of a merged endpoint.
const ownName = "mcphost"

// Load reads the layers and adds them up. Without Command, URL or File, the plan
// has the servers of the user's and the project's file. It may have none that can
// start: see [Plan.Runnable]. The error lists every mistake, one a line.
func Load(flags Flags) (*Plan, error) {
	if err := flags.check(); err != nil {
		return nil, err
	}
	flags.expandHome()
	if err := flags.Sandbox.resolve(); err != nil {
		return nil, err
	}
	return readFiles(&flags).plan(&flags)
}

func (f *files) plan(flags *Flags) (*Plan, error) {
	if err := errors.Join(f.errs...); err != nil {
		return nil, err
	}
	p := &Plan{Notices: f.notices, Own: Server{Name: ownName, Enabled: true, Given: os.Environ()}, file: flags.File}
	for _, l := range f.layers {
		p.Files = append(p.Files, l.path)
	}
	p.Own.ID = state.NewServer(ownName, nil, nil).ID
	forAll := slices.Concat(f.managedStack(nil), stackFor(f.layers, nil), stack{flags.rules()})
	forAll.applyToPlan(p)
	forAll.applyTo(&p.Own)
	if f.managed != nil {
		p.Managed, p.Own.ManagedName = f.managed.describe(), ownName
		p.holdServer(&p.Own, f.managedStack(nil))
		if err := p.hold(f.managedStack(nil)); err != nil {
			return nil, err
		}
	}
	p.Own.Lazy = false
	if flags.Serve != nil {
		if err := forAll.applyToServe(p, *flags.Serve); err != nil {
			return nil, err
		}
	}
	entries, err := f.choose(flags, p)
	if err != nil {
		return nil, err
	}
	var enabled []int
	for i, e := range entries {
		if p.Servers = append(p.Servers, f.server(e, flags, p)); p.Servers[i].Enabled {
			enabled = append(enabled, i)
		}
	}
	p.Merged = len(enabled) > 1
	if p.Merged && (flags.Name != "" || flags.isForRemote()) {
		return nil, fmt.Errorf("--name, --transport, --header and --allow-http are for one server, and there are %d; choose one with --server NAME", len(enabled))
	}
	for _, i := range enabled {
		if p.Merged && strings.EqualFold(p.Servers[i].Name, ownName) {
			return nil, entries[i].Key.Errorf("among several servers, this name is kept for mcphost's own tools; rename the server")
		}
		if s := p.Servers[i]; s.Remote == nil && s.Command != nil && flags.isForRemote() {
			return nil, fmt.Errorf("--transport, --header and --allow-http are for a remote server, and %s is not one", s.Name)
		}
		if err := errors.Join(p.Servers[i].setTransport(flags.Transport), p.Servers[i].addHeaders(flags.Headers)); err != nil {
			return nil, err
		}
	}
	if err := errors.Join(p.checkFleet(), p.checkSandboxFlags(flags)); err != nil {
		return nil, err
	}
	return p, nil
}

// choose returns the server of the flags, or those of the files that --server leaves.
func (f *files) choose(flags *Flags, p *Plan) ([]*entry, error) {
	if flags.namesServer() {
		e, err := flags.entry()
		return []*entry{e}, err
	}
	defined := f.definitions()
	var names []string
	for _, e := range defined {
		names = append(names, e.Name)
	}
	for _, l := range f.layers {
		for _, e := range l.entries {
			if l.foreign && !e.defines && !slices.Contains(names, e.Name) {
				p.Notices = append(p.Notices, e.Key.Errorf(`there is no server %q for this to apply to; add "command" or "url"`, e.Name).Error())
			}
		}
	}
	if len(flags.Servers) == 0 || len(defined) == 0 {
		return defined, nil
	}
	var errs []error
	for _, name := range flags.Servers {
		if !slices.Contains(names, name) {
			errs = append(errs, fmt.Errorf("there is no server %q; %s", name, spelling.Suggest(name, names)))
		}
	}
	return slices.DeleteFunc(defined, func(e *entry) bool { return !slices.Contains(flags.Servers, e.Name) }), errors.Join(errs...)
}

// server adds up what all layers say of one server.
func (f *files) server(e *entry, flags *Flags, p *Plan) Server {
	s := e.server
	s.Enabled, s.Given = true, slices.Concat(p.Own.Given, s.Given, givenAsArguments(s.Command))
	for _, l := range f.layers {
		if said := l.entryFor(e); said != nil {
			override(&s.Enabled, said.enabled)
			s.Problem = errors.Join(s.Problem, said.problem)
		} else if other := l.byName[e.Name]; other != nil && other.rules.node.IsSet() {
			p.Notices = append(p.Notices, other.rules.node.Errorf(
				`these rules are for the server that this entry defines, and not for the other %q; to have them apply by name, remove its "command" or "url"`, e.Name).Error())
		}
	}
	if !s.Enabled && flags.namesServer() {
		p.Notices = append(p.Notices, fmt.Sprintf("%s is disabled in a config file, but runs since the command line gives it; disable it in your client, or deny its launch in a policy", e.Name))
	}
	s.Enabled = s.Enabled || flags.namesServer() || len(flags.Servers) > 0
	if s.Name = e.Name; s.Enabled {
		s.Name = cmp.Or(flags.Name, e.Name)
		p.Notices = append(p.Notices, e.ignorings...)
	}
	s.ID = state.NewServer(s.Name, e.identity, nil).ID
	s.PinID = s.ID
	if s.Remote == nil {
		s.PinID = state.NewServer(s.Name, WithoutVersions(e.identity), nil).ID
	}
	managed := f.managedStack(&s)
	rules := slices.Concat(managed, stackFor(f.layers, e), stack{flags.rules()})
	rules.applyTo(&s)
	s.Sandbox = rules.sandboxFor(e)
	if managed != nil {
		s.ManagedName = f.managedName(&s)
		p.holdServer(&s, managed)
		p.holdSandbox(&s, managed.sandboxFor(e))
		// Anyone can add an argument, so an entry that matches by one may tighten but not loosen.
		if sure := f.managedBy((*Server).surelyMeans, &s); len(sure) < len(managed) {
			p.holdServer(&s, sure)
			p.holdSandbox(&s, sure.sandboxFor(e))
			s.holdPolicies(sure)
		}
	}
	rules.fitToSandbox(&s, e)
	if s.Remote != nil && s.SHA256 != "" {
		s.Problem = errors.Join(s.Problem, errors.New(`it is remote, so it has no executable to check; remove its "sha256"`))
	}
	if s.Enabled && !flags.namesServer() && s.avoidLoop() {
		s.Name = e.Name
		p.Notices = append(p.Notices, fmt.Sprintf("%s: %s is left out: %v", s.Origin, s.Name, s.Problem))
	}
	return s
}

// Runnable returns nil if a server can start, and otherwise says why none can.
func (p *Plan) Runnable() error {
	var reasons []string
	for _, s := range p.Servers {
		switch {
		case s.Enabled && s.Problem == nil:
			return nil
		case s.Enabled || errors.Is(s.Problem, errLoop):
			for line := range strings.SplitSeq(s.Problem.Error(), "\n") {
				reasons = append(reasons, fmt.Sprintf("  %s: %s", s.Name, line))
			}
		default:
			reasons = append(reasons, fmt.Sprintf("  %s: it is disabled; enable it, or choose it with --server (it is defined at %s)", s.Name, s.Origin))
		}
	}
	switch {
	case len(reasons) > 0:
		return errors.New("there is no usable server:\n" + strings.Join(reasons, "\n"))
	case p.file != "":
		return fmt.Errorf("there is no usable server: %s has none under %s", p.file, dialect.Tables)
	}
	return fmt.Errorf("there is no usable server; give a command after --, --url URL or --config FILE, or add one to %s", cmp.Or(UserFile(), "config.jsonc"))
}
