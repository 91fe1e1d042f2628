package reconcile_test

import (
	"cmp"
	"encoding/json"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter/thread"
	"github.com/esthread/esthread/adapter/threadtest"
	"github.com/esthread/esthread/internal/es/catalog"
	"github.com/esthread/esthread/internal/sync/ledger"
	"github.com/esthread/esthread/internal/sync/plan"
	"github.com/esthread/esthread/internal/sync/reconcile"
	"github.com/esthread/esthread/internal/sync/side"
	"github.com/esthread/esthread/mapping"
	"github.com/esthread/esthread/source"
)

const (
	channel = "fleet"
	// copyID is the id of an item that was born in the thread, and of the one document of every world.
	copyID   = "x-wing"
	nativeID = "es:fleet:ships:x-wing"
)

var (
	locator = mapping.Locator{Index: "ships", ID: copyID}

	publish   = plan.Request{Operation: plan.Publish}
	overwrite = plan.Request{Operation: plan.Publish, Overwrite: true}
	soft      = plan.Request{Operation: plan.SoftRefresh}
	merge     = plan.Request{Operation: plan.SoftRefresh, Merge: true}
	hard      = plan.Request{Operation: plan.Refresh}
	verifying = plan.Request{Operation: plan.Verify}
	reset     = plan.Request{Operation: plan.Reset}
)

func dry(request plan.Request) plan.Request {
	request.DryRun = true
	return request
}

// world is one document's identity, with both of its sides and its record. It begins as a two-way channel
// that lists the empty index "ships" with the shape "starship", and has an empty thread.
type world struct {
	t      *testing.T
	config plan.Config
	plan   plan.Plan
	target catalog.Target
	marks  reconcile.Marks
	store  *ledger.Store
	row    *ledger.Row

	found   side.Found
	scanned bool
	control reconcile.Control
	claim   reconcile.Claim
	// item is what the thread has or had, and status says which.
	item   mapping.Item
	status thread.Status
	// clock gives each write a new version, and each run a new name.
	clock int64
}

func newWorld(t *testing.T, history ...event) *world {
	t.Helper()
	w := &world{
		t: t, store: ledger.New(threadtest.NewLedger(), channel), status: thread.Deleted,
		config: plan.Config{
			Channel: channel, Thread: threadtest.NewStore().Channel(channel),
			Indices: mapping.Indices{{Index: "ships", Shape: "starship"}},
		},
		plan: plan.Plan{Indices: []plan.Index{{Name: "ships", Shape: "starship"}}},
		target: catalog.Target{
			Name: "ships", Kind: catalog.KindIndex, Indices: []catalog.Index{{Name: "ships", UUID: "first", Shards: 1}},
		},
		item: mapping.Item{ID: nativeID, Name: copyID, Shapes: []string{"starship"}, Owner: channel, Locator: locator},
	}
	w.row = w.rowOf(locator)
	all(history...)(w)
	return w
}

func (w *world) tick() int64 {
	w.clock++
	return w.clock
}

func (w *world) rowOf(document mapping.Locator) *ledger.Row {
	rows, err := w.store.Rows(w.t.Context(), []mapping.Locator{document})
	require.NoError(w.t, err)
	return rows[0]
}

func (w *world) index() *side.Index { return side.NewIndex("ships", w.target) }

// rules begins a run, whose name is then in w.plan.
func (w *world) rules(request plan.Request) *reconcile.Rules {
	w.plan.Run, w.plan.Request = "run "+strconv.FormatInt(w.tick(), 10), request
	planned := w.plan
	return reconcile.NewRules(&w.config, &planned, plan.NewScope(&w.config, &planned, nil), w.marks)
}

func (w *world) candidate() reconcile.Candidate {
	reading := reconcile.Reading{Index: w.index(), Found: w.found, FromGet: !w.scanned}
	return reconcile.Candidate{Row: w.row, Claim: w.claim, Reading: reading}
}

func (w *world) observe(rules *reconcile.Rules) *reconcile.Observed {
	identified := rules.Identify(w.candidate(), w.control)
	var lookup thread.Lookup
	switch {
	case identified.ItemID == "":
	case identified.ItemID != w.item.ID:
		lookup.Status = thread.Deleted
	case w.status == thread.Found:
		lookup = thread.Lookup{Status: thread.Found, Item: w.item}
	default:
		lookup.Status = w.status
	}
	return rules.Observe(identified, lookup)
}

