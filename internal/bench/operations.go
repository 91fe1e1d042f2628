package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"iter"
	"net/http"
	"strconv"
	"strings"

	"github.com/esthread/esthread/adapter"
	"github.com/esthread/esthread/adapter/sqlstore"
	"github.com/esthread/esthread/internal/bench/host"
	"github.com/esthread/esthread/internal/bench/task"
	"github.com/esthread/esthread/internal/entries/control"
	"github.com/esthread/esthread/internal/pgtest"
	"github.com/esthread/esthread/internal/value/digest"
	"github.com/esthread/esthread/mapping"
	"github.com/esthread/esthread/relations"
	"github.com/esthread/esthread/sink"
)

// The works of a channel.
const (
	firstPublish     = "first publish"
	publishUnchanged = "publish, nothing changed"
	publishUpdated   = "publish, 1% updated"
	publishDeleted   = "publish, 1% deleted"
	verifying        = "verify"
	firstRefresh     = "first refresh"
	refreshChanged   = "refresh, 1% changed"
	firstMirror      = "first refresh of a mirror"
	mirrorChanged    = "refresh of a mirror, 1% changed"
	// refreshPending is the floor's, with each control entry written as pending first, as esthread does.
	refreshPending = "first refresh, with pending entries"
)

const linkName = "Follows"

// operate is a step that measures an operation, which must do just what is expected.
func (b *bench) operate(ctx context.Context, work, operation string, want, wantLinks adapter.Counts) func() error {
	return func() error {
		return b.measure(label{work, ours}, func(t task.Task) (task.Usage, error) {
			t.Name, t.Mirror = operation, isMirror(work)
			usage, report, err := perform[adapter.Report](ctx, b, "operate", t)
			if err != nil {
				return usage, err
			}
			report.Unchanged, report.Links.Unchanged = 0, 0
			return usage, errors.Join(expect("records", report.Counts, want), expect("links", report.Links, wantLinks))
		})
	}
}

func (b *bench) publish(ctx context.Context, documents int) error {
	c, err := b.indexedCorpus(ctx, documents)
	if err != nil {
		return err
	}
	return inTurn(b, []string{elasticdump, ours}, func(contender string) error {
		if contender == ours {
			return b.publishAndChange(ctx, c, "")
		}
		return b.measure(label{firstPublish, elasticdump}, func(t task.Task) (task.Usage, error) { return b.readWith(ctx, elasticdump, c, t) })
	})
}

func (b *bench) publishAndChange(ctx context.Context, c *corpus, where string) error {
	var none adapter.Counts
	all, percent, index := int64(c.size), int64(c.size/100), b.scratchIndex()
	return b.inScratch(ctx,
		func() error { return b.clone(ctx, c) },
		b.operate(ctx, firstPublish+where, "publish", adapter.Counts{Created: all}, none),
		b.operate(ctx, verifying+where, "verify", adapter.Counts{InSync: all}, none),
		b.operate(ctx, publishUnchanged+where, "publish", none, none),
		func() error { return b.apply(ctx, sink.Index, index, c.percent(0)) },
		b.operate(ctx, publishUpdated+where, "publish", adapter.Counts{Updated: percent}, none),
		func() error { return b.apply(ctx, sink.Delete, index, c.percent(50)) },
		b.operate(ctx, publishDeleted+where, "publish", adapter.Counts{Deleted: percent}, none))
}

// clone copies the corpus's index to one that can be changed.
func (b *bench) clone(ctx context.Context, c *corpus) error {
	return errors.Join(
		b.server.do(ctx, http.MethodPost, "/"+c.index+"/_clone/"+b.scratchIndex(), `{"settings":{"index.blocks.write":null,"number_of_replicas":0}}`),
		b.server.do(ctx, http.MethodGet, "/_cluster/health/"+b.scratchIndex()+"?wait_for_status=green&timeout=4m", ""))
}

// relate writes the entries of links between the cloned documents.
func (b *bench) relate(ctx context.Context, c *corpus, links int) error {
	t := b.scratchTask()
	var failure error
	entries := func(yield func(document) bool) {
		number := 0
		for from, to := range c.pairs(links) {
			d := document{id: strconv.Itoa(number)}
			d.source, failure = relations.Entry{
				SourceLocator: mapping.Locator{Index: t.Index, ID: from}, RelationExternalName: linkName,
				TargetLocator: mapping.Locator{Index: t.Index, ID: to},
			}.Encode()
			if number++; failure != nil || !yield(d) {
				return
			}
		}
	}
	if err := b.server.do(ctx, http.MethodPut, "/"+t.RelationsIndex(), string(relations.IndexBody())); err != nil {
		return err
	}
	err := b.apply(ctx, sink.Index, t.RelationsIndex(), entries)
	return errors.Join(err, failure)
}

func (b *bench) refresh(ctx context.Context, documents int) error {
	c, err := b.corpus(documents)
	if err != nil {
		return err
	}
	return inTurn(b, []label{{firstRefresh, ours}, {firstRefresh, floor}, {refreshPending, floor}}, func(turn label) error {
		if turn.contender == floor {
			return b.measure(turn, func(t task.Task) (task.Usage, error) { return b.refreshFloor(ctx, c, t, turn.work) })
		}
		return b.refreshAndChange(ctx, c, firstRefresh, refreshChanged)
	})
}

