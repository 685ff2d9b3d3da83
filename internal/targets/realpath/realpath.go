// Package realpath finds where a path leads, in every way that a server might read it.
//
// Servers differ in two things. Some collapse ".." before following links, and the kernel does so
// after. And some, when a name does not exist, take an entry that differs from it only in Unicode
// normalisation.
//
// Short names, device prefixes and firmlinks are resolved as links are. A path on the network is
// never looked at.
package realpath

import (
	"context"
	"errors"
	"fmt"
	"slices"
)

// Within reports whether every reading of path is root or lies inside it. A path that cannot be
// resolved does not; a root that cannot be resolved is an error.
func Within(ctx context.Context, path, root string) (bool, error) {
	return systemOf(ctx).within(ctx, path, root)
}

func (s system) within(ctx context.Context, path, root string) (bool, error) {
	realRoot, err := (&walker{system: s}).resolve(ctx, root)
	if err != nil {
		return false, fmt.Errorf("root %q: %w", root, err)
	}
	targets, err := s.readings(ctx, path)
	if err != nil {
		return false, ctx.Err()
	}
	for _, target := range targets {
		if !s.holds(realRoot, target) {
			return false, nil
		}
	}
	return true, nil
}

// Resolve returns the absolute path, free of links, on which all readings of path agree.
// The file need not exist.
func Resolve(ctx context.Context, path string) (string, error) {
	targets, err := Readings(ctx, path)
	if err != nil {
		return "", err
	}
	if len(targets) > 1 {
		return "", errors.New(`the path is ambiguous: it has ".." after a link, or a name that exists in another Unicode form`)
	}
	return targets[0], nil
}

// Readings returns each absolute path, free of links, that a server might take path for.
func Readings(ctx context.Context, path string) ([]string, error) {
	return systemOf(ctx).readings(ctx, path)
}

func (s system) readings(ctx context.Context, path string) ([]string, error) {
	spellings := []string{path}
	if collapsed := s.collapse(path); collapsed != path {
		spellings = append(spellings, collapsed)
	}
	var targets []string
	for _, spelling := range spellings {
		walkers := []*walker{{system: s}}
		if mayHaveTwin(spelling) {
			walkers = append(walkers, &walker{system: s, twins: twinIndex{}})
		}
		for _, w := range walkers {
			target, err := w.resolve(ctx, spelling)
			if err != nil {
				return nil, err
			}
			if !slices.Contains(targets, target) {
				targets = append(targets, target)
			}
		}
	}
	return targets, nil
}
