// Package pin remembers a server's tool definitions and instructions as they were
// first seen, and notices when they change. docs/reference/pins.md gives the rules.
package pin

import (
	"fmt"
	"log/slog"
	"sync"

	"github.com/mcphost/mcphost/internal/state"
	"github.com/mcphost/mcphost/internal/wire"
)

// Options say whose pins to keep.
type Options struct {
	Server state.Server
	// Mask hides the secrets in JSON text, and keeps it valid. It applies to the
	// copies kept for diffs; comparisons are of the originals.
	Mask  func(text string) string
	Log   *slog.Logger
	Store state.Store // nil for the state folder
}

// Pins are those of one server. They are safe for concurrent use, also by many processes.
type Pins struct {
	mask       func(string) string
	reportFull func()

	mu   sync.Mutex
	file file
}

// A Listing is what one reading of a server's tool list has shown so far. The zero value has no pages.
type Listing struct {
	pages map[int][]fingerprint
}

// Open returns a server's pins. It reads nothing yet.
func Open(options Options) *Pins {
	p := &Pins{mask: options.Mask, file: openFile(options.Server, options.Store, options.Log)}
	if p.mask == nil {
		p.mask = func(text string) string { return text }
	}
	p.reportFull = sync.OnceFunc(func() {
		options.Log.Warn(fmt.Sprintf("only %d tools of a server can be pinned; the others count as changed", maxEntries))
	})
	return p
}

// CheckTools compares one page of a listing with the pins, and records first
// sights and pending changes. It returns the names that are new or have changed,
// also when they cannot be recorded. index counts from 0 within the listing.
func (p *Pins) CheckTools(list *Listing, tools wire.Value, index int, last bool) (changed map[string]bool, err error) {
	var page []sighting
	var fingerprints []fingerprint
	for tool := range tools.Elements() {
		f := toolFingerprint(tool)
		page, fingerprints = append(page, p.sight(f, tool.Get("name").Text(), tool)), append(fingerprints, f)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if list.pages == nil || len(list.pages) >= maxEntries {
		list.pages = map[int][]fingerprint{}
	}
	list.pages[index] = fingerprints

	err = p.file.apply(func(d *draft) {
		if d.coversPage(index) {
			for _, s := range page {
				d.pinIfNew(s)
			}
		}
		d.advanceFirstSight(index, last)
		for i, s := range page {
			if pin := d.Entries[s.key].Pinned; pin.exists() && pin.Digest != s.digest {
				if _, seen := s.stored(); differsOnlyInOrder(pin.Copy, seen.Copy) {
					page[i].digest, fingerprints[i].digest = pin.Digest, pin.Digest
				}
			}
		}

		// A name stays changed for its whole listing, so that a second definition
		// under it cannot clear the first.
		differs, whole := list.differencesBefore(index, d.record)
		changed = map[string]bool{}
		for _, s := range page {
			if !d.pinned(s) && !differs[s.key] {
				differs[s.key] = true
				d.setPending(s)
			}
			if differs[s.key] {
				changed[s.name] = true
			}
		}
		if last && whole {
			for key := range d.Entries {
				if key != instructionsKey && !differs[key] {
					d.clearPending(key)
				}
			}
		}
		if d.full {
			p.reportFull()
		}
	})
	return changed, err
}

// differencesBefore returns the entries that differ on a listing's earlier pages,
// and whether it has all of those pages.
func (l *Listing) differencesBefore(index int, r *record) (differs map[string]bool, whole bool) {
	differs = map[string]bool{}
	earlier := 0
	for i, page := range l.pages {
		if i >= index {
			continue
		}
		earlier++
		for _, f := range page {
			if r.Entries[f.key].Pinned.Digest != f.digest {
				differs[f.key] = true
			}
		}
	}
	return differs, earlier == index
}

// CheckInstructions is CheckTools for the instructions, which are "" if there are none.
func (p *Pins) CheckInstructions(text string) (changed bool, err error) {
	s := p.sight(fingerprint{instructionsKey, state.Digest(text)}, "", wire.ParseValue(wire.Quote(text)))
	p.mu.Lock()
	defer p.mu.Unlock()
	err = p.file.apply(func(d *draft) {
		if !d.AfterDamage || text == "" {
			d.pinIfNew(s)
		}
		if changed = !d.pinned(s); changed {
			d.setPending(s)
		} else {
			d.clearPending(s.key)
		}
	})
	return changed, err
}

// Accepted reports whether a tool's definition matches its pin now. It reads the
// file only if that has been replaced.
func (p *Pins) Accepted(definition wire.Value) bool {
	f := toolFingerprint(definition)
	p.mu.Lock()
	defer p.mu.Unlock()
	r, err := p.file.read()
	return err == nil && r.Entries[f.key].Pinned.Digest == f.digest
}