func (w *world) planned(request plan.Request) (*reconcile.Rules, *reconcile.Planned) {
	rules := w.rules(request)
	return rules, rules.Plan(w.observe(rules))
}

func (w *world) storeDocument(text json.RawMessage, routing string) side.Document {
	hit := source.Hit{Index: w.target.Indices[0].Name, Routing: routing, SeqNo: w.tick(), PrimaryTerm: 1, Source: text}
	w.found.Documents = []side.Document{w.index().FromHit(hit)}
	return w.found.Documents[0]
}

func (w *world) storeItem(item mapping.Item) mapping.Item {
	item.Version = strconv.FormatInt(w.tick(), 10)
	w.item, w.status = item, thread.Found
	return item
}

func (w *world) commit(change func(*ledger.Tx)) {
	tx := w.store.Begin()
	change(tx)
	require.NoError(w.t, tx.Commit(w.t.Context()))
	w.row = w.rowOf(locator)
}

// answer is how a side takes a write.
type answer func(*world, *reconcile.Applied)

func stored(w *world, a *reconcile.Applied) {
	switch action := a.Action(); {
	case action.Deletes() && action.WritesItem():
		w.status = thread.Deleted
		a.WroteItem(side.ItemWritten{Fate: side.Applied})
	case action.Deletes():
		w.found, w.control = side.Found{}, reconcile.Control{}
		a.WroteDocument(side.Written{Fate: side.Applied, Index: w.index()})
	case action.WritesItem():
		a.WroteItem(side.ItemWritten{Fate: side.Applied, Item: w.storeItem(*a.NewItem)})
	default:
		storedAs(string(a.NewSource))(w, a)
	}
}

// storedAs is an index that gives back this source for what it was sent.
func storedAs(text string) answer {
	return func(w *world, a *reconcile.Applied) {
		document := w.storeDocument(json.RawMessage(text), a.Routing)
		a.WroteDocument(side.Written{Fate: side.Applied, Document: document, Index: w.index()})
	}
}

// unapplied is a side that, as far as can be seen, has not taken the write.
func unapplied(fate side.Fate, err error) answer {
	return func(w *world, a *reconcile.Applied) {
		if a.Action().WritesItem() {
			a.WroteItem(side.ItemWritten{Fate: fate, Err: err})
		} else {
			a.WroteDocument(side.Written{Fate: fate, Err: err, Index: w.index()})
		}
	}
}

// run carries out a request, and commits its record.
func (w *world) run(request plan.Request, reply answer) *reconcile.Applied {
	rules, p := w.planned(request)
	a := reconcile.Unapplied(p)
	if p.Action().Writes() {
		reply(w, a)
	}
	if a.Controlled && a.Err == nil && !a.Removed() && a.DocumentAfter() != nil {
		w.control = reconcile.Control{Entry: *rules.ConfirmedEntry(a), Stored: &side.Document{}}
	}
	w.commit(func(tx *ledger.Tx) {
		if a.Removed() {
			w.row.Delete(tx)
		} else {
			w.row.Set(tx, rules.Record(a))
		}
	})
	return a
}

// event is something that has happened to a world before the run that a test is about.
type event func(*world)

func all(events ...event) event {
	return func(w *world) {
		for _, happen := range events {
			happen(w)
		}
	}
}

func ran(request plan.Request) event { return answered(request, stored) }

func answered(request plan.Request, reply answer) event {
	return func(w *world) { require.NoError(w.t, w.run(request, reply).Failure) }
}

// Three worlds in which both sides have agreed on {"a":1,"b":1}.
var (
	published = all(document(`{"a":1,"b":1}`), ran(publish))
	copied    = all(subscribed(`{"a":1,"b":1}`), ran(hard), unclaimed)
	mirrored  = all(mirror, copied)
)

// The channel's settings.

func mirror(w *world) { w.config.Thread = nil }

func unlisted(w *world) { w.config.Indices, w.plan.Indices = nil, []plan.Index{{Name: "ships"}} }

func listedAs(shape string) event {
	return func(w *world) {
		w.config.Indices = mapping.Indices{{Index: "ships", Shape: shape}}
		w.plan.Indices = []plan.Index{{Name: "ships", Shape: shape}}
	}
}

func declared(starship string) event {
	return func(w *world) {
		shapes, err := mapping.ParseShapes([]byte(`{"starship":` + starship + `}`))
		require.NoError(w.t, err)
		w.config.Shapes = shapes
	}
}

