package engine

import (
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/mcphost/mcphost/internal/config"
	"github.com/mcphost/mcphost/internal/config/limits"
	"github.com/mcphost/mcphost/internal/opa"
)

// A library holds the policies of all servers, each group compiled once. After
// the start, only the goroutine that reloads uses it.
type library struct {
	options  opa.Options
	groups   []*group
	compiled *opa.Set // for every server, if a Go program has given one
}

// A group is sources that see the same settings.
type group struct {
	config.Policies
	key    string
	set    *opa.Set   // the last good one
	digest string     // of its files, when they were last tried
	places opa.Places // where they can change
}

func groupKey(p config.Policies) string {
	key, _ := json.Marshal(p) // its settings are valid JSON, or will not load
	return string(key)
}

func newLibrary(servers []config.Server, options opa.Options) (*library, error) {
	options.Shared = true
	l := &library{options: options}
	var problems []error
	for _, server := range servers {
		for _, policies := range server.Policies {
			if l.find(policies) != nil {
				continue
			}
			g := &group{Policies: policies, key: groupKey(policies)}
			g.digest, g.places = opa.Fingerprint(g.Sources, g.BundleKey)
			var err error
			g.set, err = l.compile(g)
			l.groups = append(l.groups, g)
			if err != nil && !slices.ContainsFunc(problems, func(e error) bool { return e.Error() == err.Error() }) {
				problems = append(problems, err)
			}
		}
	}
	return l, errors.Join(problems...)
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
func LoadPolicies(servers []config.Server) (map[string]*opa.Set, error) {
	l, err := newLibrary(servers, opa.Options{})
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
	var sets []*opa.Set
	required := map[string]string{}
	for _, g := range l.groups {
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

func (l *library) compile(g *group) (*opa.Set, error) {
	options := l.options
	options.Sources, options.Settings, options.BundleKey = g.Sources, g.Settings, g.BundleKey
	return opa.Load(options)
}

// setFor returns all that applies to a server.
func (l *library) setFor(server config.Server) *opa.Set {
	var sets []*opa.Set
	for _, policies := range server.Policies {
		sets = append(sets, l.find(policies).set)
	}
	if l.compiled != nil {
		sets = append(sets, l.compiled)
	}
	return opa.Join(sets...).WithTimeout(server.Limits.Duration(limits.PolicyTimeout))
}

// files names the sources of g that are not built in.
func (g *group) files() string {
	return strings.Join(slices.DeleteFunc(slices.Clone(g.Sources), func(s string) bool { return strings.HasPrefix(s, "builtin:") }), ", ")
}

func (l *library) isGroup(g *group) func(config.Policies) bool {
	return func(policies config.Policies) bool { return l.find(policies) == g }
}
