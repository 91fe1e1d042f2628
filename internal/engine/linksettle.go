package engine

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/esthread/esthread/adapter/thread"
	state "github.com/esthread/esthread/internal/sync/ledger"
	"github.com/esthread/esthread/internal/sync/reconcile/decide"
	"github.com/esthread/esthread/relations"
	"github.com/esthread/esthread/verify"
)

func anyLink(*link) bool { return true }

func (w *worker) eachLinkPage(ctx context.Context, scan func(context.Context, state.Page) ([]state.LinkRow, error)) error {
	return eachPage(ctx, w, scan, func(row state.LinkRow) string { return row.Cursor }, func(rows []state.LinkRow) error {
		return w.settleLinks(ctx, only(rows, func(row state.LinkRow) bool { return row.Exists() && w.due(row.Value.Run, row.Value.Doomed) }), anyLink)
	})
}

func (w *worker) sweepLinkRows(ctx context.Context) error {
	return w.eachLinkPage(ctx, w.store.ScanLinks)
}

func (w *worker) unsettledLinks(ctx context.Context) error {
	return w.eachLinkPage(ctx, w.store.ScanUnsettledLinks)
}

// sweepLinks takes the thread's links that neither the ledger nor an entry has named.
func (w *worker) sweepLinks(ctx context.Context) error {
	return w.eachListing(ctx, func(request thread.PageRequest) (string, error) {
		page, err := w.Linker.ListLinks(ctx, request)
		if err != nil {
			return "", fmt.Errorf("list the thread's links: %w", state.FromHost(err))
		}
		rows, err := w.store.LinkRows(ctx, distinct(page.Links))
		if err != nil {
			return "", err
		}
		return page.Next, w.settleLinks(ctx, only(rows, func(row state.LinkRow) bool { return !row.Exists() }), func(l *link) bool {
			return w.writer != nil || len(l.naming) == 0
		})
	})
}

// settleLinks is settle for links. It leaves out those that, once loaded, are another stage's to take.
func (w *worker) settleLinks(ctx context.Context, rows []state.LinkRow, takes func(*link) bool) error {
	var links []*link
	for _, row := range rows {
		if w.wanted(row.Value.Link.Source) {
			links = append(links, &link{row: row})
		}
	}
	for len(links) > 0 {
		if err := w.loadLinks(ctx, links); err != nil {
			return err
		}
		links, takes = only(links, takes), anyLink
		for _, l := range links {
			if w.judgeLink(l); !l.aside && !l.waiting {
				w.warnOfDispute(ctx, w.RelationsIndex, l.facts.Disputed())
			}
		}
		act := w.actOnLinks
		if w.request.Operation == Verify {
			act = w.verifyLinks
		}
		var err error
		if links, err = act(ctx, links); err != nil {
			return err
		}
	}
	return nil
}

// verifyLinks reports links, and returns those that get a second look before they count as different.
func (w *worker) verifyLinks(ctx context.Context, links []*link) (again []*link, err error) {
	var findings []verify.Entry
	for _, l := range only(links, func(l *link) bool { return l.warning != nil }) {
		findings = append(findings, l.intents()...)
	}
	for _, l := range only(links, func(l *link) bool { return !l.aside && !l.waiting }) {
		finding := l.subject()
		if finding.Outcome, finding.Moved = presence(l.facts), moved(l.facts); finding.Outcome != verify.InSync && l.races == 0 {
			l.races++
			again = append(again, l)
			continue
		}
		findings = append(findings, finding)
	}
	return again, w.announce(ctx, &w.result.Links, findings)
}

func (l *link) subject() verify.Entry {
	entry := verify.Entry{Link: l.link(), Name: l.source.Item.Name}
	switch {
	case len(l.naming) > 0:
		entry.Locator = l.naming[0].locator()
	case len(l.writes) > 0:
		entry.Locator = l.writes[0].entry.locator()
	}
	return entry
}

// intents is what the log is told of a link: its outcome, and then each further entry that is replaced.
func (l *link) intents() []verify.Entry {
	entry := l.subject()
	switch {
	case l.err != nil:
		entry.Outcome, entry.Reason = verify.Failed, l.err.Error()
		return []verify.Entry{entry}
	case l.warning != nil:
		entry.Outcome, entry.Reason = verify.Warning, l.warning.Error()
		return []verify.Entry{entry}
	}
	entry = describe(entry, l.facts, l.decision)
	var intents []verify.Entry
	for _, write := range l.writes {
		if before := write.entry.document(); before != nil {
			entry.Locator, entry.Document = write.entry.locator(), before.Source
			intents = append(intents, entry)
		}
	}
	if intents == nil {
		return []verify.Entry{entry}
	}
	return intents
}

// actOnLinks is act for links.
func (w *worker) actOnLinks(ctx context.Context, links []*link) (again []*link, err error) {
	if err := w.planEntries(ctx, links); err != nil {
		return nil, err
	}
	var (
		outcomes  = make([]verify.Entry, len(links))
		intents   []verify.Entry
		conflicts []state.Conflict
		writers   []*link
		mark      state.Mark
	)
	for i, l := range links {
		if l.decision.Action.Deletes() {
			if l.doomed, l.err = w.guardDelete(w.RelationsIndex); l.doomed {
				continue
			}
		}
		own := l.intents()
		outcomes[i], intents = own[0], append(intents, own...)
		for _, intent := range own {
			conflicts = append(conflicts, w.conflictsOf(intent)...)
		}
		if l.err == nil && l.decision.Action.Writes() {
			writers, mark.Links = append(writers, l), append(mark.Links, l.link())
		}
	}
	if w.writer == nil {
		for _, outcome := range outcomes {
			w.count(&w.result.Links, outcome)
		}
		return nil, w.log(ctx, intents)
	}
	if err := w.prepareRelations(ctx, writers); err != nil {
		return nil, err
	}
	if err := w.begin(ctx, intents, conflicts, mark); err != nil {
		return nil, err
	}

	ctx, cancel := withGrace(ctx)
	defer cancel()
	outage := cmp.Or(w.writeThreadLinks(ctx, writers), w.writeEntries(ctx, writers))
	if err := w.journal.foresee(outage, func(blank *worker) {
		for i, l := range links {
			blank.conclude(&blank.result.Links, outcomes[i], l.fate, l.err, nil)
		}
	}); err != nil {
		return nil, err
	}
	if err := w.commitLinks(ctx, links); err != nil {
		return nil, cmp.Or(outage, err)
	}
	var sequels []verify.Entry
	for i, l := range links {
		if l.fate.Open() && outage == nil && l.races < mostRaces {
			l.races++
			again = append(again, l)
			continue
		}
		sequels = append(sequels, w.conclude(&w.result.Links, outcomes[i], l.fate, l.err, nil)...)
	}
	return again, cmp.Or(outage, w.log(ctx, sequels))
}

// prepareRelations is prepareIndices for links.
func (w *worker) prepareRelations(ctx context.Context, links []*link) error {
	does := func(action decide.Action) bool {
		return slices.ContainsFunc(links, func(l *link) bool { return l.decision.Action == action })
	}
	switch index, err := w.cluster.Index(ctx, w.RelationsIndex); {
	case err != nil:
		return err
	case does(decide.CreateDocument):
		return w.create(ctx, index, relations.IndexBody())
	case does(decide.DeleteItem):
		return w.cluster.Confirm(ctx, index)
	}
	return nil
}
