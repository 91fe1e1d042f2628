package sqlstore

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"sync"
	"time"
	"weak"

	"github.com/cenkalti/backoff/v4"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/pgerr"
)

// longestWait is how long a call waits for another process to release a SQLite file.
const longestWait = 2 * time.Minute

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

func openDatabase(ctx context.Context, pool *sql.DB, part part) (*database, error) {
	if pool == nil {
		return nil, fmt.Errorf("%w: the database is nil", eserr.ErrInvalid)
	}
	d := &database{pool: pool, part: part, turn: make(chan struct{}, 1)}
	err := whileBusy(ctx, func() error { return pgerr.Explain(d.recognize(ctx)) })
	if err == nil {
		err = d.migrate(ctx)
	}
	switch {
	case sqliteSays(err, "not a database"):
		return nil, fmt.Errorf("%w: the file is not a SQLite database", eserr.ErrInvalid)
	case err != nil:
		return nil, fmt.Errorf("open the %s: %w", part.name, err)
	}
	return d, nil
}

func (d *database) recognize(ctx context.Context) error {
	if err := d.pool.PingContext(ctx); err != nil {
		return err
	}
	var version, file string
	notPostgres := d.pool.QueryRowContext(ctx, "SELECT version()").Scan(&version)
	if notPostgres == nil {
		if !strings.HasPrefix(version, "PostgreSQL") {
			return fmt.Errorf("%w: the database is %s, not SQLite or PostgreSQL", eserr.ErrInvalid, version)
		}
		var err error
		d.dialect, err = newPostgres(ctx, d.pool)
		return err
	}
	if !sqliteSays(notPostgres, "no such function") {
		return notPostgres
	}
	if err := d.pool.QueryRowContext(ctx, "SELECT file FROM pragma_database_list WHERE name = 'main'").Scan(&file); err != nil {
		return err
	}
	if file == "" {
		// Each connection would have a database of its own.
		d.pool.SetMaxOpenConns(1)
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
	return whileBusy(ctx, func() error {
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
	err := whileBusy(ctx, func() (err error) {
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
	err = whileBusy(ctx, func() error { return tx.run("COMMIT") })
	committed = err == nil
	return err
}

// rollBack sees to it that the pool never gets a connection back in a transaction.
func (s *session) rollBack() {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(s.ctx), 10*time.Second)
	defer cancel()
	if _, err := s.conn.ExecContext(ctx, "ROLLBACK"); err != nil && !sqliteSays(err, "no transaction is active") {
		_ = s.conn.Raw(func(any) error { return driver.ErrBadConn })
	}
}

func whileBusy(ctx context.Context, try func() error) error {
	pauses := backoff.NewExponentialBackOff(backoff.WithInitialInterval(time.Millisecond),
		backoff.WithMaxInterval(25*time.Millisecond), backoff.WithMaxElapsedTime(longestWait))
	err := backoff.Retry(func() error {
		err := try()
		if err != nil && !isBusy(err) {
			return backoff.Permanent(err)
		}
		return err
	}, backoff.WithContext(pauses, ctx))
	if err != nil && ctx.Err() != nil && !errors.Is(err, ctx.Err()) {
		return fmt.Errorf("%w: %w", ctx.Err(), err)
	}
	return err
}
