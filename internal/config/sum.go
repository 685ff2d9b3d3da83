package config

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	"github.com/mcphost/mcphost/internal/config/limits"
)

// A stack is the rules that apply to one server, from the first layer to the flags.
type stack []scoped

type scoped struct {
	*rules
	ofServer bool // they are from its entry, not from the top of a file
	layer    *layer
}

func (set scoped) isManaged() bool { return set.layer != nil && set.layer.managed }

// applyTo gives a server what the rules add up to.
func (st stack) applyTo(s *Server) {
	s.Redact, s.Pins, s.MaxRestarts = true, "warn", 5
	s.Limits, _ = limits.New("", nil)
	s.Lazy = slices.ContainsFunc(st, func(set scoped) bool { return set.Serve != nil })
	var projectPlugins, managedPlugins []Plugin
	for _, set := range st {
		override(&s.Redact, set.Redact)
		override(&s.DryRun, set.dryRun)
		override(&s.AllowOwnFiles, set.allowOwnFiles)
		override(&s.HealthInterval, set.healthInterval)
		override(&s.MaxRestarts, set.maxRestarts)
		if s.Remote != nil {
			override(&s.Remote.AllowHTTP, set.allowHTTP)
		}
		if set.lifecycle != "" {
			s.Lazy = set.lifecycle == "lazy"
		}
		s.SHA256, s.NoRestart = cmp.Or(set.sha256, s.SHA256), s.NoRestart || set.NoRestart
		if set.Pins != "" && (!set.project || !looserPins(set.Pins, s.Pins)) {
			s.Pins = set.Pins
		}
		if set.approveWith != nil && set.project {
			s.ApproveWith = narrow(s.ApproveWith, set.approveWith)
		} else if set.approveWith != nil {
			s.ApproveWith = set.approveWith
		}
		set.changeLimits(s.Limits)
		switch {
		case set.project:
			projectPlugins = append(projectPlugins, set.Plugins...)
		case set.isManaged():
			managedPlugins = append(managedPlugins, set.Plugins...)
		default:
			s.Plugins = append(s.Plugins, set.Plugins...)
		}
	}
	// Each layer's plugins judge what those of a less trusted one leave, so that those cannot undo them.
	s.Plugins = slices.Concat(projectPlugins, s.Plugins, managedPlugins)
	s.Policies, s.Shadows = st.policies(), st.shadows()
}

func override[T any](value, with *T) {
	if with != nil {
		*value = *with
	}
}

func looserPins(mode, than string) bool {
	return slices.Index(pinModes, mode) < slices.Index(pinModes, than)
}

func looserLimit(value, than int64) bool { return than != 0 && (value == 0 || value > than) }

// changeLimits applies a preset and then single values. The strict preset raises nothing.
func (set *rules) changeLimits(current *limits.Set) {
	own, _ := limits.New(set.LimitPreset, set.Limits) // checked as they were read
	for l, name := range limits.Names() {
		_, named := set.Limits[name]
		if !named && limits.Limit(l).IsForServe() {
			continue
		}
		mayLoosen := !set.project && (named || set.LimitPreset == "default")
		if mayLoosen || (named || set.LimitPreset == "strict") && !looserLimit(own[l], current[l]) {
			current[l] = own[l]
		}
	}
}

// policies groups the sources by whose settings they see: the administrator's, the user's, or one project's.
func (st stack) policies() []Policies {
	groups := st.only(scoped.isManaged).groups()
	groups = append(groups, st.only(func(set scoped) bool { return !set.project && !set.isManaged() }).groups()...)
	for _, top := range st.only(func(set scoped) bool { return set.project && !set.ofServer }) {
		groups = append(groups, st.only(func(set scoped) bool { return set.layer == top.layer }).groups()...)
	}
	return groups
}

func (st stack) only(keep func(scoped) bool) stack {
	return slices.DeleteFunc(slices.Clone(st), func(set scoped) bool { return !keep(set) })
}

// groups keeps a server's own sources apart, so that the rest are equal from server to server.
func (st stack) groups() []Policies {
	shared := Policies{Settings: map[string]json.RawMessage{}, Required: map[string]string{}}
	var own []string
	for _, set := range st {
		shared.Project, shared.Managed = set.project, set.isManaged()
		if set.ofServer {
			own = appendNew(own, set.Policies...)
		} else {
			shared.Sources = appendNew(shared.Sources, set.Policies...)
		}
		maps.Copy(shared.Settings, set.Settings)
		shared.BundleKey = cmp.Or(set.BundleKey, shared.BundleKey)
		if set.layer == nil || set.ofServer || set.project && !set.layer.hasServerPolicies {
			for key := range set.Settings {
				shared.Required[key] = cmp.Or(set.layer, &layer{}).path
			}
		}
	}
	var groups []Policies
	if len(shared.Sources) > 0 || len(shared.Settings) > 0 {
		groups = append(groups, shared)
	}
	if own = slices.DeleteFunc(own, func(source string) bool { return slices.Contains(shared.Sources, source) }); len(own) > 0 {
		groups = append(groups, Policies{Sources: own, Settings: shared.Settings, BundleKey: shared.BundleKey, Project: shared.Project, Managed: shared.Managed})
	}
	return groups
}

// appendNew appends the values that the list does not have yet.
func appendNew(list []string, values ...string) []string {
	has := map[string]bool{}
	for _, value := range list {
		has[value] = true
	}
	for _, value := range values {
		if !has[value] {
			list = append(list, value)
		}
		has[value] = true
	}
	return list
}

// applyToPlan gives a plan what holds for all of its servers.
func (st stack) applyToPlan(p *Plan) {
	p.BundlePoll = defaultBundlePoll
	for _, set := range st {
		p.OPA, p.BundlePoll = cmp.Or(set.opa, p.OPA), cmp.Or(set.bundlePoll, p.BundlePoll)
		p.OTLP = cmp.Or(set.otlp, p.OTLP)
		p.RedactRules = appendNew(p.RedactRules, set.RedactRules...)
		p.RedactSkip = appendNew(p.RedactSkip, set.RedactSkip...)
		p.Audit, p.Record, p.Session = cmp.Or(set.Audit, p.Audit), cmp.Or(set.Record, p.Record), cmp.Or(set.Session, p.Session)
		p.AuditArguments = cmp.Or(set.auditArguments, p.AuditArguments)
		p.NameLength = cmp.Or(set.nameLength, p.NameLength)
	}
}
