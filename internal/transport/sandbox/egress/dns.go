package egress

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/net/dns/dnsmessage"
)

// ResolvConf is the resolv.conf for a confined server. It makes resolvers use TCP.
const ResolvConf = "nameserver 127.0.0.1\noptions use-vc timeout:15 attempts:1\n"

const (
	maxQuery    = 4096
	maxDatagram = 512
	// connectFollows is how long a refused look-up waits to be reported with the port that it was for.
	connectFollows = 250 * time.Millisecond
)

// Resolve answers a DNS datagram. It returns nil for one that deserves no answer.
func (g *Gateway) Resolve(ctx context.Context, query []byte) []byte {
	return g.resolve(ctx, query, maxDatagram)
}

// ServeDNS answers DNS over a stream until that ends, and closes it.
func (g *Gateway) ServeDNS(conn net.Conn) {
	defer conn.Close()
	streams := g.streams.Add(1)
	defer g.streams.Add(-1)
	if streams > maxRoutes {
		return
	}
	defer context.AfterFunc(g.ctx, func() { conn.Close() })()
	// Resolvers send their queries for many names down one stream, and a slow one must not hold up the rest.
	var answering sync.WaitGroup
	defer answering.Wait()
	slots := make(chan struct{}, 8)
	for {
		var size uint16
		if binary.Read(conn, binary.BigEndian, &size) != nil || size > maxQuery {
			return
		}
		query := make([]byte, size)
		if _, err := io.ReadFull(conn, query); err != nil {
			return
		}
		slots <- struct{}{}
		answering.Go(func() {
			defer func() { <-slots }()
			if answer := g.resolve(g.ctx, query, math.MaxUint16); answer != nil {
				_, _ = conn.Write(append(binary.BigEndian.AppendUint16(nil, uint16(len(answer))), answer...))
			}
		})
	}
}

// resolve never forwards a query. It takes the name and the type, and asks anew.
func (g *Gateway) resolve(ctx context.Context, query []byte, limit int) []byte {
	var parser dnsmessage.Parser
	header, err := parser.Start(query)
	if err != nil || header.Response || len(query) > maxQuery {
		return nil
	}
	reply := dnsmessage.Message{Header: dnsmessage.Header{
		ID: header.ID, Response: true, OpCode: header.OpCode, RecursionDesired: header.RecursionDesired, RecursionAvailable: true,
	}}
	switch questions, err := parser.AllQuestions(); {
	case err != nil || len(questions) != 1:
		reply.RCode = dnsmessage.RCodeFormatError
	case header.OpCode != 0 || questions[0].Class != dnsmessage.ClassINET:
		reply.Questions, reply.RCode = questions, dnsmessage.RCodeNotImplemented
	default:
		records, err := g.answer(ctx, questions[0])
		reply.Questions, reply.RCode = questions, codeOf(err)
		for _, record := range records {
			reply.Answers = append(reply.Answers, dnsmessage.Resource{
				Header: dnsmessage.ResourceHeader{Name: questions[0].Name, Class: dnsmessage.ClassINET, TTL: uint32(answerLife / time.Second)},
				Body:   record,
			})
		}
	}
	for {
		packed, err := reply.Pack()
		if err == nil && len(packed) <= limit || len(reply.Answers) == 0 {
			return packed
		}
		// Some of a name's addresses are as good as all, and musl cannot always ask again over TCP.
		kind := reply.Questions[0].Type
		reply.Answers, reply.Truncated = reply.Answers[:len(reply.Answers)/2], kind != dnsmessage.TypeA && kind != dnsmessage.TypeAAAA
	}
}

func codeOf(err error) dnsmessage.RCode {
	if err == nil {
		return dnsmessage.RCodeSuccess
	}
	if failure, ok := errors.AsType[*net.DNSError](err); ok && failure.IsNotFound {
		return dnsmessage.RCodeNameError
	}
	return dnsmessage.RCodeServerFailure
}

