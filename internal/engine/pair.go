package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/esthread/esthread/adapter/thread"
	"github.com/esthread/esthread/internal/engine/cluster"
	state "github.com/esthread/esthread/internal/sync/ledger"
	"github.com/esthread/esthread/internal/sync/reconcile/decide"
	"github.com/esthread/esthread/internal/value/compare"
	"github.com/esthread/esthread/mapping"
)

// claim is an item's wish for a copy at some locator.
type claim struct {
	itemID, shape string
}

// pair is one document's identity with its item, on its way through a batch.
type pair struct {
	row   *state.Row
	claim claim
	// sighted holds the places where a scan saw the document.
	sighted []state.Place

	index *cluster.Index
	// documents is a scan's single document until fetched is set, and then all that a get found.
	documents []cluster.Document
	fetched   bool
	// alone is that of the scan's document.
	alone  *compare.Sides
	hidden bool
	// unreadable says that a get failed, so that nothing was learned of the document.
	unreadable bool
	control    controlEntry
	lookup     thread.Lookup

	role      state.Role
	itemID    string
	shape     *shape
	itemState decide.ItemState
	own       bool
	// aside says that the record is outside the channel's settings, and is left alone.
	aside bool
	// denied is why a claim cannot be granted. The document is not at fault.
	denied error
	err    error
	// rewound holds the sides whose history has broken since the base.
	rewound decide.Sides

	judgement
	// stored is the document after a write that was applied.
	stored cluster.Document
	fate   cluster.Fate
	// unsure says that a side does not, or may not, hold exactly what the base will say.
	unsure  error
	altered bool
	// doomed says that its delete waits for the mass-delete guard.
	doomed bool
	races  int
}

func (p *pair) locator() mapping.Locator { return p.row.Locator }

func (p *pair) document() *cluster.Document {
	if len(p.documents) == 0 {
		return nil
	}
	return &p.documents[0]
}

// item is nil unless the channel sees the item in this record's shape.
func (p *pair) item() *mapping.Item {
	if p.itemState != decide.ItemPresent {
		return nil
	}
	return &p.lookup.Item
}

// afresh is the same record with nothing loaded.
func (p *pair) afresh() *pair {
	return &pair{row: p.row, claim: p.claim, sighted: p.sighted, races: p.races}
}

func pairsOf(rows []*state.Row) []*pair {
	pairs := make([]*pair, len(rows))
	for i, row := range rows {
		pairs[i] = &pair{row: row}
	}
	return pairs
}

// load reads what the pairs still lack of both sides, and works out what each document is.
func (w *worker) load(ctx context.Context, pairs []*pair, detail cluster.Detail) error {
	unclaimed, err := w.presumeAbsent(ctx, pairs)
	if err != nil {
		return err
	}
	if err := w.fetch(ctx, only(pairs, func(p *pair) bool { return !p.fetched && p.documents == nil }), detail); err != nil {
		return err
	}
	if err := w.loadControl(ctx, only(pairs, func(p *pair) bool { return !unclaimed[p] })); err != nil {
		return err
	}
	var ids []string
	for _, p := range pairs {
		if w.identify(p); p.itemID != "" && p.lookup.Item.ID != p.itemID {
			ids = append(ids, p.itemID)
		}
	}
	lookups, err := w.lookUp(ctx, ids)
	if err != nil {
		return err
	}
	for _, p := range pairs {
		if lookup, asked := lookups[p.itemID]; asked {
			p.lookup = lookup
		}
		if p.itemID != "" {
			w.placeItem(p)
		}
		if p.rewound = w.rewound(p.row.Record, p.index, nil); p.fetched {
			p.rewound = w.rewound(p.row.Record, p.index, p.document())
		}
	}
	return nil
}

// presumeAbsent spares a first refresh from asking an index that it has just made for documents that it
// has not yet written. Should one be there, its create loses a race. It returns the pairs for which the
// same holds of the control index.
func (w *worker) presumeAbsent(ctx context.Context, pairs []*pair) (unclaimed map[*pair]bool, err error) {
	if w.part.Stage != SweepThread || w.plan.NoControl {
		return nil, nil
	}
	control, err := w.cluster.Index(ctx, w.ControlIndex)
	if err != nil {
		return nil, err
	}
	unclaimed = map[*pair]bool{}
	for _, p := range only(pairs, func(p *pair) bool { return p.claim.itemID != "" && !p.row.Exists() && !p.fetched }) {
		if p.index, err = w.cluster.Index(ctx, p.locator().Index); err != nil {
			return nil, err
		}
		p.fetched, unclaimed[p] = p.index.New, p.index.New && control.New
	}
	return unclaimed, nil
}

