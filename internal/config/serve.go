package config

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/mcphost/mcphost/internal/config/dialect"
	"github.com/mcphost/mcphost/internal/config/limits"
	"github.com/mcphost/mcphost/internal/spelling"
)

// DefaultListen is where mcphost serve listens unless it is told otherwise.
const DefaultListen = "127.0.0.1:8627"

const defaultMemory = 24 * time.Hour

var (
	serveKeys = []string{"listen", "url", "tls", "oidc", "keys", "origins", "memory", "store"}
	tlsKeys   = []string{"cert", "key"}
	oidcKeys  = []string{"issuer", "audience", "scopes", "groups_claim"}
)

// ServeFlags are the flags that only mcphost serve has.
type ServeFlags struct {
	Listen string
	NoAuth bool
}

// Serve says how a plan is offered to many callers over HTTP.
type Serve struct {
	Listen  string
	URL     string // as clients know the endpoint; empty if that is the loopback address
	TLS     TLS
	OIDC    *OIDC
	Keys    string // the keys file; empty for the one in the state folder
	NoAuth  bool
	Origins []string // of the web pages that may call, in lower case and without a default port

	Memory time.Duration // how long a caller's history lasts; zero for no end
	Store  string        // the URL of a PostgreSQL database; empty for files

	oidcOrigin string // the file that names OIDC
}

// TLS has either a certificate and its key, or Proxy, or nothing.
type TLS struct {
	Cert, Key string
	Proxy     bool // something in front of mcphost ends TLS
}

// OIDC names the identity provider whose access tokens are accepted.
type OIDC struct {
	Issuer      string
	Audience    string   // empty for the endpoint's URL
	Scopes      []string // a token must have all of them
	GroupsClaim string   // empty for "groups"
}

// serveRules are what one file's "serve" object says.
type serveRules struct {
	Serve
	memory *time.Duration
	// problem stops only mcphost serve, since other commands seldom have its variables.
	problem, keysProblem error
	given                []string
}

func (r *reader) serve(n dialect.Node) *serveRules {
	r = r.newReader()
	s := new(serveRules)
	for _, m := range r.known(n, "serve", serveKeys) {
		switch m.Name {
		case "listen":
			s.Listen = r.checked(m.Value, func(address string) (string, error) { return address, checkListen(address) })
		case "url":
			s.URL = r.checked(m.Value, endpointURL)
		case "tls":
			s.TLS = r.tls(m.Value)
		case "oidc":
			s.OIDC, s.oidcOrigin = r.oidc(m.Value), r.path
		case "keys":
			before := len(r.problems)
			s.Keys = r.ownPath(r.text(m.Value))
			s.keysProblem = errors.Join(r.problems[before:]...)
		case "origins":
			for _, origin := range r.array(m.Value) {
				s.Origins = append(s.Origins, r.checked(origin, ParseOrigin))
			}
		case "memory":
			s.memory = r.interval(m.Value)
		case "store":
			s.Store = r.checked(m.Value, storeURL)
			r.given = append(r.given, "DATABASE_URL="+s.Store)
		}
	}
	s.problem, s.given = errors.Join(r.problems...), r.given
	return s
}

// known returns the members of an object that have one of these keys. Any other is a mistake.
func (r *reader) known(n dialect.Node, name string, keys []string) (members []dialect.Member) {
	for _, m := range r.object(n) {
		if slices.Contains(keys, m.Name) {
			members = append(members, m)
		} else {
			r.mistake(m.Key, "%q has no key %q; %s", name, m.Name, spelling.Suggest(m.Name, keys))
		}
	}
	return members
}

// checked returns a string with its variables expanded, in the form that parse gives it.
func (r *reader) checked(n dialect.Node, parse func(string) (string, error)) string {
	before := len(r.problems)
	text := strings.TrimSpace(r.text(n))
	if n.Kind() != '"' || len(r.problems) > before {
		return ""
	}
	text, err := parse(text)
	if err != nil {
		r.problem(n, "%w", err)
	}
	return text
}

// storeURL refuses an empty one, as from a missing secret, since each replica would then keep quotas of its own.
func storeURL(text string) (string, error) {
	if text == "" {
		return "", errors.New(`it is empty; give the URL of a PostgreSQL database, or remove "store" to keep state in files`)
	}
	return text, nil
}