func (g *Gateway) answer(ctx context.Context, question dnsmessage.Question) (records []dnsmessage.ResourceBody, err error) {
	name, ok := cleanName(question.Name.String())
	if !ok || strings.HasSuffix(name, ".arpa") && !strings.HasSuffix(name, ".home.arpa") {
		return nil, &net.DNSError{IsNotFound: true}
	}
	select {
	case g.lookups <- struct{}{}:
		defer func() { <-g.lookups }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	switch question.Type {
	case dnsmessage.TypeA, dnsmessage.TypeAAAA:
		found, err := g.addressesFor(ctx, name)
		for _, address := range found {
			if address.Is4() && question.Type == dnsmessage.TypeA {
				records = append(records, &dnsmessage.AResource{A: address.As4()})
			} else if address.Is6() && question.Type == dnsmessage.TypeAAAA {
				records = append(records, &dnsmessage.AAAAResource{AAAA: address.As16()})
			}
		}
		return records, err
	case dnsmessage.TypeSRV, dnsmessage.TypeTXT:
		return g.serviceRecords(ctx, name, question.Type)
	default:
		return nil, nil
	}
}

// addressesFor returns a name's real addresses, or else a stand-in, which is judged when it is used.
func (g *Gateway) addressesFor(ctx context.Context, name string) ([]netip.Addr, error) {
	if isLocalName(name) {
		return []netip.Addr{loopback(), netip.IPv6Loopback()}, nil
	}
	port, refused := g.judgeLookup(name)
	if refused != nil {
		g.reportIfUnused(refused.Event)
	}
	if port != 0 {
		found, err := g.lookUp(ctx, name)
		// No connection follows a failure, but the server would have needed the name.
		if t := (target{host: name, port: port}); err != nil && g.coverOf(t) == byLearning {
			g.reportIfUnused(Event{Outcome: Learnt, Host: name, Grant: grantFor(name, 0)})
		}
		if err != nil && g.proxies.forHost(name, port) == nil {
			return nil, err
		}
		if found = g.reachable(name, port, found); len(found) > 0 {
			g.names.give(name, found)
			return found, nil
		}
	}
	return []netip.Addr{g.names.standIn(name)}, nil
}

// serviceRecords serves database drivers that find their hosts by SRV and TXT records.
func (g *Gateway) serviceRecords(ctx context.Context, name string, kind dnsmessage.Type) (records []dnsmessage.ResourceBody, err error) {
	port, refused := g.judgeLookup(name)
	if refused != nil {
		g.report(refused.Event)
	}
	if port == 0 {
		return nil, nil
	}
	if t := (target{host: name, port: port}); g.coverOf(t) == byLearning {
		g.learn(t)
	}
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	if kind == dnsmessage.TypeTXT {
		texts, err := g.resolver.LookupTXT(ctx, name)
		for _, text := range texts {
			record := new(dnsmessage.TXTResource)
			for part := range slices.Chunk([]byte(text), math.MaxUint8) {
				record.TXT = append(record.TXT, string(part))
			}
			records = append(records, record)
		}
		return records, err
	}
	_, services, err := g.resolver.LookupSRV(ctx, "", "", name)
	for _, service := range services {
		if host, err := dnsmessage.NewName(service.Target); err == nil {
			records = append(records, &dnsmessage.SRVResource{Priority: service.Priority, Weight: service.Weight, Port: service.Port, Target: host})
		}
	}
	return records, err
}

// reportIfUnused reports a refused look-up, unless a connection follows, which tells more.
func (g *Gateway) reportIfUnused(event Event) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.unused[event.Host] != nil || len(g.unused) == maxNames {
		return
	}
	g.unused[event.Host] = &unusedLookup{event, time.AfterFunc(connectFollows, func() {
		if g.forgetLookup(event.Host) {
			g.report(event)
		}
	})}
}

type unusedLookup struct {
	event Event
	timer *time.Timer
}

// forgetLookup returns whether the name was still to be reported.
func (g *Gateway) forgetLookup(name string) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	lookup := g.unused[name]
	if lookup != nil {
		lookup.timer.Stop()
		delete(g.unused, name)
	}
	return lookup != nil
}

// Flush reports the refused look-ups that no connection has followed yet. Call it before explaining a failed call.
func (g *Gateway) Flush() {
	var events []Event
	g.mu.Lock()
	for _, lookup := range g.unused {
		lookup.timer.Stop()
		events = append(events, lookup.event)
	}
	clear(g.unused)
	g.mu.Unlock()
	for _, event := range events {
		g.report(event)
	}
}
