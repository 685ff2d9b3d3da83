package egress

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/idna"
)

const (
	httpPort  = 80
	httpsPort = 443
)

type grantKind int

const (
	oneName    grantKind = iota + 1 // api.github.com
	subdomains                      // *.example.com
	everyHost                       // *
	addresses                       // localhost, 10.0.0.5, 10.0.0.0/8
	askPerson                       // ask
)

// A Grant names hosts and ports that a server may reach. The zero Grant allows nothing.
type Grant struct {
	kind      grantKind
	name      string
	prefix    netip.Prefix
	port      uint16 // 0 for 443 and 80
	everyPort bool
}

// ParseGrant reads a value of --sandbox-net.
func ParseGrant(text string) (Grant, error) {
	text = strings.TrimSpace(text)
	if strings.Contains(text, "@") {
		// It may hold a password, so it is not quoted.
		return Grant{}, fmt.Errorf("a host is written without a scheme, user or password%s", hint(text))
	}
	grant, err := parseGrant(text)
	if err != nil {
		shown, _, _ := strings.Cut(text, "?")
		return Grant{}, fmt.Errorf("%.100q %w", shown, err)
	}
	return grant, nil
}

func parseGrant(text string) (grant Grant, err error) {
	switch {
	case text == "":
		return grant, errors.New("names no host; write one such as api.github.com")
	case strings.EqualFold(text, "ask"):
		return Grant{kind: askPerson, everyPort: true}, nil
	case strings.Contains(text, "://"):
		return grant, fmt.Errorf("is a URL, but a grant is for a whole host%s", hint(text))
	case strings.ContainsAny(text, ", ;\t\n"):
		return grant, errors.New("is not one host; give each host as a grant of its own")
	}
	host, port, hasPort := cutPort(text)
	if grant, err = parseHost(host); err != nil {
		if strings.Contains(text, "/") && !errors.Is(err, errRange) {
			err = fmt.Errorf("has a path, but a grant is for a whole host%s", hint(text))
		}
		return grant, err
	}
	if grant.everyPort = port == "*"; grant.everyPort || !hasPort {
		return grant, nil
	}
	if strings.Contains(port, "/") {
		return grant, fmt.Errorf("has a path, but a grant is for a whole host%s", hint(text))
	}
	number, err := strconv.ParseUint(port, 10, 16)
	if err != nil || number == 0 {
		return grant, errors.New("has no valid port; after the colon, write a number from 1 to 65535, or * for every port")
	}
	grant.port = uint16(number)
	return grant, nil
}

// cutPort takes an IPv6 address without brackets to have no port.
func cutPort(text string) (host, port string, hasPort bool) {
	if inner, ok := strings.CutPrefix(text, "["); ok {
		if host, rest, ok := strings.Cut(inner, "]"); ok && (rest == "" || rest[0] == ':') {
			return host, strings.TrimPrefix(rest, ":"), rest != ""
		}
	}
	if strings.Count(text, ":") != 1 {
		return text, "", false
	}
	return strings.Cut(text, ":")
}

var errRange = errors.New("is not a range of addresses; write one such as 10.0.0.0/8 or [fd00::/8]:5432")

