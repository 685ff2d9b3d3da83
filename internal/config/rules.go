package config

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/mcphost/mcphost/internal/config/dialect"
	"github.com/mcphost/mcphost/internal/config/limits"
	"github.com/mcphost/mcphost/internal/spelling"
)

// rules are what one "mcphost" object says, or the flags. Zero values say nothing.
type rules struct {
	Flags
	node    dialect.Node // absent for flags
	project bool

	// Only a server's object has these.
	lifecycle, sha256 string
	healthInterval    *time.Duration
	maxRestarts       *int
	allowHTTP         *bool

	dryRun, allowOwnFiles *bool
	approveWith           []string
	auditArguments        string        // only at the top of a file
	opa                   *OPA          // only at the top of a file
	otlp                  *OTLP         // only at the top of a file
	bundlePoll            time.Duration // only at the top of a file
	nameLength            int           // only at the top of a file
	serve                 *serveRules   // only at the top of a file
}

// The keys of "mcphost": anywhere, at the top of a file only, and in a server only.
var (
	sharedKeys = []string{"policies", "shadow", "settings", "bundle_key", "plugins", "limits", "limit_preset", "redact", "pins", "dry_run", "allow_own_files", "approve_with", "sandbox"}
	fileKeys   = []string{"redact_rules", "redact_skip", "audit", "audit_arguments", "record", "session", "name_length", "opa", "otlp", "bundle_poll", "serve"}
	serverKeys = []string{"lifecycle", "health_interval", "max_restarts", "sha256", "allow_http"}
	pluginKeys = []string{"path", "name", "sha256", "settings", "secrets"}

	pinModes = []string{"off", "warn", "enforce"} // from loose to tight
)

// A merged name needs room for two hashes, and the protocol allows no more than 128 characters.
const minNameLength, maxNameLength = 32, 128

// rules reads a "mcphost" object, which may have the shared keys and its own.
func (r *reader) rules(n dialect.Node, ownKeys []string) *rules {
	set := &rules{node: n, project: r.project}
	known := slices.Concat(sharedKeys, ownKeys)
	for _, m := range r.object(n) {
		switch {
		case slices.Contains(known, m.Name):
			r.rule(set, m.Name, m.Value)
		case slices.Contains(fileKeys, m.Name):
			r.mistake(m.Key, `%q holds for all servers; move it to the "mcphost" object at the top of the file`, m.Name)
		case slices.Contains(serverKeys, m.Name):
			r.mistake(m.Key, `%q is about one server; move it to a "mcphost" object in that server's entry`, m.Name)
		default:
			r.mistake(m.Key, `"mcphost" has no key %q; %s`, m.Name, spelling.Suggest(m.Name, known))
		}
	}
	if slices.Equal(ownKeys, serverKeys) {
		r.checkLimitScope(n)
	}
	return set
}

func (r *reader) rule(set *rules, key string, n dialect.Node) {
	switch key {
	case "policies":
		for _, source := range r.array(n) {
			set.Policies = append(set.Policies, r.policy(source))
		}
	case "shadow":
		for _, source := range r.array(n) {
			set.Shadow = append(set.Shadow, r.policy(source))
		}
	case "settings":
		set.Settings = map[string]json.RawMessage{}
		for _, m := range r.object(n) {
			set.Settings[m.Name] = r.json(m.Value)
		}
	case "bundle_key":
		set.BundleKey = r.file(n)
	case "plugins":
		for _, plugin := range r.array(n) {
			set.Plugins = append(set.Plugins, r.plugin(plugin))
		}
	case "limits":
		set.Limits = r.limits(n)
	case "limit_preset":
		set.LimitPreset = r.choice(n, "default", "strict")
	case "redact":
		set.Redact = r.boolean(n)
	case "pins":
		set.Pins = r.choice(n, pinModes...)
	case "allow_own_files":
		set.allowOwnFiles = r.boolean(n)
	case "sandbox":
		set.Sandbox = r.sandbox(n)
	case "dry_run":
		set.dryRun = r.boolean(n)
	case "approve_with":
		for _, way := range r.array(n) {
			set.approveWith = append(set.approveWith, r.choice(way, "client", "page", "terminal", "script"))
		}
		if n.Kind() == '[' && set.approveWith == nil {
			r.mistake(n, "with this empty, nothing could be approved; list some of client, page, terminal and script")
		}
	case "redact_rules":
		for _, file := range r.array(n) {
			set.RedactRules = append(set.RedactRules, r.file(file))
		}
	case "redact_skip":
		for _, rule := range r.array(n) {
			set.RedactSkip = append(set.RedactSkip, r.literal(rule))
		}
	case "audit":
		set.Audit = r.text(n)
		if set.Audit != "off" {
			set.Audit = r.outputFile(n, set.Audit, auditOff)
		}
	case "audit_arguments":
		set.auditArguments = r.choice(n, "targets", "digest", "full")
	case "record":
		set.Record = r.outputFile(n, r.text(n), recordOff)
	case "session":
		set.Session = r.text(n)
	case "name_length":
		set.nameLength = *cmp.Or(r.count(n), new(minNameLength))
		if set.nameLength < minNameLength || set.nameLength > maxNameLength {
			r.mistake(n, "this must be from %d to %d", minNameLength, maxNameLength)
		}
	case "serve":
		set.serve = r.serve(n)
	case "opa":
		set.opa = r.opa(n)
	case "otlp":
		set.otlp = r.otlp(n)
	case "bundle_poll":
		set.bundlePoll = r.bundlePoll(n)
	case "lifecycle":
		set.lifecycle = r.choice(n, "eager", "lazy")
	case "health_interval":
		set.healthInterval = r.interval(n)
	case "max_restarts":
		set.maxRestarts = r.count(n)
	case "sha256":
		set.sha256 = r.sha256(n)
	case "allow_http":
		set.allowHTTP = r.boolean(n)
	}
}

