package threadtest

import (
	"bytes"
	"context"
	"fmt"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/adapter/thread"
	"github.com/esthread/esthread/internal/conform"
	"github.com/esthread/esthread/mapping"
)

// Rows is a host's reader for a mirror, where the ids and columns are the host's own.
type Rows struct {
	// Reader must be empty. If it is a [thread.Feed], that is checked too.
	Reader thread.Reader
	// Put creates or changes the row that the host takes n for, and gives its item's id. Each revision must give
	// the item other properties. It is called from several goroutines.
	Put func(ctx context.Context, n, revision int) (id string, err error)
	// Delete deletes a row that exists.
	Delete func(ctx context.Context, id string) error
	// PutLate is optional. It is Put in a transaction that calls wait after its writes and before its commit.
	PutLate func(ctx context.Context, n int, wait func()) (id string, err error)

	_ [0]func()
}

// CheckRows is [CheckThread] for a reader that cannot store any item it is given.
func CheckRows(ctx context.Context, rows Rows) error {
	if rows.Reader == nil || rows.Put == nil || rows.Delete == nil {
		return fmt.Errorf("%w: Rows needs Reader, Put and Delete", eserr.ErrInvalid)
	}
	p := &rowProbe{threadProbe: &threadProbe{ctx: ctx, host: Host{Thread: rows.Reader, Delete: rows.Delete}}, rows: rows}
	p.feed, _ = rows.Reader.(thread.Feed)
	empty := func() { conform.Expect(len(p.list(pageSize, nil)) == 0, "the reader must be empty, but lists items") }
	return conform.Run(empty, p.cleanUp, []conform.Check{
		{Name: "lookups", Run: p.checkLookups},
		{Name: "listing", Run: p.checkListing},
		{Name: "feed", Skip: p.feed == nil, Run: p.checkFeed},
		{Name: "foreign cursor", Skip: p.feed == nil, Run: p.checkForeignCursor},
		{Name: "feed during writes", Skip: p.feed == nil, Run: func() { p.raceFeed(p.putNew) }},
		{Name: "late commit", Skip: p.feed == nil || rows.PutLate == nil, Run: p.checkLateCommit},
	})
}

type rowProbe struct {
	*threadProbe
	rows Rows
}

func (p *rowProbe) noted(call, id string, err error) string {
	conform.Succeed(call, err)
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.made = append(p.made, id)
	return id
}

func (p *rowProbe) putRow(n, revision int) string {
	id, err := p.rows.Put(p.ctx, n, revision)
	return p.noted("Rows.Put", id, err)
}

func (p *rowProbe) putNew(n int) string { return p.putRow(n, 0) }

func (p *rowProbe) checkLookups() {
	id := p.putNew(1)
	first := p.read(id)
	conform.Expect(len(first.Shapes) > 0, "the item %q has no shape", id)
	p.putRow(1, 1)
	second := p.read(id)
	conform.Expect(!bytes.Equal(first.Properties, second.Properties), "Get gives %q its old properties after a change", id)
	conform.Expect(second.Version == "" || second.Version != first.Version, "%q keeps its version after a change", id)
	p.expectStatus("an id that no row has", thread.Deleted)
	p.delete(id)
	p.expectStatus(id, thread.Deleted)
}

func (p *rowProbe) checkListing() {
	// Enough for numbers and their texts to sort differently.
	ids := make([]string, 4*pageSize)
	for n := range ids {
		ids[n] = p.putNew(n + 1)
	}
	p.expectListed(pageSize, ids...)
	for _, item := range p.list(pageSize, nil) {
		conform.Expect(bytes.Equal(item.Properties, p.read(item.ID).Properties), "List and Get give %q other properties", item.ID)
	}
	var gone int
	listed := p.list(pageSize, func(sofar []mapping.Item) { p.delete(sofar[gone].ID); gone++ })
	conform.Expect(len(listed) == len(ids), "List gave %d of %d items while some that it had given were deleted", len(listed), len(ids))
}

func (p *rowProbe) checkFeed() {
	f := p.follow()
	ids := []string{p.putNew(1)}
	f.expectNamed("a new row", ids)
	p.putRow(1, 1)
	f.expectNamed("a change", ids)
	p.delete(ids[0])
	f.expectNamed("a delete", ids)
}

func (p *rowProbe) checkLateCommit() {
	p.overtake(func() string { return p.putNew(1) }, func(wait func()) string {
		id, err := p.rows.PutLate(p.ctx, 2, wait)
		return p.noted("Rows.PutLate", id, err)
	})
}