func (r *reader) tls(n dialect.Node) TLS {
	if n.Kind() == '"' && n.Text() == "proxy" {
		return TLS{Proxy: true}
	}
	if n.Kind() == '{' {
		r.known(n, "tls", tlsKeys)
	}
	if !n.Get("cert").IsSet() || !n.Get("key").IsSet() {
		r.mistake(n, `this must be {"cert": FILE, "key": FILE}, or "proxy" if a load balancer ends TLS`)
		return TLS{}
	}
	return TLS{Cert: r.ownPath(r.text(n.Get("cert"))), Key: r.ownPath(r.text(n.Get("key")))}
}

func (r *reader) oidc(n dialect.Node) *OIDC {
	o := new(OIDC)
	for _, m := range r.known(n, "oidc", oidcKeys) {
		switch m.Name {
		case "issuer":
			o.Issuer = r.checked(m.Value, func(issuer string) (string, error) {
				_, err := SecureURL(issuer)
				return issuer, err // tokens must spell it the same way
			})
		case "audience":
			o.Audience = r.text(m.Value)
		case "scopes":
			for _, scope := range r.array(m.Value) {
				o.Scopes = append(o.Scopes, r.checked(scope, clientScope))
			}
		case "groups_claim":
			o.GroupsClaim = r.literal(m.Value)
		}
	}
	if n.Kind() == '{' && !n.Get("issuer").IsSet() {
		r.mistake(n, `this needs "issuer", the URL of your identity provider`)
	}
	return o
}

// clientScope checks a scope that every MCP client is told to ask for.
func clientScope(name string) (string, error) {
	if name == "mcphost.approve" || name == "mcphost.admin" {
		return "", fmt.Errorf("every MCP client would ask for %s, and an agent could then give approvals with its token; remove it", name)
	}
	return name, CheckScope(name)
}

// CheckScope refuses a name that OAuth does not allow for a scope.
func CheckScope(name string) error {
	if name == "" || strings.ContainsFunc(name, func(r rune) bool { return r <= ' ' || r > '~' || r == '"' || r == '\\' }) {
		return fmt.Errorf("%q is not one scope; give each by itself, in ASCII and without spaces or quotes", name)
	}
	return nil
}

// IsLoopback reports whether a host name or address can only mean this machine.
func IsLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && address.Unmap().IsLoopback()
}

// SecureURL parses a URL that must be https, or http on loopback.
func SecureURL(text string) (*url.URL, error) {
	u, err := url.Parse(text)
	switch {
	case err != nil || u.Hostname() == "" || u.Scheme != "https" && u.Scheme != "http" || u.User != nil || u.Fragment != "":
		return nil, errors.New("this must be a URL that starts with https://, and has no user name or #")
	case u.Scheme == "http" && !IsLoopback(u.Hostname()):
		return nil, errors.New("plain http is allowed only on loopback; use https")
	}
	return u, nil
}

func endpointURL(text string) (string, error) {
	u, err := SecureURL(text)
	switch {
	case err != nil:
		return "", err
	case u.RawQuery != "" || u.ForceQuery:
		return "", errors.New("the endpoint's URL cannot have a query; remove the ? and what follows it")
	case u.Path == "" || u.Path == "/":
		u.Path = "/mcp"
	}
	return originOf(u) + u.EscapedPath(), nil
}

// ParseOrigin returns a web origin as browsers send it.
func ParseOrigin(text string) (string, error) {
	u, err := url.Parse(text)
	if err != nil || u.Scheme == "" || u.Hostname() == "" || u.User != nil || strings.Trim(u.RequestURI(), "/") != "" || strings.Contains(text, "*") {
		return "", errors.New("this must be one origin such as https://app.example.com, with no path and no *")
	}
	if u.Scheme == "http" && !IsLoopback(u.Hostname()) {
		return "", errors.New("plain http is allowed only on loopback; use https")
	}
	return originOf(u), nil
}

func originOf(u *url.URL) string {
	usualPort := map[string]string{"http": ":80", "https": ":443"}[u.Scheme]
	return u.Scheme + "://" + strings.TrimSuffix(strings.ToLower(u.Host), usualPort)
}

