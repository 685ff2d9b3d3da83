package approval

import (
	"slices"

	"github.com/mcphost/mcphost/internal/state"
)

// This file lets any replica of a gateway take the answer to a prompt that another has sent.

// maxPrompts is how many prompts may be open for one record, which identical calls share.
const maxPrompts = 8

// Suspend notes that a request's prompt has gone to its client under a requestState.
func (s *Store) Suspend(id, requestState string) error {
	return s.update(func(i *index) error {
		r := i.find(func(r *Record) bool { return r.ID == id })
		if r == nil {
			return errGone(id)
		}
		r.Prompts = append(r.Prompts[max(0, len(r.Prompts)-maxPrompts+1):], state.Digest(requestState))
		return nil
	})
}

// Resume returns, once, the record of a requestState that was given to wanted's caller for
// its server and tool. Otherwise its error is [ErrGone].
func (s *Store) Resume(wanted *Record, requestState string) (Record, error) {
	digest := state.Digest(requestState)
	match := func(r *Record) bool { return r.sameSubject(wanted) && slices.Contains(r.Prompts, digest) }
	i, err := s.live()
	if err != nil {
		return Record{}, err
	} else if i.find(match) == nil { // a made-up one need not hold up anyone else
		return Record{}, ErrGone
	}
	var resumed Record
	err = s.update(func(i *index) error {
		r := i.find(match)
		if r == nil {
			return ErrGone
		}
		r.Prompts = slices.DeleteFunc(r.Prompts, func(other string) bool { return other == digest })
		resumed = *r
		return nil
	})
	return resumed, err
}