func (r *reader) policy(n dialect.Node) string {
	source := r.text(n)
	if source != "" && !strings.HasPrefix(source, "builtin:") && !IsURL(source) {
		source = r.ownPath(source)
		r.bind(source, policyDigest)
	}
	return source
}

func (r *reader) outputFile(n dialect.Node, path, off string) string {
	if err := checkOutputFile(path, off); err != nil {
		r.mistake(n, "%v", err)
	}
	return r.ownPath(path)
}

func (r *reader) file(n dialect.Node) string {
	path := r.ownPath(r.text(n))
	r.bind(path, fileDigest)
	return path
}

func (r *reader) plugin(n dialect.Node) (p Plugin) {
	switch {
	case n.Kind() == '"':
		p.Path = r.file(n)
	case !n.Get("path").IsSet():
		r.mistake(n, `a plugin is a file's name, or an object such as {"path": "filter.wasm", "settings": {}}`)
	}
	for _, m := range n.Members() {
		switch m.Name {
		case "path":
			p.Path = r.file(m.Value)
		case "name":
			p.Name = r.literal(m.Value)
		case "sha256":
			p.SHA256 = r.sha256(m.Value)
		case "settings":
			p.Settings = r.json(m.Value)
		case "secrets":
			p.Secrets = *cmp.Or(r.boolean(m.Value), new(false))
		default:
			r.mistake(m.Key, "a plugin has no key %q; %s", m.Name, spelling.Suggest(m.Name, pluginKeys))
		}
	}
	if digest := r.digests[p.Path]; p.SHA256 == "" && digest != unreadable {
		p.SHA256 = digest // so that a project's plugin cannot change between the check and its use
	}
	return p
}

func (r *reader) limits(n dialect.Node) map[string]string {
	values := map[string]string{}
	for _, m := range r.object(n) {
		if !slices.Contains(limits.Names(), m.Name) {
			r.mistake(m.Key, "there is no limit %q; %s", m.Name, spelling.Suggest(m.Name, limits.Names()))
		} else if r.is(m.Value, `"0`, `a number, or a string such as "16MiB", "30s" or "off"`) {
			value := map[string]string{m.Name: m.Value.Text()}
			if _, err := limits.New("", value); err != nil {
				r.mistake(m.Value, "%w", err)
				continue
			}
			maps.Copy(values, value)
		}
	}
	return values
}

func (r *reader) interval(n dialect.Node) *time.Duration {
	interval, err := time.ParseDuration(n.Text())
	if n.Text() != "off" && (err != nil || interval <= 0) {
		r.mistake(n, `this must be a time such as "30s", or "off"`)
	}
	return &interval
}

func (r *reader) sha256(n dialect.Node) string {
	digest := strings.ToLower(n.Text())
	if n.Kind() != '"' || len(digest) != 64 || strings.Trim(digest, "0123456789abcdef") != "" {
		r.mistake(n, "this must be a SHA-256 digest: a string of 64 hex digits, as sha256sum prints it")
	}
	return digest
}
