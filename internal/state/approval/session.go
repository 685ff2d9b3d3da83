package approval

import (
	"slices"
	"time"
)

// A gateway's callers keep their grants beyond a connection, so these need bounds.
const maxGrantsPerCaller, maxGrants = 100, 5000

// keepForSession lists an approval that a session has taken up, until that session ends.
// That of a gateway's caller lasts as long as their history.
func (i *index) keepForSession(grant Record, wanted *Record) {
	kept := &Record{
		ID: grant.ID, Kind: grant.Kind, Server: grant.Server, Folder: grant.Folder, Tool: grant.Tool, Reasons: grant.Reasons,
		Created: grant.Created, Run: grant.Run, Origins: wanted.Origins, Audit: wanted.Audit, Decision: Session, By: grant.By,
		Caller: grant.Caller, Approver: grant.Approver, Lines: grant.Lines,
	}
	if wanted.Memory > 0 {
		kept.Expires = time.Now().Add(wanted.Memory)
	}
	if kept.Caller != nil {
		i.Sessions = dropOldest(i.Sessions, maxGrantsPerCaller, kept.sameCaller)
		i.Sessions = dropOldest(i.Sessions, maxGrants, func(r *Record) bool { return r.Caller != nil })
	}
	i.Sessions = append(i.Sessions, kept)
}

// dropOldest makes room for one more of the records that match.
func dropOldest(records []*Record, limit int, match func(*Record) bool) []*Record {
	if count(records, match) < limit {
		return records
	}
	oldest := oldestOfGreediest(records, match)
	return slices.DeleteFunc(records, func(r *Record) bool { return r == oldest })
}

func count(records []*Record, match func(*Record) bool) (n int) {
	for _, r := range records {
		if match(r) {
			n++
		}
	}
	return n
}

// lapsed reports whether a session's grant has expired, or its mcphost has died without
// removing it. A caller's grant outlives the gateway's process.
func (r *Record) lapsed() bool {
	if r.Caller != nil {
		return r.expired(time.Now())
	}
	return slices.ContainsFunc(r.Origins, func(o Origin) bool { return o.Host.PID != 0 && !o.Host.alive() })
}

// Stands reports whether a session's grant is known not to have been revoked.
func (s *Store) Stands(id string) bool {
	i, _ := s.live()
	return slices.ContainsFunc(i.Sessions, func(r *Record) bool { return r.ID == id && !r.expired(time.Now()) })
}

// SessionGrants returns the grants that wanted's caller has for its tool, and none if they cannot be read.
func (s *Store) SessionGrants(wanted *Record) []Record {
	i, _ := s.live()
	return i.sessionGrants(wanted)
}

func (i *index) sessionGrants(wanted *Record) (grants []Record) {
	for _, r := range i.Sessions {
		if r.sameSubject(wanted) && r.Run == wanted.Run && !r.lapsed() && wanted.MayApprove(r.answerer()) == nil {
			grants = append(grants, *r)
		}
	}
	return grants
}

// EndSession removes the grants of a session whose client has left.
func (s *Store) EndSession(run string) error {
	return s.update(func(i *index) error {
		i.Sessions = slices.DeleteFunc(i.Sessions, func(r *Record) bool { return r.Run == run })
		return nil
	})
}
