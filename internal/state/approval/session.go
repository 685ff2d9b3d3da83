package approval

import "slices"

// keepForSession lists an approval that a session has taken up, until that session ends.
func (i *index) keepForSession(grant Record, wanted *Record) {
	i.Sessions = append(i.Sessions, &Record{
		ID: grant.ID, Kind: grant.Kind, Server: grant.Server, Folder: grant.Folder, Tool: grant.Tool, Reasons: grant.Reasons,
		Created: grant.Created, Run: grant.Run, Origins: wanted.Origins, Audit: wanted.Audit, Decision: Session, By: grant.By,
	})
}

// orphaned reports whether the mcphost of a session's grant has died without removing it.
func (r *Record) orphaned() bool {
	return slices.ContainsFunc(r.Origins, func(o Origin) bool { return o.Host.PID != 0 && !o.Host.alive() })
}

// Stands reports whether a session's grant is known not to have been revoked.
func (s *Store) Stands(id string) bool {
	i, _ := s.live()
	return slices.ContainsFunc(i.Sessions, func(r *Record) bool { return r.ID == id })
}

// EndSession removes the grants of a session whose client has left.
func (s *Store) EndSession(run string) error {
	return s.update(func(i *index) error {
		i.Sessions = slices.DeleteFunc(i.Sessions, func(r *Record) bool { return r.Run == run })
		return nil
	})
}
