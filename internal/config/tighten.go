package config

import (
	"slices"

	"github.com/pelletier/go-toml/v2"

	"github.com/mcphost/mcphost/internal/config/dialect"
	"github.com/mcphost/mcphost/internal/config/limits"
)

const onlyTighten = "a project's file can only tighten the rules, so remove this or move it to your own config.jsonc"

// checkTightens reports where a project's file would loosen the rules of the layers below it.
func (l *layer) checkTightens(below []*layer) {
	l.checkRules(l.top, stackFor(below, nil))
	l.checkSandbox(below)
	for _, e := range l.entries {
		under := append(stackFor(below, e), scoped{l.top, false, l})
		l.checkRules(e.rules, under)
		if len(e.rules.Settings) > 0 && len(e.rules.Policies)+len(l.top.Policies) == 0 {
			l.mistake(e.rules.node.Get("settings"), onlyOwnSettings)
		}
		for _, key := range []string{"health_interval", "max_restarts", "allow_http"} {
			if m := e.rules.node.Member(key); m.Value.IsSet() && !e.defines {
				l.mistake(m.Key, "a project sets %q only for the servers that it defines; remove it", key)
			}
		}
	}
	if len(l.top.Settings) > 0 && len(l.top.Policies) == 0 && !l.hasServerPolicies {
		l.mistake(l.top.node.Get("settings"), onlyOwnSettings)
	}
}

const onlyOwnSettings = `a project's settings reach only its own policies, and it names none; add "policies", or move the settings to your own config.jsonc`

func (l *layer) checkRules(set *rules, under stack) {
	var before Server
	under.applyTo(&before)
	for _, m := range set.node.Members() {
		switch {
		case slices.Contains([]string{"redact_skip", "audit", "audit_arguments", "record", "session", "serve", "opa", "otlp", "shadow", "bundle_poll"}, m.Name):
			l.mistake(m.Key, "%q is yours to set; %s", m.Name, onlyTighten)
		case m.Name == "redact" && m.Value.Kind() == 'f', (m.Name == "dry_run" || m.Name == "allow_own_files") && m.Value.Kind() == 't',
			m.Name == "limit_preset" && set.LimitPreset == "default":
			l.mistake(m.Key, "%q would let more through; %s", m.Name, onlyTighten)
		case m.Name == "approve_with" && len(narrow(before.ApproveWith, set.approveWith)) < len(set.approveWith):
			l.mistake(m.Key, "this adds to %q, which your own file allows; %s", before.ApproveWith, onlyTighten)
		case m.Name == "pins" && set.Pins != "" && looserPins(set.Pins, before.Pins):
			l.mistake(m.Key, "%q is looser than %q; %s", set.Pins, before.Pins, onlyTighten)
		}
	}
	for _, plugin := range set.node.Get("plugins").Elements() {
		if m := plugin.Member("secrets"); m.Value.Kind() == 't' {
			l.mistake(m.Key, `"secrets" would let this plugin uncover them; %s`, onlyTighten)
		}
	}
	if set.sha256 != "" && before.SHA256 != "" && set.sha256 != before.SHA256 {
		l.mistake(set.node.Get("sha256"), "this is not the digest that your own file requires; %s", onlyTighten)
	}
	own, _ := limits.New("", set.Limits) // checked as they were read
	for i, name := range limits.Names() {
		if _, named := set.Limits[name]; named && looserLimit(own[i], before.Limits[i]) {
			l.mistake(set.node.Get("limits").Get(name), "this is looser than %s; %s", before.Limits.Describe(limits.Limit(i)), onlyTighten)
		}
	}
	for i, path := range set.RedactRules {
		if weakensOtherRules(path) {
			l.mistake(set.node.Get("redact_rules").Elements()[i], "this file disables rules, or has an allow-list outside a rule of its own; %s", onlyTighten)
		}
	}
}

// narrow returns those of wanted that are allowed. A nil list allows all.
func narrow(allowed, wanted []string) []string {
	return slices.DeleteFunc(slices.Clone(wanted), func(way string) bool { return allowed != nil && !slices.Contains(allowed, way) })
}

// weakensOtherRules reports whether a file of secret rules can do more than add some.
// One that cannot be read is refused when it is loaded.
func weakensOtherRules(path string) bool {
	type rule struct{ Regex string }
	var file struct {
		Extend     struct{ DisabledRules []string }
		Rules      []rule
		Allowlist  *struct{}
		Allowlists []struct{}
	}
	content, _ := dialect.ReadFile(path)
	_ = toml.Unmarshal([]byte(dialect.Decode(content)), &file)
	return len(file.Extend.DisabledRules)+len(file.Allowlists) > 0 || file.Allowlist != nil || slices.Contains(file.Rules, rule{})
}
