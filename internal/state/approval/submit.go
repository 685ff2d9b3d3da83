package approval

import (
	"cmp"
	"errors"
	"slices"
	"time"
)

// A flood of calls must not fill the disk, nor crowd out another server's or caller's.
const (
	maxPerServer = 100 // and caller
	maxRecords   = 1000
	maxOrigins   = 8
)

// ErrFull means that no more records may wait.
var ErrFull = errors.New("too many requests are waiting for approval")

// Submit asks for what wanted describes. If a person has approved it, that record
// is returned and, for a call, used up; the one with wanted's ID comes first.
// Otherwise the result is a pending record. details is JSON for the person to read.
func (s *Store) Submit(wanted Record, details []byte) (Record, error) {
	if wanted.Kind == Launch { // the usual case needs no writable disk
		i, _ := s.live()
		if grant := i.grantFor(&wanted); grant != nil {
			return *grant, nil
		}
	}
	var result Record
	err := s.update(func(i *index) error {
		i.remove(func(r *Record) bool { return r.sameSubject(&wanted) && r.Executable != wanted.Executable })
		if grant := i.grantFor(&wanted); grant != nil {
			result = *grant
			i.remove(func(r *Record) bool { return r == grant && r.Kind != Launch })
			if grant.Decision == Session && grant.Run == wanted.Run {
				i.keepForSession(*grant, &wanted)
			}
			return nil
		}
		now := time.Now()
		pending := i.find(func(r *Record) bool {
			return r.Decision == Undecided && r.HeldUntil.Before(now) && r.sameSubject(&wanted) &&
				r.Binding == wanted.Binding && slices.Equal(r.Reasons, wanted.Reasons) &&
				r.Audit == wanted.Audit && slices.Equal(r.ApproveWith, wanted.ApproveWith)
		})
		if pending == nil {
			if !i.makeRoom(&wanted, now) {
				return ErrFull
			}
			pending = &wanted
			pending.ID, pending.Created = newID(), now
			if err := s.writeDetails(pending.ID, details); err != nil {
				return err
			}
			i.Records = append(i.Records, pending)
		} else {
			pending.addOrigins(wanted.Origins)
			if err := s.repairDetails(pending.ID, details); err != nil {
				return err
			}
		}
		pending.Caller, pending.Barred = wanted.Caller, wanted.Barred // a token or a policy may have changed
		pending.Run, pending.HeldUntil, pending.Expires = wanted.Run, wanted.HeldUntil, now.Add(Lifetime)
		result = *pending
		return nil
	})
	if err != nil {
		return Record{}, err // a grant that could not be used up is no grant
	}
	return result, nil
}

func (r *Record) addOrigins(origins []Origin) {
	for _, origin := range origins {
		r.Origins = append(slices.DeleteFunc(r.Origins, func(o Origin) bool { return o.Host == origin.Host }), origin)
	}
	r.Origins = r.Origins[max(0, len(r.Origins)-maxOrigins):]
}

func (i *index) grantFor(wanted *Record) *Record {
	return cmp.Or(
		i.find(func(r *Record) bool { return r.ID == wanted.ID && r.grants(wanted) }),
		i.find(func(r *Record) bool { return r.grants(wanted) }))
}

// makeRoom drops an old record that nothing depends on, if a cap is reached.
func (i *index) makeRoom(wanted *Record, now time.Time) bool {
	competes := func(r *Record) bool { return r.Server.ID == wanted.Server.ID && r.sameCaller(wanted) }
	total, same := 0, 0
	for _, r := range i.Records {
		if !r.Expires.IsZero() {
			total++
			if competes(r) {
				same++
			}
		}
	}
	if total < maxRecords && same < maxPerServer {
		return true
	}
	spare := func(r *Record) bool { return !r.Approved() && r.HeldUntil.Before(now) }
	oldest := i.find(func(r *Record) bool { return spare(r) && competes(r) })
	if same < maxPerServer {
		oldest = oldestOfGreediest(i.Records, spare)
	}
	i.remove(func(r *Record) bool { return r == oldest })
	return oldest != nil
}

// oldestOfGreediest returns, among the records that match, the first of the caller who has most. It may be nil.
func oldestOfGreediest(records []*Record, match func(*Record) bool) (oldest *Record) {
	type owner struct{ issuer, subject string }
	counts, most := map[owner]int{}, 0
	for _, r := range slices.Backward(records) {
		if !match(r) {
			continue
		}
		var whose owner
		if r.Caller != nil {
			whose = owner{r.Caller.Issuer, r.Caller.Subject}
		}
		counts[whose]++
		if counts[whose] >= most {
			oldest, most = r, counts[whose]
		}
	}
	return oldest
}

// Release notes that no call waits on a record any more.
func (s *Store) Release(id string) error {
	return s.update(func(i *index) error {
		if r := i.find(func(r *Record) bool { return r.ID == id }); r != nil {
			r.HeldUntil = time.Time{}
		}
		return nil
	})
}

// Withdraw removes a call's record, with any approval that it has just been given.
// A caller's approval stays, since their call may only have lost its replica.
func (s *Store) Withdraw(id string) error {
	return s.update(func(i *index) error {
		i.remove(func(r *Record) bool { return r.ID == id && (r.Caller == nil || !r.Approved()) })
		return nil
	})
}

// Discard removes a record whatever its answer.
func (s *Store) Discard(id string) error {
	return s.update(func(i *index) error {
		i.remove(func(r *Record) bool { return r.ID == id })
		return nil
	})
}