func (w *worker) fetch(ctx context.Context, pairs []*pair, detail cluster.Detail) error {
	queries := make([]cluster.Query, len(pairs))
	for i, p := range pairs {
		var err error
		if p.index, err = w.cluster.Index(ctx, p.locator().Index); err != nil {
			return err
		}
		queries[i] = cluster.Query{Index: p.index, ID: p.locator().ID, Hints: slices.Concat([]state.Place{p.row.Place}, p.row.Twins, p.sighted)}
	}
	found, err := w.cluster.Find(ctx, queries, detail)
	for i, answer := range found {
		p := pairs[i]
		p.documents, p.fetched, p.hidden, p.err = answer.Documents, true, answer.Hidden, answer.Err
		p.unreadable = answer.Err != nil
		if document := p.document(); document != nil {
			w.pace.weigh(document.Source)
		}
		if len(p.documents) > 1 {
			first, second := p.documents[0].Place, p.documents[1].Place
			p.err = fmt.Errorf("the id exists twice: in %q with routing %q, and in %q with routing %q", first.Index, first.Routing, second.Index, second.Routing)
		}
	}
	return err
}

// identify says whose document this is.
func (w *worker) identify(p *pair) {
	record, entry, listedShape := p.row.Record, p.control, w.plan.listedShape(p.locator().Index)
	become := func(role state.Role, itemID, shape string) {
		p.role, p.itemID, p.shape = role, itemID, w.shapeNamed(shape)
	}
	native := func() {
		become(state.Native, mapping.PublishedID(w.Channel, p.locator()), cmp.Or(listedShape, record.Shape))
		p.aside = listedShape == ""
	}
	wish := p.claim
	if wish.itemID == "" && record.Role == state.Copy {
		wish = claim{itemID: record.ItemID, shape: record.Shape}
	}
	p.aside = false
	switch {
	case w.mirror():
		become(state.Copy, cmp.Or(wish.itemID, p.locator().ID), listedShape)
	case record.Role == state.Native && record.Base != nil:
		native()
	case entry.err != nil:
		become(record.Role, record.ItemID, record.Shape)
		p.err = cmp.Or(p.err, entry.err)
		return
	case entry.found() && entry.Channel == w.Channel:
		become(state.Copy, entry.ItemID, entry.Shape)
	case record.Role == state.Copy && record.Base != nil:
		become(state.Copy, record.ItemID, record.Shape)
		if entry.found() {
			p.err = cmp.Or(p.err, claimedBy(entry.Channel))
		}
	case entry.found():
		become(state.Foreign, "", "")
	case p.document() == nil && wish.itemID != "":
		become(state.Copy, wish.itemID, wish.shape)
	case listedShape != "":
		native()
	default:
		become(state.Foreign, "", "")
	}
	p.aside = p.aside || p.role == state.Foreign || p.hidden && !w.hidIt(p)

	switch {
	case wish.itemID == "" || p.role == state.Copy && p.itemID == wish.itemID:
	case entry.found() && entry.Channel != w.Channel:
		p.denied = claimedBy(entry.Channel)
	default:
		p.denied = errors.New("a document that is not this item's copy already has its id")
	}
}

// asWritten reports whether the document is the version that the record has a token for, hidden or not.
func (p *pair) asWritten() bool {
	document := p.document()
	return document != nil && p.row.Place == document.Place && p.row.DocumentToken == document.Token && document.Token != state.Token{}
}

// hidIt reports whether the channel's own write took a document out of an alias's filter, or may have.
// Such a document stays in step, so that its item can bring it back.
func (w *worker) hidIt(p *pair) bool {
	return p.row.Standing == state.Unsettled && p.asWritten() || w.request.refreshes() && (p.row.Marked || w.markedDocuments[p.locator()])
}

func claimedBy(channel string) error {
	return fmt.Errorf("the document is claimed by the channel %q", channel)
}

// placeItem turns the thread's answer into the state of the item for this one document.
func (w *worker) placeItem(p *pair) {
	item := p.lookup.Item
	switch p.lookup.Status {
	case thread.Found:
		p.itemState, p.own = decide.ItemPresent, item.Owner == w.Channel
	case thread.Unsubscribed:
		p.itemState, p.own = decide.ItemEnded, false
	default:
		p.itemState, p.own = decide.ItemDeleted, p.row.Own
		if p.row.Base == nil {
			p.own = p.role == state.Native || p.control.Owner == w.Channel
		}
	}
	if p.role != state.Copy {
		return
	}
	if p.lookup.Status == thread.Found {
		homes, _ := w.homesOf(item)
		if at := slices.IndexFunc(homes, func(h home) bool { return h.locator == p.locator() }); at >= 0 {
			p.shape = w.shapeNamed(homes[at].shape)
			return
		}
		if w.mirror() || !slices.Contains(item.Shapes, p.shape.name) {
			p.itemState = decide.ItemEnded
		}
	}
	if indices, _ := w.indicesFor(p.shape.name); !slices.Contains(indices, p.locator().Index) {
		p.aside = true
	}
}
