package ownfiles

import (
	"context"
	"slices"
	"strings"
	"unicode"

	"github.com/mcphost/mcphost/internal/targets"
	"github.com/mcphost/mcphost/internal/wire"
)

// maxName is the longest name of an argument whose kind is remembered.
const maxName = 64

// IsClear reports whether a call's arguments plainly lead nowhere near the files. That is
// so for most calls, and much quicker to tell than finding their paths for Check.
func (s *Set) IsClear(ctx context.Context, tool string, arguments wire.Value) bool {
	for key, value := range arguments.Members() {
		name := key.Text()
		if value.IsObject() || value.IsArray() || len(name) > maxName || len(tool) > 4*maxName || name == "pid" || name == "language" || !isPlain(name, "") {
			return false
		}
		kind := s.kindOf(tool, name)
		if kind == targets.Text || !value.IsString() {
			continue
		}
		switch text := value.Text(); {
		case kind == targets.Command, kind == targets.ShellInput:
			return false
		case kind == targets.Other && !strings.ContainsAny(text, `/\:~`) && !strings.HasPrefix(strings.TrimSpace(text), "."):
		case !targets.IsAbsolute(text) || !isPlain(text, "/.") || s.isNear(ctx, text):
			return false
		}
	}
	return true
}

// isPlain reports whether text has only letters, digits, "_", "-" and these others.
func isPlain(text, others string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '_' && r != '-' && !strings.ContainsRune(others, r)
	})
}

func (s *Set) kindOf(tool, name string) targets.Kind {
	s.mu.Lock()
	defer s.mu.Unlock()
	kind, known := s.kinds.Get([2]string{tool, name})
	if !known {
		kind = targets.KindOf(tool, name)
		s.kinds.Put([2]string{tool, name}, kind)
	}
	return kind
}

// isNear reports whether an absolute path leads to one of the files, into it, or to a parent.
func (s *Set) isNear(ctx context.Context, path string) bool {
	for _, spelling := range withReadings(ctx, path) {
		names := targets.Names(spelling)
		for _, place := range s.places {
			if common := min(len(names), len(place.names)); slices.Equal(names[:common], place.names[:common]) {
				return true
			}
		}
	}
	return false
}
