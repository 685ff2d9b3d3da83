package egress

import (
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"
)

const localhost = "localhost"

func loopback() netip.Addr { return netip.AddrFrom4([4]byte{127, 0, 0, 1}) }

// plain returns the address that the kernel would connect to.
func plain(address netip.Addr) netip.Addr {
	address = address.Unmap().WithZone("")
	if address.IsUnspecified() {
		return loopback()
	}
	return address
}

// hostOf returns an address as policies and people see it.
func hostOf(address netip.Addr) string {
	if address == loopback() || address == netip.IPv6Loopback() {
		return localhost
	}
	return address.String()
}

// cleanName returns a host name in lower case and without a last dot. What it
// accepts is safe to show, and no resolver or proxy takes it for an address.
func cleanName(name string) (string, bool) {
	name = strings.TrimSuffix(name, ".")
	if len(name) > 253 {
		return "", false
	}
	var last string
	for label := range strings.SplitSeq(name, ".") {
		if label == "" || len(label) > 63 || label[0] == '-' || strings.ContainsFunc(label, isNotOfName) {
			return "", false
		}
		last = strings.ToLower(label)
	}
	digits, isHex := strings.CutPrefix(last, "0x")
	if strings.Trim(last, "0123456789") == "" || isHex && strings.Trim(digits, "0123456789abcdef") == "" {
		return "", false
	}
	return strings.ToLower(name), true
}

func isNotOfName(r rune) bool {
	return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && r != '-' && r != '_'
}

func isName(name string) bool {
	_, ok := cleanName(name)
	return ok
}

func isLocalName(name string) bool {
	return name == localhost || strings.HasSuffix(name, "."+localhost)
}

// cleanHost reads a name or an address, with or without a port.
func cleanHost(text string) (string, bool) {
	text, _, _ = cutPort(text)
	if address, err := netip.ParseAddr(text); err == nil {
		return hostOf(plain(address)), true
	}
	name, ok := cleanName(text)
	if isLocalName(name) {
		return localhost, true
	}
	return name, ok
}

// addressOf is the reverse of hostOf. It returns the zero address for a name.
func addressOf(host string) netip.Addr {
	if host == localhost {
		return loopback()
	}
	address, _ := netip.ParseAddr(host)
	return address
}

// A scope says how much of a grant it takes to reach an address.
type scope int

const (
	public    scope = iota // a wildcard will do
	private                // the host's own name
	linkLocal              // the address itself, as clouds serve credentials there
)

type ranges struct {
	private, metadata, translated []netip.Prefix
	sixToFour, global             netip.Prefix
}

var knownRanges = sync.OnceValue(func() ranges {
	parse := func(list string) (prefixes []netip.Prefix) {
		for text := range strings.FieldsSeq(list) {
			prefixes = append(prefixes, netip.MustParsePrefix(text))
		}
		return prefixes
	}
	return ranges{
		private:    parse("0.0.0.0/8 100.64.0.0/10 192.0.0.0/24 240.0.0.0/4 2001::/32"),
		metadata:   parse("100.100.100.200/32 168.63.129.16/32 192.0.0.192/32 fd00:ec2::/32 fd20:ce::254/128"),
		translated: parse("64:ff9b::/96 ::ffff:0:0:0/96"),
		sixToFour:  netip.MustParsePrefix("2002::/16"),
		global:     netip.MustParsePrefix("2000::/3"),
	}
})

func scopeOf(address netip.Addr) scope {
	known := knownRanges()
	isIn := func(prefixes []netip.Prefix) bool {
		return slices.ContainsFunc(prefixes, func(prefix netip.Prefix) bool { return prefix.Contains(address) })
	}
	octets := address.As16()
	switch {
	case isIn(known.translated):
		return scopeOf(netip.AddrFrom4([4]byte(octets[12:])))
	case known.sixToFour.Contains(address):
		return scopeOf(netip.AddrFrom4([4]byte(octets[2:6])))
	case address.IsLinkLocalUnicast() || isIn(known.metadata):
		return linkLocal
	case !address.IsGlobalUnicast() || address.IsPrivate() || isIn(known.private):
		return private
	case address.Is6() && !known.global.Contains(address):
		return private
	}
	return public
}

// refreshed keeps a list for a second. A machine gains addresses while a server runs.
func refreshed(list func() []netip.Addr) func() []netip.Addr {
	var (
		mu     sync.Mutex
		kept   []netip.Addr
		listed time.Time
	)
	return func() []netip.Addr {
		mu.Lock()
		defer mu.Unlock()
		if kept == nil || time.Since(listed) > time.Second {
			kept, listed = list(), time.Now()
		}
		return kept
	}
}

// ownAddresses lists this machine's addresses. A public one leads to the same services as loopback.
func ownAddresses() (own []netip.Addr) {
	all, _ := net.InterfaceAddrs()
	for _, address := range all {
		if prefix, err := netip.ParsePrefix(address.String()); err == nil {
			own = append(own, plain(prefix.Addr()))
		}
	}
	return own
}