func (b *bench) refreshAndChange(ctx context.Context, c *corpus, first, changed string) error {
	return b.inScratch(ctx,
		func() error { return b.putItems(ctx, c.all()) },
		b.refreshFirst(ctx, first, c, 0),
		func() error { return b.putItems(ctx, c.percent(0)) },
		b.operate(ctx, changed, "refresh", adapter.Counts{Updated: int64(c.size / 100)}, adapter.Counts{}))
}

// mirror sets a mirror's first refresh beside a bare bulk load of the same documents.
func (b *bench) mirror(ctx context.Context, documents int) error {
	c, err := b.corpus(documents)
	if err != nil {
		return err
	}
	return inTurn(b, []string{ours, floor}, func(contender string) error {
		if contender == ours {
			return b.refreshAndChange(ctx, c, firstMirror, mirrorChanged)
		}
		return b.measure(label{firstMirror, floor}, func(t task.Task) (task.Usage, error) { return b.fillIndex(ctx, floor, c, t) })
	})
}

// withPostgres ends the names of the works whose thread and ledger are in PostgreSQL.
const withPostgres = ", PostgreSQL"

func (b *bench) onPostgres(ctx context.Context, documents int) error {
	c, err := b.indexedCorpus(ctx, documents)
	if err != nil {
		return err
	}
	for _, work := range []func() error{
		func() error { return b.publishAndChange(ctx, c, withPostgres) },
		func() error { return b.refreshAndChange(ctx, c, firstMirror+withPostgres, mirrorChanged+withPostgres) },
	} {
		address, drop, err := pgtest.Durable(ctx)
		if err != nil {
			return err
		}
		b.postgres = address
		err = errors.Join(work(), drop())
		if b.postgres = ""; err != nil {
			return err
		}
	}
	return nil
}

func isMirror(work string) bool { return strings.Contains(work, "mirror") }

func (b *bench) refreshFirst(ctx context.Context, work string, c *corpus, links int) func() error {
	return func() error {
		err := b.operate(ctx, work, "refresh", adapter.Counts{Created: int64(c.size)}, adapter.Counts{Created: int64(links)})()
		if err != nil || !b.runsContender(ours) {
			return err
		}
		if isMirror(work) {
			return b.server.expectCount(ctx, b.scratchIndex(), c.size)
		}
		return b.expectCopies(ctx, c)
	}
}

func (b *bench) expectCopies(ctx context.Context, c *corpus) error {
	t := b.scratchTask()
	return errors.Join(b.server.expectCount(ctx, t.Index, c.size), b.server.expectCount(ctx, t.ControlIndex(), c.size))
}

// refreshFloor writes each document and its control entry, into indices like those that esthread makes.
func (b *bench) refreshFloor(ctx context.Context, c *corpus, t task.Task, work string) (usage task.Usage, err error) {
	t.Name = "write"
	t.File, err = c.bulkFile(notInFileName.ReplaceAllString(work, "-"), func(lines []byte, d document) (_ []byte, err error) {
		entry := control.Entry{
			Locator: mapping.Locator{Index: t.Index, ID: d.id}, Channel: task.Channel, ItemID: d.id, Shape: task.Shape, Owner: task.Channel,
		}
		if work == refreshPending {
			pending := entry
			pending.Pending, pending.Digest = true, digest.Value(d.source).String()
			if lines, err = appendEntryLines(lines, t.ControlIndex(), pending); err != nil {
				return nil, err
			}
		}
		if lines, err = appendBulkLines(lines, d); err != nil {
			return nil, err
		}
		return appendEntryLines(lines, t.ControlIndex(), entry)
	})
	if err != nil {
		return usage, err
	}
	err = b.inScratch(ctx,
		func() error { return b.server.create(ctx, t.Index) },
		func() error {
			return b.server.do(ctx, http.MethodPut, "/"+t.Index+"/_mapping", string(mapping.Shape{}.IndexMapping()))
		},
		func() error {
			return b.server.do(ctx, http.MethodPut, "/"+t.ControlIndex(), string(control.IndexBody()))
		},
		func() (err error) {
			usage, _, err = perform[task.Tally](ctx, b, floor, t)
			return err
		},
		func() error { return b.expectCopies(ctx, c) })
	return usage, err
}

func appendEntryLines(lines []byte, index string, entry control.Entry) ([]byte, error) {
	source, err := entry.Encode()
	return fmt.Appendf(lines, `{"index":{"_index":%q,"_id":%q}}`+"\n%s\n", index, control.EntryID(entry.Locator), source), err
}

func (b *bench) putItems(ctx context.Context, documents iter.Seq[document]) error {
	return host.WithThread(ctx, b.scratchTask(), func(_ *sql.DB, store *sqlstore.Store) error {
		return inBatches(documents, func(d document) mapping.Item {
			return mapping.Item{ID: d.id, Shapes: []string{task.Shape}, Properties: d.source, Owner: task.Channel}
		}, func(items []mapping.Item) error { return store.Put(ctx, items) })
	})
}

func (b *bench) putLinks(ctx context.Context, c *corpus, count int) error {
	var links []mapping.Link
	for from, to := range c.pairs(count) {
		links = append(links, mapping.Link{Source: from, Name: linkName, Target: to})
	}
	return host.WithThread(ctx, b.scratchTask(), func(_ *sql.DB, store *sqlstore.Store) error { return store.Put(ctx, nil, links...) })
}

func inBatches[T any](documents iter.Seq[document], convert func(document) T, store func([]T) error) error {
	batch := make([]T, 0, 20_000)
	for d := range documents {
		if batch = append(batch, convert(d)); len(batch) == cap(batch) {
			if err := store(batch); err != nil {
				return err
			}
			batch = batch[:0]
		}
	}
	return store(batch)
}
