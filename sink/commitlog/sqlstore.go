package commitlog

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"slices"
	"time"
)

// SQLStore is a [Store] in one table of the host's database. The host chooses the driver, and
// closes the database.
type SQLStore struct {
	db      *sql.DB
	dialect *dialect
	// table is quoted.
	table   string
	writing chan struct{}
}

var _ Store = (*SQLStore)(nil)

// Entities implements [Store].
func (s *SQLStore) Entities(ctx context.Context, q EntityQuery) ([]string, error) {
	return query(ctx, s.db, scanText,
		"SELECT DISTINCT entity FROM "+s.table+" WHERE log = $1 AND entity > $2 AND state <> 'parked' ORDER BY entity LIMIT $3",
		q.Log, q.After, q.Limit)
}

// Read implements [Store].
func (s *SQLStore) Read(ctx context.Context, q Query) ([]Record, error) {
	where, args := "log = $1", []any{q.Log}
	if q.Entities != nil {
		args = append(args, jsonList(q.Entities))
		where += " AND entity " + fmt.Sprintf(s.dialect.texts, len(args))
	}
	if q.AfterEntity != "" {
		args = append(args, q.AfterEntity, q.AfterSeq)
		where += fmt.Sprintf(" AND (entity, seq) > ($%d, $%d)", len(args)-1, len(args))
	}
	if q.State != "" {
		args = append(args, string(q.State))
		where += fmt.Sprintf(" AND state = $%d", len(args))
	}
	page := fmt.Sprintf("FROM %s WHERE %s ORDER BY entity, seq LIMIT %d", s.table, where, q.Limit)
	if q.MaxBytes > 0 {
		// Both databases know a body's length without reading it.
		page = fmt.Sprintf(`FROM %s WHERE seq %s ORDER BY entity, seq`, s.table, fmt.Sprintf(s.dialect.among, fmt.Sprintf(`SELECT seq FROM (
			SELECT seq, sum(size) OVER (ORDER BY entity, seq) - size AS ahead FROM (SELECT entity, seq, coalesce(length(body), 0) AS size %s) AS sized
		) AS summed WHERE ahead < %d`, page, q.MaxBytes)))
	}
	return query(ctx, s.db, scanRecord, "SELECT "+columns+" "+page, args...)
}

func scanRecord(rows *sql.Rows) (Record, error) {
	var r Record
	var appended, marked int64
	err := rows.Scan(&r.Seq, &r.Format, &r.ID, &r.Log, &r.Entity, (*[]byte)(&r.Body), (*string)(&r.State), &r.Reason, &appended, &marked)
	r.Appended, r.Marked = time.UnixMilli(appended), time.UnixMilli(marked)
	return r, err
}

// Remove implements [Store].
func (s *SQLStore) Remove(ctx context.Context, records []Record) (removed []string, err error) {
	seqs, ids := make([]int64, len(records)), make([]string, len(records))
	for i, record := range records {
		seqs[i], ids[i] = record.Seq, record.ID
	}
	err = s.inTurn(ctx, func() error {
		removed, err = query(ctx, s.db, scanText,
			"DELETE FROM "+s.table+" WHERE seq "+fmt.Sprintf(s.dialect.numbers, 1)+" AND id "+fmt.Sprintf(s.dialect.texts, 2)+" RETURNING id",
			jsonList(seqs), jsonList(ids))
		return err
	})
	return removed, err
}

// Mark implements [Store].
func (s *SQLStore) Mark(ctx context.Context, records []Record) error {
	// All processes lock rows in the same order, so that none deadlocks.
	records = slices.SortedFunc(slices.Values(records), func(a, b Record) int { return cmp.Compare(a.Seq, b.Seq) })
	return s.transact(ctx, func(tx *sql.Tx) error {
		for _, r := range records {
			_, err := tx.ExecContext(ctx, "UPDATE "+s.table+" SET state = $1, reason = $2, marked_ms = $3 WHERE seq = $4 AND id = $5",
				string(r.State), r.Reason, r.Marked.UnixMilli(), r.Seq, r.ID)
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// Backlog implements [Store].
func (s *SQLStore) Backlog(ctx context.Context, log string) (Backlog, error) {
	var backlog Backlog
	var oldest sql.NullInt64
	err := s.db.QueryRowContext(ctx, `SELECT count(*) FILTER (WHERE state = 'waiting'), count(*) FILTER (WHERE state = 'parked'),
		min(appended_ms) FILTER (WHERE state = 'waiting') FROM `+s.table+" WHERE log = $1", log).Scan(&backlog.Waiting, &backlog.Parked, &oldest)
	if oldest.Valid {
		backlog.Oldest = time.UnixMilli(oldest.Int64)
	}
	return backlog, err
}

func (s *SQLStore) inTurn(ctx context.Context, write func() error) error {
	if s.dialect.oneWriter {
		select {
		case s.writing <- struct{}{}:
			defer func() { <-s.writing }()
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return write()
}

func (s *SQLStore) transact(ctx context.Context, write func(*sql.Tx) error) error {
	return s.inTurn(ctx, func() error {
		tx, err := s.db.BeginTx(ctx, nil)
		if err != nil {
			return err
		}
		defer func() { _ = tx.Rollback() }()
		if err := write(tx); err != nil {
			return err
		}
		return tx.Commit()
	})
}

func query[T any](ctx context.Context, db *sql.DB, scan func(*sql.Rows) (T, error), statement string, args ...any) ([]T, error) {
	rows, err := db.QueryContext(ctx, statement, args...)
	if err != nil {
		return nil, err
	}
	defer func() { _ = rows.Close() }()
	var values []T
	for rows.Next() {
		value, err := scan(rows)
		if err != nil {
			return nil, err
		}
		values = append(values, value)
	}
	return values, rows.Err()
}

func scanText(rows *sql.Rows) (text string, err error) {
	err = rows.Scan(&text)
	return text, err
}

func jsonList[T string | int64](values []T) string {
	list, _ := json.Marshal(values) //nolint:errchkjson // Strings and numbers always encode.
	return string(list)
}
