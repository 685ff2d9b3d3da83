package egress

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/net/dns/dnsmessage"
)

func TestRefusedNameIsNeverResolved(t *testing.T) {
	r := newRig(t, "a.test b.test", Config{Judge: func(request Request) (v Verdict) {
		if request.Host == "b.test" {
			v.Deny = "not now"
		}
		return v
	}})
	_, err := r.open("data.other.test:5432")
	want(t, "errno", Errno(err), syscall.EACCES)
	_, _ = r.open("b.test:443")
	r.Flush()
	wantIn(t, "reports", r.reported(), "denied data.other.test:5432 [data.other.test:5432]")
	for kind := range dnsmessage.Type(257) {
		for _, name := range []string{"other.test", "b.test", "_data._tcp.a.test", "1.113.0.203.in-addr.arpa", "a.test x.other.test"} {
			r.ask(name, kind)
		}
	}
	want(t, "resolved", r.list(&r.resolved), "")
	want(t, "an allowed name", fmt.Sprint(r.find("a.test")), "[203.0.113.1]")
	want(t, "resolved", r.list(&r.resolved), "a.test")
}

func TestLookupWithoutAConnectionIsReported(t *testing.T) {
	r := newRig(t, "", Config{})
	r.find("other.test")
	r.Flush()
	want(t, "at once", r.reported(), "denied other.test [other.test]")
	r.find("b.test")
	eventually(t, "it was reported by itself", func() bool { return strings.Contains(r.reported(), "b.test") })
}

func TestStandInWorksOnceItsNameIsAllowed(t *testing.T) {
	r := newRig(t, "a.test:7", Config{Judge: func(request Request) (v Verdict) {
		if request.Starting {
			v.Deny = "too early"
		}
		return v
	}})
	r.listen("203.0.113.1:7", mirror)
	standIn := r.find("a.test")[0]
	r.Started()
	want(t, "answer", r.exchange(standIn.String()+":7", "hello"), "hello")
}

func TestRealResolverOverAStream(t *testing.T) {
	r := newRig(t, "*.a.test:27017", Config{})
	r.zone["www.a.test"] = "203.0.113.2 2001:db8::2 10.0.0.1"
	resolver := &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
		near, far := net.Pipe()
		go r.ServeDNS(far)
		return near, nil
	}}
	for network, address := range map[string]string{"ip4": "[203.0.113.2]", "ip6": "[2001:db8::2]"} {
		found, err := resolver.LookupIP(t.Context(), network, "www.a.test.")
		must(t, err)
		want(t, network, fmt.Sprint(found), address)
	}
	_, services, err := resolver.LookupSRV(t.Context(), "mongodb", "tcp", "db.a.test.")
	must(t, err)
	want(t, "service", services[0].Target, "www.a.test.")
	texts, err := resolver.LookupTXT(t.Context(), "db.a.test.")
	must(t, err)
	want(t, "text", len(texts[0]), 600)
	want(t, "a missing name", r.ask("no.a.test", dnsmessage.TypeA).RCode, dnsmessage.RCodeNameError)
	want(t, "a long datagram is cut", r.ask("db.a.test", dnsmessage.TypeTXT).Truncated, true)
}

func TestNameTableIsBounded(t *testing.T) {
	var table nameTable
	shared, kept := netip.MustParseAddr("203.0.113.1"), table.standIn("kept.test")
	for i := range standIns + 10 {
		name := fmt.Sprintf("h%d.test", i)
		if table.standIn(name) == kept {
			t.Fatal("two names have one stand-in")
		}
		table.give(name, []netip.Addr{shared})
		table.give("kept.test", []netip.Addr{netip.AddrFrom4([4]byte{10, 0, byte(i >> 8), byte(i)})})
	}
	if len(table.byName) > maxNames || len(table.byAddress) > maxNames+3*maxAddressesOfName || len(table.namesOf(shared)) > maxNamesOfAddress {
		t.Errorf("%d names and %d addresses", len(table.byName), len(table.byAddress))
	}
}

func FuzzResolve(f *testing.F) {
	for _, name := range []string{"a.test", "A.test", "other.test", "localhost", "x.a.test"} {
		for _, kind := range []dnsmessage.Type{dnsmessage.TypeA, dnsmessage.TypeAAAA, dnsmessage.TypeTXT, dnsmessage.TypeSRV, dnsmessage.TypePTR} {
			f.Add(query(f, name, kind))
		}
	}
	f.Add([]byte("\x00\x01\x00\x00\x00\x01\x00\x00\x00\x00\x00\x00\xc0\x0c\x00\x01\x00\x01"))
	f.Fuzz(func(t *testing.T, query []byte) {
		r := newRig(t, "a.test", Config{})
		if answer := r.Resolve(t.Context(), query); answer != nil {
			var reply dnsmessage.Message
			if err := reply.Unpack(answer); err != nil || !reply.Response || len(answer) > maxDatagram || string(answer[:2]) != string(query[:2]) {
				t.Errorf("the answer is %q: %v", answer, err)
			}
		}
		if resolved := r.list(&r.resolved); resolved != "" && resolved != "a.test" {
			t.Errorf("%q was resolved", resolved)
		}
		r.Flush()
		if report := r.reported(); strings.ContainsFunc(report, func(r rune) bool { return r < ' ' || r > '~' }) {
			t.Errorf("it reported %q", report)
		}
	})
}
