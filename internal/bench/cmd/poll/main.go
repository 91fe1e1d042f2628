// Poll is the floor of following: row triggers, a poll and bulk writes, with no ledger, lease or retry.
package main

import (
	"context"
	_ "embed"
	"errors"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/esthread/esthread/internal/bench/shop"
	"github.com/esthread/esthread/internal/bench/task"
)

const pollEvery = 20 * time.Millisecond

//go:embed capture.sql
var capture string

// The arrays keep the planner to the indexes, whatever it believes of the table of changes.
const takeChanges = `WITH taken AS (DELETE FROM changes RETURNING kind, key)
SELECT key FROM taken WHERE kind = 'product'
UNION SELECT id FROM products WHERE category_id = ANY (ARRAY(SELECT key FROM taken WHERE kind = 'category'))
UNION SELECT product_id FROM product_tags WHERE tag_id = ANY (ARRAY(SELECT key FROM taken WHERE kind = 'tag'))`

var (
	allDocuments  = "SELECT id, row_to_json(d)::text FROM (" + shop.Documents + ") d"
	someDocuments = "SELECT wanted, (SELECT row_to_json(d)::text FROM (" + shop.Documents + ") d WHERE id = wanted) FROM unnest($1::bigint[]) wanted"
)

type work = func(context.Context, task.Task) (struct{}, error)

func main() {
	task.Main(map[string]work{"load": connected((*poller).load), "follow": connected((*poller).follow)})
}

type poller struct {
	index index

	mu sync.Mutex
	db *pgx.Conn
}

func connected(run func(*poller, context.Context) error) work {
	return func(ctx context.Context, t task.Task) (none struct{}, _ error) {
		db, err := pgx.Connect(ctx, t.Postgres)
		if err != nil {
			return none, err
		}
		defer db.Close(ctx)
		// It promises nothing after a crash, so it need not wait for its own commits.
		_, err = db.Exec(ctx, "SET synchronous_commit = off; SET jit = off; SET plan_cache_mode = force_generic_plan")
		if err != nil {
			return none, err
		}
		return none, run(&poller{index: newIndex(t), db: db}, ctx)
	}
}

func (p *poller) load(ctx context.Context) error {
	if _, err := p.db.Exec(ctx, capture); err != nil {
		return err
	}
	if err := p.index.create(ctx); err != nil {
		return err
	}
	if err := p.copy(ctx, allDocuments); err != nil {
		return err
	}
	return p.index.refresh(ctx)
}

func (p *poller) follow(ctx context.Context) error {
	obeyed := make(chan error, 1)
	go func() {
		obeyed <- task.Obey(func(task.Event) error { return p.round(ctx) }, func() task.Requests { return task.Requests{} })
	}()
	for ticks := time.Tick(pollEvery); ; {
		select {
		case err := <-obeyed:
			return err
		case <-ticks:
			if err := p.round(ctx); err != nil {
				return err
			}
		}
	}
}

// round indexes all that has changed.
func (p *poller) round(ctx context.Context) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	rows, err := p.db.Query(ctx, takeChanges)
	if err != nil {
		return err
	}
	ids, err := pgx.CollectRows(rows, pgx.RowTo[int64])
	if err != nil || len(ids) == 0 {
		return err
	}
	return p.copy(ctx, someDocuments, ids)
}

func (p *poller) copy(ctx context.Context, query string, arguments ...any) error {
	rows, err := p.db.Query(ctx, query, arguments...)
	if err != nil {
		return err
	}
	var id int64
	var source []byte
	writer := p.index.writer()
	_, err = pgx.ForEachRow(rows, []any{&id, &source}, func() error {
		writer.add(ctx, id, source)
		return nil
	})
	return errors.Join(err, writer.close(ctx))
}
