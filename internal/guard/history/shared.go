package history

import (
	"errors"
	"fmt"
	"path/filepath"

	"github.com/gofrs/flock"

	"github.com/mcphost/mcphost/internal/state"
)

// sharedLabels are those of all processes that have joined under one name.
type sharedLabels struct {
	file state.File[labelFile]
	// member is held, shared, by each of those processes. Whoever can have it alone
	// is the first, and starts without labels.
	member *flock.Flock
	first  bool
	unlock func() // set while this process decides
}

type labelFile struct {
	Labels []string `json:"labels"`
}

// Join returns a session that shares its labels with other processes of that
// name, for as long as any of them has not closed it. If they cannot be shared,
// the session still counts calls, and each use of its labels fails.
func Join(name string) *History {
	shared, err := joinLabels(name)
	if err != nil {
		// It is not tried again, since the others may have left by then, and their labels with them.
		return &History{unshared: fmt.Errorf("%w; once the state folder can be written, restart this server", err)}
	}
	return &History{shared: shared}
}

func joinLabels(name string) (*sharedLabels, error) {
	folder, err := state.Folder()
	if err != nil {
		return nil, err
	}
	stem := filepath.Join(folder, "sessions", state.Digest(name)[:32])
	shared := &sharedLabels{file: state.File[labelFile]{Path: stem + ".json", Version: 1}, member: flock.New(stem + ".members")}
	return shared, shared.join()
}

func (s *sharedLabels) join() error {
	unlock, err := state.Lock(s.file.Path + ".lock")
	if err != nil {
		return err
	}
	defer unlock()
	s.first, err = s.member.TryLock()
	if s.first {
		err = errors.Join(s.file.Write(&labelFile{}), s.member.Unlock())
	}
	if err != nil {
		return err
	}
	return s.member.RLock()
}

// take returns the labels, which no other process changes until s.unlock. Lost
// labels would lift restrictions, so a missing or damaged file is an error.
func (s *sharedLabels) take() ([]string, error) {
	unlock, err := state.Lock(s.file.Path + ".lock")
	if err != nil {
		return nil, err
	}
	stored, err := s.file.Read()
	if err != nil {
		unlock()
		return nil, fmt.Errorf("%w; stop every mcphost of this session, to start it afresh", err)
	}
	s.unlock = unlock
	return stored.Labels, nil
}

// Founded reports whether the session is shared, and no other process was in it before.
func (h *History) Founded() bool { return h.shared != nil && h.shared.first }

// Close leaves a shared session. A caller's history lets go of its file, and can still be used.
func (h *History) Close() {
	if h.kept != nil && h.kept.ledger != nil {
		h.Lock()
		defer h.Unlock()
		h.kept.ledger.release()
	}
	if h.shared != nil {
		h.shared.member.Close()
	}
}
