package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/adapter/thread"
	"github.com/esthread/esthread/internal/engine/cluster"
	"github.com/esthread/esthread/internal/entries/control"
	state "github.com/esthread/esthread/internal/sync/ledger"
	"github.com/esthread/esthread/internal/sync/reconcile/decide"
	"github.com/esthread/esthread/mapping"
)

// controlEntry is a document's entry in the control index, and zero if it has none.
type controlEntry struct {
	control.Entry
	stored *cluster.Document
	err    error
}

func (c controlEntry) found() bool { return c.stored != nil }

func (w *worker) loadControl(ctx context.Context, pairs []*pair) error {
	var (
		askers   []*pair
		locators []mapping.Locator
	)
	for _, p := range pairs {
		if p.control = (controlEntry{}); p.row.Role == state.Native && p.row.Base != nil {
			continue
		}
		// Another channel may know the index by another name.
		names := []string{p.index.Name}
		if document := p.document(); document != nil && p.row.Base == nil {
			names = p.index.Names(document.Place.Index)
		}
		for _, name := range names {
			askers, locators = append(askers, p), append(locators, mapping.Locator{Index: name, ID: p.locator().ID})
		}
	}
	entries, err := w.controlEntries(ctx, locators)
	for i, entry := range entries {
		if p := askers[i]; !p.control.found() && p.control.err == nil {
			p.control = entry
		}
	}
	return err
}

// controlEntries gives one entry for each document, or nothing if there is no control index.
func (w *worker) controlEntries(ctx context.Context, documents []mapping.Locator) ([]controlEntry, error) {
	if w.plan.NoControl || len(documents) == 0 {
		return nil, nil
	}
	index, err := w.cluster.Appeared(ctx, w.ControlIndex)
	if err != nil || index.Missing() {
		return nil, err
	}
	queries := make([]cluster.Query, len(documents))
	for i, document := range documents {
		queries[i] = cluster.Query{Index: index, ID: control.EntryID(document)}
	}
	found, err := w.cluster.Find(ctx, queries, cluster.WithSource)
	entries := make([]controlEntry, len(found))
	for i, answer := range found {
		if entries[i].err = answer.Err; len(answer.Documents) > 0 {
			entries[i].stored = &answer.Documents[0]
			entries[i].Entry, entries[i].err = control.Decode(queries[i].ID, answer.Documents[0].Source)
		}
	}
	return entries, err
}

// controlled reports whether the pair is a copy that should have a control entry.
func (w *worker) controlled(p *pair) bool { return p.role == state.Copy && !w.mirror() }

func (w *worker) confirmedEntry(p *pair) control.Entry {
	entry := control.Entry{Locator: p.locator(), Channel: w.Channel, ItemID: p.itemID, Shape: p.shape.name, Owner: p.control.Owner}
	switch {
	case p.lookup.Status == thread.Found:
		entry.Owner = p.lookup.Item.Owner
	case p.own:
		entry.Owner = w.Channel
	}
	return entry
}

// claimDocuments gives each copy that is about to be made a pending entry, or else fails its pair.
func (w *worker) claimDocuments(ctx context.Context, pairs []*pair) error {
	pairs = only(pairs, func(p *pair) bool {
		// An entry without a base may be one that a paused run is about to delete. Writing it again voids that delete.
		unproven := !p.control.found() || p.control.Pending || p.row.Base == nil
		return w.controlled(p) && p.decision.Action == decide.CreateDocument && unproven
	})
	err := w.writeControl(ctx, pairs, func(p *pair) *control.Entry {
		entry := w.confirmedEntry(p)
		entry.Pending, entry.Digest = true, sourceDigest(p.newSource)
		return &entry
	}, func(p *pair, err error) { p.fate, p.err = cluster.Refused, err })
	if err != nil || len(pairs) == 0 {
		return err
	}
	// A create has no version to be conditional on, and a later run may have removed these copies by now.
	return w.store.CheckFence(ctx)
}

// confirmDocuments brings the entries of copies that exist up to date.
func (w *worker) confirmDocuments(ctx context.Context, pairs []*pair) error {
	pairs = only(pairs, func(p *pair) bool {
		return w.controlled(p) && p.err == nil && !p.aside && !p.removed() && !p.fate.Open() && p.documentAfter() != nil
	})
	return w.writeControl(ctx, pairs, func(p *pair) *control.Entry {
		entry := w.confirmedEntry(p)
		return &entry
	}, func(p *pair, err error) { p.unsure = err })
}

// reclaimDocuments is for a run that finds its lease taken. The server knows no fence, so it may just have
// created a copy whose entry the other run had removed, and that copy would pass for a native document.
func (w *worker) reclaimDocuments(ctx context.Context, pairs []*pair) error {
	pairs = only(pairs, func(p *pair) bool {
		return w.controlled(p) && p.decision.Action == decide.CreateDocument && p.fate == cluster.Applied
	})
	for _, p := range pairs {
		p.control = controlEntry{}
	}
	// Where an entry is still there, the create is refused, and all is well.
	return w.writeControl(ctx, pairs, func(p *pair) *control.Entry { return new(w.confirmedEntry(p)) }, func(*pair, error) {})
}

// writeControl makes each pair's entry what want says, where nil is none.
func (w *worker) writeControl(ctx context.Context, pairs []*pair, want func(*pair) *control.Entry, fail func(*pair, error)) error {
	var (
		writers []*pair
		writes  []cluster.Write
		wanted  []*control.Entry
	)
	for _, p := range pairs {
		write := cluster.Write{ID: control.EntryID(cmp.Or(p.control.Locator, p.locator())), Before: p.control.stored}
		entry := want(p)
		if entry != nil {
			if *entry == p.control.Entry {
				continue
			}
			var err error
			if write.Source, err = entry.Encode(); err != nil {
				fail(p, err)
				continue
			}
		}
		writers, writes, wanted = append(writers, p), append(writes, write), append(wanted, entry)
	}
	if len(writes) == 0 {
		return nil
	}
	index, err := w.cluster.Index(ctx, w.ControlIndex)
	if err == nil && w.plan.NoControl {
		err = fmt.Errorf("copies need the control index %q: %w", w.ControlIndex, eserr.ErrForbidden)
	}
	if err == nil {
		err = w.create(ctx, index, control.IndexBody())
	}
	if err != nil {
		return err
	}
	for i := range writes {
		writes[i].Index = index
	}
	written, err := w.cluster.Write(ctx, writes)
	for i, result := range written {
		switch p := writers[i]; {
		case errors.Is(result.Err, eserr.ErrConflict):
			fail(p, errors.New("another channel has claimed the document, or its control entry was changed meanwhile"))
		case result.Fate != cluster.Applied:
			fail(p, fmt.Errorf("its control entry: %w", result.Err))
		case wanted[i] == nil:
			p.control = controlEntry{}
		default:
			p.control = controlEntry{Entry: *wanted[i], stored: &result.Document}
		}
	}
	return err
}
