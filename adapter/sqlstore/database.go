package sqlstore

import (
	"context"
	"database/sql"
	"fmt"
	"runtime"
	"sync"
	"weak"

	"github.com/esthread/esthread/internal/sqlconn"
)

// database runs one part's calls on the host's pool.
type database struct {
	pool    *sql.DB
	dialect dialect
	part    part
	// turn is held while writing. It serves this process's writers in order, without their holding
	// a connection or polling for the database's lock.
	turn chan struct{}
}

// sqliteTurns has one turn for each pool, because a SQLite file has one lock for all of its parts.
var sqliteTurns sync.Map

func newDatabase(pool *sql.DB, part part) *database {
	return &database{pool: pool, part: part, turn: make(chan struct{}, 1)}
}

func openDatabase(ctx context.Context, pool *sql.DB, part part) (*database, error) {
	d := newDatabase(pool, part)
	err := d.recognize(ctx)
	if err == nil {
		err = d.migrate(ctx)
	}
	if err != nil {
		return nil, fmt.Errorf("open the %s: %w", part.name, err)
	}
	return d, nil
}

func (d *database) recognize(ctx context.Context) error {
	kind, err := sqlconn.Recognize(ctx, d.pool)
	if err != nil {
		return err
	}
	if kind == sqlconn.Postgres {
		d.dialect, err = newPostgres(ctx, d.pool)
		return err
	}
	key := weak.Make(d.pool)
	turn, known := sqliteTurns.LoadOrStore(key, d.turn)
	if !known {
		runtime.AddCleanup(d.pool, func(key weak.Pointer[sql.DB]) { sqliteTurns.Delete(key) }, key)
	}
	d.dialect = sqlite{}
	d.turn, _ = turn.(chan struct{})
	return nil
}

// read runs queries outside a transaction. It may call do more than once.
func (d *database) read(ctx context.Context, do func(*session) error) error {
	return sqlconn.WhileBusy(ctx, func() error {
		conn, err := d.pool.Conn(ctx)
		if err != nil {
			return err
		}
		defer func() { _ = conn.Close() }()
		return do(&session{ctx: ctx, conn: conn, dialect: d.dialect})
	})
}

// snapshot is read for queries that must agree with each other.
func (d *database) snapshot(ctx context.Context, do func(*session) error) error {
	return d.read(ctx, func(tx *session) error {
		defer tx.rollBack()
		if err := tx.run(d.dialect.beginRead()); err != nil {
			return err
		}
		return do(tx)
	})
}

// write calls do once, as the only writer of the part, and commits if it succeeds.
func (d *database) write(ctx context.Context, do func(*session) error) error {
	return d.exclusively(ctx, d.part.name, func(tx *session) error {
		// A later release may have migrated the part since this one opened it.
		if _, err := d.part.storedVersion(tx); err != nil {
			return err
		}
		return do(tx)
	})
}

// exclusively speaks BEGIN and COMMIT itself, because sql.Tx leaves the kind of a SQLite transaction
// to the data source name and cannot repeat a busy commit.
func (d *database) exclusively(ctx context.Context, lock string, do func(*session) error) error {
	select {
	case d.turn <- struct{}{}:
		defer func() { <-d.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	tx := &session{ctx: ctx, dialect: d.dialect}
	err := sqlconn.WhileBusy(ctx, func() (err error) {
		tx.conn, err = d.pool.Conn(ctx)
		return err
	})
	if err != nil {
		return err
	}
	committed := false
	defer func() {
		if !committed {
			tx.rollBack()
		}
		_ = tx.conn.Close()
	}()
	if err := d.dialect.beginWrite(tx, lock); err != nil {
		return err
	}
	if err := do(tx); err != nil {
		return err
	}
	err = sqlconn.WhileBusy(ctx, func() error { return tx.run("COMMIT") })
	committed = err == nil
	return err
}

func (s *session) rollBack() { sqlconn.RollBack(s.ctx, s.conn) }
