package serve

import (
	"net/http"
	"sync/atomic"
	"time"

	"github.com/mcphost/mcphost/internal/config/limits"
	"github.com/mcphost/mcphost/internal/wire"
)

// This file bounds what one caller takes. A relay has bounds too, but a caller can have thousands of those.

const (
	// budgetBytes is the size of each budget, unless message_bytes asks for more.
	budgetBytes = 256 << 20
	// minCharge is what a request costs at least. So a caller has at most 8,192 open,
	// which is too few to keep all sessions busy.
	minCharge = 32 << 10
	// keptOverhead is what a remembered message costs beyond its text.
	keptOverhead = 512
)

// An account is what one caller is using.
type account struct {
	owner  owner
	limits *limits.Set
	rate   limits.Bucket
	// These are apart, so that a cancel gets in when no more can be held.
	arriving budget // bodies that have yet to reach a relay
	held     budget // open requests, and what sessions remember

	// The table's lock guards these.
	sessions int
	lastSeen time.Time
}

func newAccount(who owner, o Options) *account {
	a := &account{owner: who, limits: o.Limits, rate: o.Limits.Bucket(limits.RequestsPerSecond, time.Second)}
	if most := int64(o.Bounds.Bytes); most > 0 {
		a.arriving.size = max(budgetBytes, 4*most)
		a.held.size = a.arriving.size
	}
	return a
}

func (a *account) admitRequest() *problem {
	if fits := a.rate.Take(1); !fits {
		return overLimit(http.StatusTooManyRequests, a.limits, limits.RequestsPerSecond, "this caller is sending more than").
			logged("of %.100q", a.owner.subject)
	}
	return nil
}

// A budget is a number of bytes.
type budget struct {
	size int64 // zero for no bound
	used atomic.Int64
}

// take charges the budget, or else returns a problem.
func (b *budget) take(bytes int) *problem {
	if used := b.used.Add(int64(bytes)); b.size == 0 || used <= b.size {
		return nil
	}
	b.giveBack(bytes)
	refusal := limits.Pending.Refuse(wire.OverLimit, "this caller's open requests and sessions hold too much; try again once some have ended")
	return &problem{status: http.StatusTooManyRequests, refusal: refusal, code: wire.CodeRefusal}
}

func (b *budget) giveBack(bytes int) { b.used.Add(-int64(bytes)) }

// A setting is something of which a relay remembers the latest message, to repeat it to a new run of its server.
type setting struct{ method, uri string }

// chargeSettings charges for the messages that may last as long as the session. The caller holds s.mu.
func (s *session) chargeSettings(packet wire.Packet) *problem {
	for _, m := range packet.Messages {
		key := setting{method: m.Method}
		switch m.Method {
		case wire.MethodInitialize, wire.MethodInitialized, wire.MethodSetLogLevel:
		case wire.MethodSubscribe, wire.MethodUnsubscribe:
			key = setting{wire.MethodSubscribe, m.Params.Get("uri").Text()}
		default:
			if wire.ListChanged(m.Method) == "" {
				continue
			}
		}
		if m.Method == wire.MethodUnsubscribe {
			s.account.held.giveBack(s.settings[key])
			delete(s.settings, key)
			continue
		}
		more := max(0, m.Stats.Bytes+keptOverhead-s.settings[key])
		if problem := s.account.held.take(more); problem != nil {
			return problem
		}
		s.settings[key] += more
	}
	return nil
}
