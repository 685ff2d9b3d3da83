package engine

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/mcphost/mcphost/internal/config"
	"github.com/mcphost/mcphost/internal/config/limits"
	"github.com/mcphost/mcphost/internal/fleet"
	"github.com/mcphost/mcphost/internal/opa"
)

// A library holds the policies of all servers, each group compiled once. After
// the start, only the goroutine that reloads uses it.
type library struct {
	options  opa.Options
	client   *fleet.Client
	groups   []*group
	bundles  []*fleet.Bundle
	isShadow bool            // its policies are not enforced
	planned  []config.Server // all that it was made for
	compiled *opa.Set        // for every server, if a Go program has given one
}

// A group is sources that see the same settings.
type group struct {
	config.Policies
	key string

	local   []string        // the sources that are no URLs
	bundles []*fleet.Bundle // the others
	copies  []opa.Download  // of those

	set    *opa.Set   // the last good one
	digest string     // of its files, when they were last tried
	places opa.Places // where they can change
}

func groupKey(p config.Policies) string {
	key, _ := json.Marshal(p) // its settings are valid JSON, or will not load
	return string(key)
}

func newLibrary(ctx context.Context, servers []config.Server, options opa.Options, client *fleet.Client) (*library, error) {
	options.Shared = true
	l := &library{options: options, client: client, planned: servers}
	return l, l.add(ctx, servers)
}

// add compiles the groups of some servers. One that does not load is added without a set.
func (l *library) add(ctx context.Context, servers []config.Server) error {
	var problems []error
	for _, server := range servers {
		for _, policies := range server.Policies {
			if l.find(policies) != nil {
				continue
			}
			g := &group{Policies: policies, key: groupKey(policies)}
			err := l.start(ctx, g)
			l.groups = append(l.groups, g)
			if err != nil && !slices.ContainsFunc(problems, func(e error) bool { return e.Error() == err.Error() }) {
				problems = append(problems, err)
			}
		}
	}
	return errors.Join(problems...)
}

// start gives a group its first policies. It needs the network only for a bundle without a good copy.
func (l *library) start(ctx context.Context, g *group) (err error) {
	if err := l.openBundles(g); err != nil {
		return err
	}
	g.digest, g.places = g.fingerprint()
	g.set, err = l.compile(g)
	if err != nil && g.bundles != nil {
		g.set, err = l.recover(ctx, g)
	}
	return err
}

func (g *group) fingerprint() (string, opa.Places) {
	paths := slices.Clone(g.local)
	for _, b := range g.bundles {
		paths = append(paths, b.File)
	}
	return opa.Fingerprint(paths, g.BundleKey)
}

// addCompiled has a set apply to every server, under the library's watch for stuck evaluations.
func (l *library) addCompiled(set *opa.Set) error {
	watched, err := opa.Load(l.options)
	if err != nil {
		return err
	}
	l.compiled = opa.Join(watched, set)
	return nil
}

// LoadPolicies returns what applies to each server, by its name, or every load error.
func LoadPolicies(ctx context.Context, plan *config.Plan, servers []config.Server) (map[string]*opa.Set, error) {
	e := newEngine(plan, Options{})
	defer e.Close()
	if err := e.loadScanner(); err != nil {
		return nil, err
	}
	l, err := newLibrary(ctx, servers, opa.Options{}, e.fleetClient())
	if err != nil {
		return nil, err
	}
	sets := map[string]*opa.Set{}
	for _, server := range servers {
		sets[server.Name] = l.setFor(server)
	}
	return sets, l.checkSettingsRead()
}

// checkSettingsRead reports the settings that were asked for and have no effect.
func (l *library) checkSettingsRead() error {
	return errors.Join(l.checkSettingsOf(true), l.checkSettingsOf(false))
}

func (l *library) checkSettingsOf(managed bool) error {
	if hasShadow(l.planned, managed) { // it may be the one to read them, and loads only later
		return nil
	}
	var sets []*opa.Set
	required := map[string]string{}
	for _, g := range l.groups {
		if g.Managed != managed {
			continue
		}
		if g.bundles != nil { // a push that drops a setting's last rule must not stop every server
			return nil
		}
		sets = append(sets, g.set)
		maps.Copy(required, g.Required)
	}
	var problems []error
	for _, key := range slices.Sorted(maps.Keys(required)) {
		problems = append(problems, opa.UnreadSetting(key, required[key], sets...))
	}
	return errors.Join(problems...)
}

// replace gives g new policies, unless a start with them would fail, here or in check.
func (l *library) replace(g *group, set *opa.Set, check func() error) error {
	last := g.set
	g.set = set
	err := errors.Join(l.checkSettingsRead(), check())
	if err != nil {
		g.set = last
	}
	return err
}

func (l *library) find(policies config.Policies) *group {
	key := groupKey(policies)
	if i := slices.IndexFunc(l.groups, func(g *group) bool { return g.key == key }); i >= 0 {
		return l.groups[i]
	}
	return nil
}

func (l *library) compile(g *group) (*opa.Set, error) { return l.load(g, g.local, g.copies) }

// load compiles some sources with a group's settings and key.
func (l *library) load(g *group, local []string, copies []opa.Download) (*opa.Set, error) {
	options := l.options
	options.Sources, options.Downloads, options.Settings, options.BundleKey = local, copies, g.Settings, g.BundleKey
	return opa.Load(options)
}

// setFor returns all that applies to a server.
func (l *library) setFor(server config.Server) *opa.Set {
	var managed, sets []*opa.Set
	for _, policies := range server.Policies {
		if policies.Managed {
			managed = append(managed, l.find(policies).set)
		} else {
			sets = append(sets, l.find(policies).set)
		}
	}
	if l.compiled != nil {
		sets = append(sets, l.compiled)
	}
	timeout := server.Limits.Duration(limits.PolicyTimeout)
	set := opa.Join(sets...).WithTimeout(timeout)
	if managed == nil {
		return set
	}
	return opa.Layered(opa.Join(managed...).WithTimeout(timeout), set)
}

// names returns the sources of g, without the secrets of their URLs.
func (g *group) names() []string {
	names := slices.Clone(g.local)
	for _, b := range g.bundles {
		names = append(names, b.Name)
	}
	return names
}

// files names the sources of g that are not built in.
func (g *group) files() string {
	return strings.Join(slices.DeleteFunc(g.names(), func(s string) bool { return strings.HasPrefix(s, "builtin:") }), ", ")
}

func (l *library) isGroup(g *group) func(config.Policies) bool {
	return func(policies config.Policies) bool { return l.find(policies) == g }
}
