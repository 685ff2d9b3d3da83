package egress

import (
	"container/list"
	"context"
	"net/netip"
	"os"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	maxNames           = 4096
	maxAddressesOfName = 32
	maxNamesOfAddress  = 16
	answerLife         = 30 * time.Second
	lookupTimeout      = 10 * time.Second
	// Behind a proxy there is often no name server that answers.
	proxiedLookupTimeout = 2 * time.Second
)

// Stand-in addresses come from 198.19.128.0/17. That range is for benchmarks, and
// the VPNs that also borrow it start from its other end.
const standIns = 1 << 15

func standInAt(i int) netip.Addr {
	return netip.AddrFrom4([4]byte{198, 19, 128 | byte(i>>8), byte(i)})
}

func isStandIn(address netip.Addr) bool { return netip.PrefixFrom(standInAt(0), 17).Contains(address) }

type nameEntry struct {
	name    string
	standIn netip.Addr
	given   []netip.Addr // to the server, which may keep them for longer than it should
	found   []netip.Addr // by the last look-up
	foundAt time.Time
}

// A nameTable remembers which names the server was given each address for. It
// forgets the name that has been unused for longest.
type nameTable struct {
	mu        sync.Mutex
	recent    list.List // of *nameEntry
	byName    map[string]*list.Element
	byAddress map[netip.Addr][]string // the latest first
	next      int
}

func (t *nameTable) entry(name string) *nameEntry {
	if element, ok := t.byName[name]; ok {
		t.recent.MoveToFront(element)
		return element.Value.(*nameEntry)
	}
	if t.byName == nil {
		t.byName, t.byAddress = map[string]*list.Element{}, map[netip.Addr][]string{}
	}
	if len(t.byName) == maxNames {
		oldest := t.recent.Remove(t.recent.Back()).(*nameEntry)
		delete(t.byName, oldest.name)
		for _, address := range append(oldest.given, oldest.standIn) {
			t.unlink(address, oldest.name)
		}
	}
	entry := &nameEntry{name: name}
	t.byName[name] = t.recent.PushFront(entry)
	return entry
}

func (t *nameTable) unlink(address netip.Addr, name string) {
	t.byAddress[address] = slices.DeleteFunc(t.byAddress[address], func(other string) bool { return other == name })
	if len(t.byAddress[address]) == 0 {
		delete(t.byAddress, address)
	}
}

// standIn returns the address that stands for this name alone.
func (t *nameTable) standIn(name string) netip.Addr {
	t.mu.Lock()
	defer t.mu.Unlock()
	entry := t.entry(name)
	for !entry.standIn.IsValid() {
		t.next = (t.next + 1) % standIns
		if address := standInAt(t.next); t.byAddress[address] == nil {
			entry.standIn, t.byAddress[address] = address, []string{name}
		}
	}
	return entry.standIn
}

// give notes that the server is told these addresses for a name.
func (t *nameTable) give(name string, given []netip.Addr) {
	t.mu.Lock()
	defer t.mu.Unlock()
	entry := t.entry(name)
	for _, address := range given {
		t.unlink(address, name)
		names := slices.Insert(t.byAddress[address], 0, name)
		t.byAddress[address] = names[:min(len(names), maxNamesOfAddress)]
		entry.given = append(slices.DeleteFunc(entry.given, func(other netip.Addr) bool { return other == address }), address)
		if len(entry.given) > 2*maxAddressesOfName {
			t.unlink(entry.given[0], name)
			entry.given = slices.Delete(entry.given, 0, 1)
		}
	}
}

func (t *nameTable) namesOf(address netip.Addr) []string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.byAddress[address])
}

// found returns what a name resolved to, if that was a short time ago.
func (t *nameTable) found(name string) []netip.Addr {
	t.mu.Lock()
	defer t.mu.Unlock()
	if entry := t.entry(name); time.Since(entry.foundAt) < answerLife {
		return entry.found
	}
	return nil
}

func (t *nameTable) setFound(name string, found []netip.Addr) {
	t.mu.Lock()
	defer t.mu.Unlock()
	entry := t.entry(name)
	entry.found, entry.foundAt = found, time.Now()
}

// lookUp resolves a name, which must have been judged.
func (g *Gateway) lookUp(ctx context.Context, name string) ([]netip.Addr, error) {
	if found := g.names.found(name); found != nil {
		return found, nil
	}
	timeout := lookupTimeout
	if g.proxies.forHost(name, httpsPort) != nil {
		timeout = proxiedLookupTimeout
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	all, err := g.resolver.LookupNetIP(ctx, "ip", name)
	if err != nil {
		return nil, err
	}
	var found []netip.Addr
	for _, address := range all {
		// An address among the stand-ins would be taken for another name's.
		if address = plain(address); len(found) < maxAddressesOfName && !isStandIn(address) && !slices.Contains(found, address) {
			found = append(found, address)
		}
	}
	g.names.setFound(name, found)
	return found, nil
}

// hostsOf returns what the server may mean by an address, the likeliest first.
func (g *Gateway) hostsOf(address netip.Addr) []string {
	hosts := g.names.namesOf(address)
	if hostOf(address) == localhost {
		hosts = append(hosts, localhost)
	}
	for _, name := range g.hosts()[address] {
		if !slices.Contains(hosts, name) {
			hosts = append(hosts, name)
		}
	}
	if len(hosts) == 0 {
		return []string{hostOf(address)}
	}
	return hosts
}

// readHostsFile finds the names that a server resolves without a query.
func readHostsFile() map[netip.Addr][]string {
	text, _ := os.ReadFile("/etc/hosts")
	return parseHostsFile(string(text))
}

func parseHostsFile(text string) map[netip.Addr][]string {
	hosts := map[netip.Addr][]string{}
	for line := range strings.Lines(text) {
		line, _, _ = strings.Cut(line, "#")
		fields := strings.Fields(line)
		if len(fields) < 2 {
			continue
		}
		// A name at 0.0.0.0 is one that the user has blocked.
		address, err := netip.ParseAddr(fields[0])
		if err != nil || address.IsUnspecified() {
			continue
		}
		address = plain(address)
		for _, field := range fields[1:] {
			if name, ok := cleanName(field); ok && !isLocalName(name) && len(hosts[address]) < 4*maxNamesOfAddress {
				hosts[address] = append(hosts[address], name)
			}
		}
	}
	return hosts
}