func undeclared(w *world) { w.config.Shapes = nil }

var onlyA = declared(`{"properties":{"a":{"type":"integer"}}}`)

// The index.

func indexIs(traits catalog.Index) event {
	return func(w *world) {
		traits.Name, traits.UUID, traits.Shards = "ships", "first", cmp.Or(traits.Shards, 1)
		w.target.Indices = []catalog.Index{traits}
	}
}

var (
	sharded  = indexIs(catalog.Index{Shards: 3})
	piped    = indexIs(catalog.Index{Pipeline: true})
	rounding = indexIs(catalog.Index{VectorsExcluded: true, HasVectors: true})
)

func alias(w *world) { w.target.Kind, w.target.Indices[0].Name = catalog.KindAlias, "ships-1" }

func filteredAlias(w *world) {
	alias(w)
	w.target.Filtered = true
}

func indexMissing(w *world) {
	w.target, w.found, w.plan.Indices[0].Missing = catalog.Target{}, side.Found{}, true
}

// aliasRemembered says that the ledger knows the missing name for an alias.
func aliasRemembered(w *world) { w.plan.Indices[0].WasAlias = true }

func indexReplaced(w *world) { w.target.Indices[0].UUID, w.found = "second", side.Found{} }

// The document.

func document(text string) event { return routed("", text) }

func routed(routing, text string) event {
	return func(w *world) { w.storeDocument(json.RawMessage(text), routing) }
}

func documentDeleted(w *world) { w.found = side.Found{} }

func hidden(w *world) { w.found.Hidden = true }

func twin(w *world) {
	second := w.found.Documents[0]
	second.Place.Routing = "elsewhere"
	w.found.Documents = append(w.found.Documents, second)
}

func unreadable(err error) event { return func(w *world) { w.found = side.Found{Err: err} } }

// scanned has the document come from a scan, and not from a get.
func scanned(w *world) { w.scanned = true }

// The item.

func item(properties string) event {
	return itemChanged(func(item *mapping.Item) { item.Properties = json.RawMessage(properties) })
}

func itemChanged(change func(*mapping.Item)) event {
	return func(w *world) {
		change(&w.item)
		w.storeItem(w.item)
	}
}

func ownedBy(owner string) event { return itemChanged(func(item *mapping.Item) { item.Owner = owner }) }

func shaped(shapes ...string) event {
	return itemChanged(func(item *mapping.Item) { item.Shapes = shapes })
}

// subscribed is an item of another owner, which calls for its copy.
func subscribed(properties string) event {
	return func(w *world) {
		w.item = mapping.Item{ID: copyID, Name: "X-wing", Shapes: []string{"starship"}, Owner: "yard"}
		w.claim = reconcile.Claim{ItemID: copyID, Shape: "starship"}
		item(properties)(w)
	}
}

// unclaimed has the record met by its document or its row, and not by its item.
func unclaimed(w *world) { w.claim = reconcile.Claim{} }

func itemDeleted(w *world) { w.status = thread.Deleted }

func unsubscribed(w *world) { w.status = thread.Unsubscribed }

func threadBroke(w *world) { w.plan.Breaks.Thread = true }

// The control index and the ledger.

func controlledBy(name string) event {
	return func(w *world) {
		w.control = reconcile.Control{Stored: &side.Document{}}
		w.control.Locator, w.control.Channel, w.control.ItemID = locator, name, copyID
		w.control.Shape, w.control.Owner = "starship", "yard"
	}
}

// interrupted is a refresh that was killed once it had stored a copy's pending entry.
func interrupted(w *world) {
	rules, p := w.planned(hard)
	w.control = reconcile.Control{Entry: *rules.PendingEntry(reconcile.Unapplied(p)), Stored: &side.Document{}}
}

func controlLost(w *world) { w.control = reconcile.Control{} }

func controlUnreadable(err error) event {
	return func(w *world) { w.control = reconcile.Control{Err: err} }
}

func ledgerLost(w *world) { w.commit(w.row.Delete) }

// marked is what taking in a crashed run's mark leaves.
func marked(w *world) {
	record := w.row.Record
	record.Marked, record.Standing = true, ledger.Unsettled
	w.commit(func(tx *ledger.Tx) { w.row.Set(tx, record) })
}

// markSurvives is a mark that no writing run has taken in yet.
func markSurvives(w *world) { w.marks.Documents = map[mapping.Locator]bool{locator: true} }
