package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcphost/mcphost/internal/config/dialect"
	"github.com/mcphost/mcphost/internal/spelling"
	"github.com/mcphost/mcphost/internal/transport/sandbox/egress"
)

// A Sandbox bounds what a server's processes can reach. In Flags, an empty Mode says nothing.
type Sandbox struct {
	Mode        string // SandboxOff, SandboxLearn or SandboxOn
	Read, Write []string
	Net         []string
	Secrets     map[string][]string // by variable, the hosts that may see its value
}

// The modes of a sandbox.
const (
	SandboxOff   = "off"
	SandboxLearn = "learn" // it reports what it would refuse
	SandboxOn    = "on"
)

var (
	sandboxModes = []string{SandboxOff, SandboxLearn, SandboxOn} // from loose to tight
	sandboxKeys  = []string{"mode", "read", "write", "net", "secrets"}
)

// Active reports whether the mode is learn or on.
func (s *Sandbox) Active() bool { return s.Mode == SandboxLearn || s.Mode == SandboxOn }

func (s *Sandbox) hasGrants() bool { return len(s.Read)+len(s.Write)+len(s.Net)+len(s.Secrets) > 0 }

// wanted reports whether one layer, taken alone, asks for a sandbox.
func (s *Sandbox) wanted() bool { return s.Active() || s.Mode == "" && s.hasGrants() }

// Sandboxed reports whether the server runs in a sandbox. A remote one has no process to put there.
func (s *Server) Sandboxed() bool { return s.Remote == nil && s.Sandbox.Active() }

// CheckSandboxMode says what is wrong with a value of --sandbox.
func CheckSandboxMode(mode string) error {
	if !slices.Contains(sandboxModes, mode) {
		return errors.New("--sandbox takes on, learn or off, as in: mcphost --sandbox on -- COMMAND")
	}
	return nil
}