func checkListen(address string) error {
	_, port, err := net.SplitHostPort(address)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	if err != nil {
		return fmt.Errorf("%q is not an address to listen on; write HOST:PORT, such as %s, or :PORT for every interface", address, DefaultListen)
	}
	return nil
}

// checkLimitScope refuses, in one server's entry, the limits that count across all servers.
func (r *reader) checkLimitScope(n dialect.Node) {
	for _, l := range []limits.Limit{limits.Sessions, limits.Processes, limits.ProcessesPerCaller, limits.RequestsPerSecond} {
		if m := n.Get("limits").Member(l.String()); m.Value.IsSet() {
			r.mistake(m.Key, `%q holds for all servers; move it to "limits" in the "mcphost" object at the top of the file`, m.Name)
		}
	}
}

// LoadKeySettings returns what the files say about who may call. It needs neither a server
// nor the variables in the other settings, since a key is often made from another shell.
func LoadKeySettings(file string) (s Serve, _ error) {
	f := readFiles(&Flags{File: ExpandHome(file)})
	if err := errors.Join(f.errs...); err != nil {
		return s, err
	}
	for _, l := range f.layers {
		if said := l.top.serve; said != nil {
			if said.keysProblem != nil {
				return s, said.keysProblem
			}
			s.OIDC, s.Keys = cmp.Or(said.OIDC, s.OIDC), cmp.Or(said.Keys, s.Keys)
		}
	}
	return s, nil
}

// applyToServe gives a plan what the files and flags say about serving it.
func (st stack) applyToServe(p *Plan, flags ServeFlags) error {
	s := &Serve{Memory: defaultMemory, NoAuth: flags.NoAuth}
	for _, set := range st {
		said := set.serve
		if said == nil {
			continue
		}
		if said.problem != nil {
			return said.problem
		}
		s.Listen, s.URL, s.TLS = cmp.Or(said.Listen, s.Listen), cmp.Or(said.URL, s.URL), cmp.Or(said.TLS, s.TLS)
		s.OIDC, s.Keys, s.Store = cmp.Or(said.OIDC, s.OIDC), cmp.Or(said.Keys, s.Keys), cmp.Or(said.Store, s.Store)
		s.oidcOrigin = cmp.Or(said.oidcOrigin, s.oidcOrigin)
		s.Origins = appendNew(s.Origins, said.Origins...)
		override(&s.Memory, said.memory)
		p.Own.Given = append(p.Own.Given, said.given...)
	}
	s.Listen = cmp.Or(flags.Listen, s.Listen, DefaultListen)
	p.Serve = s
	if err := checkListen(s.Listen); err != nil {
		return fmt.Errorf("--listen: %w", err)
	}
	return s.check()
}

// check refuses to expose an endpoint without TLS, or without knowing who calls it.
func (s *Serve) check() error {
	host, _, _ := net.SplitHostPort(s.Listen)
	public, _ := url.Parse(s.URL) // it was checked as it was read
	exposed := ""
	switch {
	case !IsLoopback(host):
		exposed = s.Listen
	case s.URL != "" && !IsLoopback(public.Hostname()):
		exposed = s.URL
	}
	identifies := s.OIDC != nil || s.Keys != ""
	switch {
	case s.NoAuth && exposed != "":
		return fmt.Errorf("--no-auth works only on loopback, and other machines can reach %s; remove it", exposed)
	case s.TLS.Cert != "" && public.Scheme == "http":
		return errors.New(`"url" starts with http, but "tls" has a certificate; write https`)
	case exposed == "":
		return nil
	}
	var missing []string
	if s.URL == "" {
		missing = append(missing, `"url", the address that clients use`)
	}
	if s.TLS == (TLS{}) {
		missing = append(missing, `"tls", a certificate or "proxy"`)
	}
	if !identifies {
		missing = append(missing, `"oidc" or "keys", to tell who is calling`)
	}
	if missing == nil {
		return nil
	}
	return fmt.Errorf("other machines can reach %s, so \"mcphost\": {\"serve\": {…}} in the config file needs:\n  %s", exposed, strings.Join(missing, "\n  "))
}