func parseHost(host string) (Grant, error) {
	if host == "*" {
		return Grant{kind: everyHost}, nil
	}
	first, bits, isRange := strings.Cut(host, "/")
	if address, err := netip.ParseAddr(first); err == nil {
		if !isRange {
			address = plain(address)
			return Grant{kind: addresses, prefix: netip.PrefixFrom(address, address.BitLen())}, nil
		}
		prefix, err := netip.ParsePrefix(first + "/" + bits)
		if err != nil || address.Is4In6() {
			return Grant{}, errRange
		}
		return Grant{kind: addresses, prefix: prefix.Masked()}, nil
	}
	name, isWildcard := strings.CutPrefix(host, "*.")
	switch {
	case host == "":
		return Grant{}, errors.New("names no host; for a port of this machine, write localhost before the colon")
	case strings.Trim(host, "0123456789") == "":
		return Grant{}, fmt.Errorf("names no host; for a port of this machine, write localhost:%.5s", host)
	case strings.Trim(host, "0123456789.*") == "":
		return Grant{}, errRange
	case strings.Contains(name, "*"):
		return Grant{}, errors.New("has a * that is not its whole first label; write a wildcard as *.example.com")
	case host[0] == '.' && isName(host[1:]):
		return Grant{}, fmt.Errorf("starts with a dot; for the names below it, write *%s", host)
	}
	if utf8.RuneCountInString(name) != len(name) {
		if ascii, err := idna.Lookup.ToASCII(name); err == nil {
			name = ascii
		}
	}
	name, ok := cleanName(name)
	switch {
	case !ok:
		return Grant{}, errors.New("is not a host; write one such as api.github.com, *.example.com or localhost:5432")
	case isLocalName(name) && isWildcard:
		return Grant{}, errors.New("is a wildcard, and those never reach this machine; write localhost:PORT")
	case isLocalName(name):
		return Grant{kind: addresses, name: localhost, prefix: netip.PrefixFrom(loopback(), 32)}, nil
	case isWildcard:
		return Grant{kind: subdomains, name: name}, nil
	}
	return Grant{kind: oneName, name: name}, nil
}

// hint says which grant a URL stands for.
func hint(text string) string {
	if !strings.Contains(text, "://") {
		text = "//" + text
	}
	if grant, ok := grantForURL(text); ok {
		return "; write " + grant.String()
	}
	return "; write a host such as api.github.com"
}

func grantForURL(text string) (Grant, bool) {
	u, err := url.Parse(text)
	if err != nil {
		return Grant{}, false
	}
	grant, err := parseHost(u.Hostname())
	if port, _ := strconv.ParseUint(u.Port(), 10, 16); !isWebPort(uint16(port)) {
		grant.port = uint16(port)
	}
	return grant, err == nil
}

// String returns the grant as ParseGrant reads it.
func (g Grant) String() string {
	host := g.name
	switch {
	case g.kind == askPerson:
		return "ask"
	case g.kind == everyHost:
		host = "*"
	case g.kind == subdomains:
		host = "*." + g.name
	case host == "" && g.prefix.IsSingleIP():
		host = g.prefix.Addr().String()
	case host == "":
		host = g.prefix.String()
	}
	switch {
	case g.everyPort:
		return net.JoinHostPort(host, "*")
	case g.port != 0:
		return joinPort(host, g.port)
	}
	return host
}

// Asks reports whether g is the grant "ask".
func (g Grant) Asks() bool { return g.kind == askPerson }

// IsLinkLocal reports whether g names an address at which clouds serve credentials.
func (g Grant) IsLinkLocal() bool {
	return g.kind == addresses && scopeOf(g.prefix.Addr()) == linkLocal
}

func (g Grant) hasPort(port uint16) bool {
	return g.everyPort || g.port == port && port != 0 || g.port == 0 && isWebPort(port)
}

// hasName leaves aside where the name leads.
func (g Grant) hasName(name string) bool {
	switch g.kind {
	case oneName:
		return name == g.name
	case subdomains:
		return strings.HasSuffix(name, "."+g.name)
	default:
		return g.kind == everyHost
	}
}

func (g Grant) hasAddress(address netip.Addr) bool {
	if g.kind != addresses {
		return false
	}
	if hostOf(address) == localhost {
		return g.prefix.Contains(loopback()) || g.prefix.Contains(netip.IPv6Loopback())
	}
	return g.prefix.Contains(address)
}

func isWebPort(port uint16) bool { return port == httpsPort || port == httpPort }

func joinPort(host string, port uint16) string {
	return net.JoinHostPort(host, strconv.Itoa(int(port)))
}

// grantFor returns the narrowest grant that people would write for a host and port.
func grantFor(host string, port uint16) string {
	if port == 0 || isWebPort(port) {
		if host == "ask" {
			return "ask."
		}
		return host
	}
	return joinPort(host, port)
}