// resolve checks the sandbox of the flags, and makes its paths absolute.
func (s *Sandbox) resolve() error {
	var errs []error
	if s.Mode != "" {
		errs = append(errs, CheckSandboxMode(s.Mode))
	}
	paths := func(flag string, given []string) (absolute []string) {
		for _, text := range given {
			path, err := flagPath(text)
			if err != nil {
				errs = append(errs, fmt.Errorf("%s: %w", flag, err))
			}
			absolute = append(absolute, path)
		}
		return absolute
	}
	s.Read, s.Write = paths("--sandbox-read", s.Read), paths("--sandbox-write", s.Write)
	for _, host := range s.Net {
		if err := checkNetGrant(host); err != nil {
			errs = append(errs, fmt.Errorf("--sandbox-net: %w", err))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(s.Secrets)) {
		if err := checkSecret(name, s.Secrets[name]); err != nil {
			errs = append(errs, fmt.Errorf("--sandbox-secret: %w", err))
		}
	}
	return errors.Join(errs...)
}

// flagPath does to a path what a shell would, since clients start mcphost without one.
func flagPath(text string) (string, error) {
	v := flagVariables()
	defer v.forLater()()
	expanded, errs := v.expand(text)
	if err := errors.Join(errs...); err != nil {
		return "", err
	}
	if err := checkGrantedPath(expanded.text); err != nil {
		return "", err
	}
	return filepath.Abs(ExpandHome(expanded.text))
}

// checkGrantedPath refuses text that was not meant as one path, unless a file has that very name.
func checkGrantedPath(text string) error {
	path := ExpandHome(text)
	if _, err := os.Lstat(path); err == nil {
		return nil
	}
	switch {
	case strings.TrimSpace(path) == "":
		return errors.New("the path is empty; name a file or a folder")
	case path != strings.TrimSpace(path), strings.ContainsAny(path[:1], `"'`):
		return fmt.Errorf("%q has spaces or quotes around it; remove them", text)
	case strings.HasPrefix(path, "-"):
		return fmt.Errorf("%q is no path; name a file or a folder", text)
	case strings.ContainsAny(path, "*?"):
		return fmt.Errorf("%q is a pattern; name the folder, which grants all that is in it", text)
	case strings.HasPrefix(path, "$") && !strings.HasPrefix(path, callerMark), strings.HasPrefix(path, "%"):
		return fmt.Errorf("%q is not expanded; write ~ for your home folder, or ${NAME} for a variable", text)
	case strings.HasPrefix(path, "~"):
		return fmt.Errorf("%q is not expanded; write ~/ for your home folder, or give the whole path", text)
	case strings.HasPrefix(path, "file:"):
		return fmt.Errorf("%q is a URL; give the path alone", text)
	case looksLikeList(path):
		return fmt.Errorf("%q looks like several paths; give each by itself", text)
	}
	return nil
}

func looksLikeList(path string) bool {
	rest := path[len(filepath.VolumeName(path)):]
	return strings.Contains(rest, ",") || slices.ContainsFunc([]string{":/", ":~", ":.", ";/", ";~", " /", " ~/"}, func(joint string) bool {
		return strings.Contains(rest, joint)
	})
}

func checkNetGrant(host string) error {
	_, err := egress.ParseGrant(host)
	return err
}

// checkSecret quotes nothing that may be the secret's value, which people put in the place of a host.
func checkSecret(name string, hosts []string) error {
	if slices.ContainsFunc(hosts, func(host string) bool { return len(host) >= 16 && !strings.ContainsAny(host, ".:") }) {
		return errors.New("a secret takes the host that may see it, as in GITHUB_TOKEN=api.github.com; its value belongs in the server's environment")
	}
	_, err := egress.ParseSecret(name, hosts)
	return err
}

// sandbox reads the object under "sandbox".
func (r *reader) sandbox(n dialect.Node) (s Sandbox) {
	if !r.is(n, "{", `an object, such as {"mode": "on"} or {"write": ["~/notes"]}`) {
		return s
	}
	for _, m := range n.Members() {
		switch m.Name {
		case "mode":
			s.Mode = r.choice(m.Value, sandboxModes...)
		case "read":
			s.Read = r.grantedPaths(m.Value)
		case "write":
			s.Write = r.grantedPaths(m.Value)
		case "net":
			s.Net = r.grants(m.Value, func(host string) (string, error) { return host, checkNetGrant(host) })
		case "secrets":
			s.Secrets = r.sandboxSecrets(m.Value)
		default:
			r.mistake(m.Key, `"sandbox" has no key %q; %s`, m.Name, spelling.Suggest(m.Name, sandboxKeys))
		}
	}
	return s
}

// grants reads an array of strings, each of which parse checks and completes.
func (r *reader) grants(n dialect.Node, parse func(string) (string, error)) (grants []string) {
	for _, element := range r.array(n) {
		problems := len(r.problems)
		text := r.text(element)
		if element.Kind() != '"' || element.Text() == "" || len(r.problems) > problems {
			continue
		}
		grant, err := parse(text)
		if err != nil {
			r.mistake(element, "%w", err)
		}
		grants = append(grants, grant)
	}
	return grants
}

func (r *reader) grantedPaths(n dialect.Node) []string {
	defer r.forLater()()
	return r.grants(n, r.grantedPath)
}

func (r *reader) grantedPath(text string) (string, error) {
	path := filepath.Clean(r.ownPath(text))
	if _, err := os.Lstat(path); err == nil && text != "" {
		return path, nil
	}
	return path, checkGrantedPath(text)
}

func (r *reader) sandboxSecrets(n dialect.Node) map[string][]string {
	r.is(n, "{", `an object, such as {"GITHUB_TOKEN": ["api.github.com"]}`)
	secrets := map[string][]string{}
	for _, m := range n.Members() {
		problems := len(r.mistakes) + len(r.problems)
		secrets[m.Name] = r.grants(m.Value, func(host string) (string, error) { return host, nil })
		if err := checkSecret(m.Name, secrets[m.Name]); err != nil && problems == len(r.mistakes)+len(r.problems) {
			r.mistake(m.Key, "%w", err)
		}
	}
	return secrets
}

// isOurSandbox tells mcphost's "sandbox" from the key of that name that some clients have.
func isOurSandbox(n dialect.Node) bool {
	return slices.ContainsFunc(n.Members(), func(m dialect.Member) bool {
		return m.Name == "mode" && slices.Contains(sandboxModes, m.Value.Text()) || m.Name != "mode" && slices.Contains(sandboxKeys, m.Name)
	})
}

func looserSandbox(mode, than string) bool {
	return slices.Index(sandboxModes, mode) < slices.Index(sandboxModes, than)
}

// sandboxFor adds up the sandbox of a server, or with nil what holds for any server. The
// grants add up, and the last mode that is named wins. A project's grants reach only the
// servers that it defines, and its mode can only tighten.
func (st stack) sandboxFor(server *entry) Sandbox {
	var sum Sandbox
	userLearns := false
	for _, set := range st {
		own := set.Sandbox
		if own.Mode != "" && !set.project {
			userLearns = own.Mode == SandboxLearn
		}
		if set.project && (server == nil || set.layer.byName[server.Name] != server) {
			own = Sandbox{Mode: own.Mode}
		}
		switch {
		case own.Mode != "" && (!set.project || !looserSandbox(own.Mode, sum.mode())):
			sum.Mode = own.Mode
		case set.layer == nil && own.hasGrants() && !userLearns: // a flag must not be without effect
			sum.Mode = SandboxOn
		}
		sum.Read, sum.Write, sum.Net = appendNew(sum.Read, own.Read...), appendNew(sum.Write, own.Write...), appendNew(sum.Net, own.Net...)
		for name, hosts := range own.Secrets {
			sum.addSecret(name, hosts)
		}
	}
	sum.Mode = sum.mode()
	return sum
}

func (s *Sandbox) addSecret(name string, hosts []string) {
	if s.Secrets == nil {
		s.Secrets = map[string][]string{}
	}
	s.Secrets[name] = appendNew(s.Secrets[name], hosts...)
}

func (s *Sandbox) mode() string {
	if s.Mode == "" && s.hasGrants() {
		return SandboxOn
	}
	return cmp.Or(s.Mode, SandboxOff)
}

// checkSandbox reports where a project's file would loosen the user's sandbox.
func (l *layer) checkSandbox(below []*layer) {
	check := func(set *rules, before Sandbox) {
		n := set.node.Get("sandbox")
		if set.Sandbox.Mode != "" && looserSandbox(set.Sandbox.Mode, before.Mode) {
			l.mistake(n.Get("mode"), "%q is looser than %q; %s", set.Sandbox.Mode, before.Mode, onlyTighten)
		}
		for _, m := range n.Get("secrets").Members() {
			allowed := before.Secrets[m.Name]
			if hosts := set.Sandbox.Secrets[m.Name]; len(narrow(allowed, hosts)) < len(hosts) {
				l.mistake(m.Key, "your own file keeps this secret for %s; %s", strings.Join(allowed, ", "), onlyTighten)
			}
		}
	}
	check(l.top, stackFor(below, nil).sandboxFor(nil))
	if l.top.Sandbox.hasGrants() && !slices.ContainsFunc(l.entries, func(e *entry) bool { return e.defines }) {
		l.mistake(l.top.node.Get("sandbox"), onlyOwnGrants)
	}
	for _, e := range l.entries {
		before := stackFor(below, e).sandboxFor(e)
		if looserSandbox(before.Mode, l.top.Sandbox.Mode) {
			before.Mode = l.top.Sandbox.Mode
		}
		check(e.rules, before)
		if e.rules.Sandbox.hasGrants() && !e.defines {
			l.mistake(e.rules.node.Get("sandbox"), onlyOwnGrants)
		}
	}
}

const onlyOwnGrants = `a project grants only to the servers that it defines; keep only "mode", or move the grants to your own config.jsonc`

// holdSandbox leaves a server only the managed grants, if the managed rules confine it. A user may
// add a secret for a host among those.
func (p *Plan) holdSandbox(s *Server, floor Sandbox) {
	wanted := s.Sandbox
	if floor.Mode == SandboxLearn && !wanted.Active() {
		s.Sandbox.Mode = SandboxLearn
		p.overrule("the sandbox mode " + wanted.Mode)
	}
	if floor.Mode != SandboxOn {
		return
	}
	s.Sandbox = floor
	if s.Remote != nil {
		return
	}
	if wanted.Mode != SandboxOn {
		p.overrule("the sandbox mode " + wanted.Mode)
	}
	moreGrants := len(wanted.Read)+len(wanted.Write)+len(wanted.Net) > len(floor.Read)+len(floor.Write)+len(floor.Net)
	for _, name := range slices.Sorted(maps.Keys(wanted.Secrets)) {
		switch hosts := wanted.Secrets[name]; {
		case floor.Secrets[name] != nil:
			moreGrants = moreGrants || len(hosts) > len(floor.Secrets[name])
		case !slices.ContainsFunc(hosts, func(host string) bool { return !slices.Contains(floor.Net, host) }):
			s.Sandbox.addSecret(name, hosts)
		default: // to leave it out would give the server the real value
			s.Problem = errors.Join(s.Problem, fmt.Errorf("the secret %s is for a host that %s does not grant; remove it, or ask an administrator", name, p.Managed.File))
		}
	}
	if moreGrants {
		p.overrule("another sandbox grant")
	}
}

// fitToSandbox gives a server the environment that goes with its sandbox.
func (st stack) fitToSandbox(s *Server, e *entry) {
	if s.Remote != nil {
		if slices.ContainsFunc(st, func(set scoped) bool { return set.ofServer && set.Sandbox.wanted() }) {
			s.Problem = errors.Join(s.Problem, errors.New(`it is remote, so it has no process to confine; remove its "sandbox"`))
		}
		return
	}
	if !s.Sandbox.Active() {
		return
	}
	// A secret at the top of a file protects the servers that have the variable, and gives it to no other.
	var required, passed []string
	for _, set := range st {
		names := slices.Collect(maps.Keys(set.Sandbox.Secrets))
		if set.ofServer {
			required = append(required, names...)
		}
		if set.ofServer || set.layer == nil {
			passed = append(passed, names...)
		}
	}
	s.ownVariables = slices.Concat(e.sets, passed)
	if s.Env != nil {
		s.Env = minimalEnvironment(s.Env, s.ownVariables)
	}
	if s.reread != nil { // its secrets are known only for each caller
		return
	}
	for _, name := range slices.Sorted(maps.Keys(s.Sandbox.Secrets)) {
		if value := s.Getenv(name); value != "" {
			s.Given = append(s.Given, "SECRET="+value) // whatever its own name is
			continue
		}
		delete(s.Sandbox.Secrets, name)
		if slices.Contains(required, name) {
			s.Problem = errors.Join(s.Problem, unsetSecret(name))
		}
	}
}

func unsetSecret(name string) error {
	if name != strings.ToUpper(name) && len(name) >= 16 { // a shell may have put the value in its place
		name = name[:4] + "…"
	}
	return fmt.Errorf(`the sandbox's secret %s has no value; set that variable where mcphost starts, or in the server's "env"`, name)
}

// Getenv returns the value of a variable in the server's environment.
func (s *Server) Getenv(name string) string {
	if s.Env == nil {
		return os.Getenv(name)
	}
	for _, variable := range slices.Backward(s.Env) {
		if value, ok := strings.CutPrefix(variable, name+"="); ok {
			return value
		}
	}
	return ""
}

// harmlessVariables are those that a sandboxed server inherits, along with LC_*.
var harmlessVariables = []string{
	"PATH", "HOME", "TMPDIR", "USER", "LOGNAME", "SHELL", "TERM", "LANG", "LANGUAGE", "TZ",
	"SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS",
}

func minimalEnvironment(env, named []string) []string {
	return slices.DeleteFunc(slices.Clone(env), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return !slices.Contains(named, name) && !slices.Contains(harmlessVariables, name) && !strings.HasPrefix(name, "LC_")
	})
}

// checkSandboxFlags reports a sandbox flag that would be without effect on a plan's servers.
func (p *Plan) checkSandboxFlags(flags *Flags) error {
	var local, remote []Server
	for _, s := range p.Servers {
		if s.Enabled && s.Remote != nil {
			remote = append(remote, s)
		} else if s.Enabled {
			local = append(local, s)
		}
	}
	if !flags.Sandbox.wanted() {
		return nil
	}
	if len(local) == 0 && len(remote) > 0 {
		return fmt.Errorf("the sandbox confines a server's processes, and %s is remote; leave out the --sandbox flags", remote[0].Name)
	}
	for _, s := range remote {
		p.Notices = append(p.Notices, fmt.Sprintf("%s is remote, so the sandbox does not apply to it", s.Name))
	}
	var errs []error
	for _, name := range slices.Sorted(maps.Keys(flags.Sandbox.Secrets)) {
		if len(local) > 0 && !flags.SecretsComeLater && !slices.ContainsFunc(local, func(s Server) bool { return s.Problem != nil || s.Sandbox.Secrets[name] != nil }) {
			errs = append(errs, unsetSecret(name))
		}
	}
	return errors.Join(errs...)
}
