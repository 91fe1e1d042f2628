package sqlview

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/esthread/esthread/adapter/thread"
	"github.com/esthread/esthread/internal/lists"
)

// snapshot is PostgreSQL's mark: the transactions before end had all finished, but for the open ones. So a
// transaction that commits late is delivered then, and holds up no other meanwhile.
type snapshot struct {
	end  int64
	open []int64
}

func parseSnapshot(mark string) (s snapshot, err error) {
	parts := strings.Split(mark, ":")
	if len(parts) != 3 {
		return s, &expiry{why: "the cursor is another database's"}
	}
	for i, text := range append(parts[1:2:2], strings.FieldsFunc(parts[2], func(r rune) bool { return r == ',' })...) {
		xid, err := strconv.ParseInt(text, 10, 64)
		switch {
		case err != nil:
			return s, &expiry{why: "the cursor is another database's"}
		case i == 0:
			s.end = xid
		default:
			s.open = append(s.open, xid)
		}
	}
	return s, nil
}

func (s snapshot) sees(xid int64) bool { return xid < s.end && !slices.Contains(s.open, xid) }

// covers reports whether it sees all that another does.
func (s snapshot) covers(other snapshot) bool {
	return s.end >= other.end && !slices.ContainsFunc(s.open, other.sees)
}

// spans holds ranges of the table's key: each after a key, and before a transaction.
type spans struct{ afterXID, afterNumber, beforeXID []int64 }

// spansBetween leaves out open transactions, whose rows may be millions and cannot be seen yet.
func spansBetween(from, to snapshot, after changeKey) (s spans) {
	add := func(first, before int64) {
		start := changeKey{Transaction: first}
		if after.Transaction >= first {
			start = after
		}
		if start.Transaction < before {
			s.afterXID, s.afterNumber = append(s.afterXID, start.Transaction), append(s.afterNumber, start.Number)
			s.beforeXID = append(s.beforeXID, before)
		}
	}
	for _, xid := range lists.Keep(from.open, to.sees) {
		add(xid, xid+1)
	}
	first := from.end
	for _, xid := range lists.Keep(to.open, func(xid int64) bool { return xid >= from.end }) {
		add(first, xid)
		first = xid + 1
	}
	add(first, to.end)
	return s
}

func (s spans) arguments() []any {
	return []any{arrayOf(s.afterXID), arrayOf(s.afterNumber), arrayOf(s.beforeXID)}
}

const (
	fromSpans = "FROM unnest($1::bigint[], $2::bigint[], $3::bigint[]) AS span (after_xid, after_number, before_xid)"
	inSpan    = "(xid, number) > (after_xid, after_number) AND xid < before_xid"
	readMark  = "SELECT txid_current_snapshot()::text"
)

func (p *postgres) pulse(ctx context.Context) (pulse string, _ error) {
	err := queryRow(ctx, p.pool, readMark+" || extract(epoch FROM pg_postmaster_start_time())", nil, &pulse)
	return pulse, err
}

func (p *postgres) skippers(ctx context.Context, conn *sql.Conn) ([]string, error) {
	return queryTexts(ctx, conn, `SELECT virtualtransaction FROM pg_locks WHERE locktype = 'advisory' AND objsubid = 2
		AND (classid, objid) = (`+p.lockKey(skipperLock)+`)
		AND database = (SELECT oid FROM pg_database WHERE datname = current_database())`)
}

// present reads in an order that lets no skip through. One that the count does not have yet will change it.
// For one that it has, the transaction has either ended before the mark, or is among the skippers.
func (p *postgres) present(ctx context.Context, l *layout) (at position, _ error) {
	err := transact(ctx, p.pool, "BEGIN ISOLATION LEVEL READ COMMITTED", func(conn *sql.Conn) (err error) {
		isFull := p.lastValue("count") + " > " + p.lastValue("ceiling")
		if err := execute(ctx, conn, "SELECT "+p.raiseCeiling(l)+" WHERE "+isFull); err != nil {
			return err
		}
		if err := queryRow(ctx, conn, "SELECT "+p.lastValue("skips"), nil, &at.Skips); err != nil {
			return err
		}
		if at.Skips > 0 {
			at.Skippers, err = p.skippers(ctx, conn)
		}
		return cmp.Or(err, queryRow(ctx, conn, readMark, nil, &at.From))
	})
	return at, err
}

func (p *postgres) read(ctx context.Context, at position, limit int) (noted []change, to string, _ error) {
	err := p.reading(ctx, func(conn *sql.Conn) error {
		to = at.To
		if to == "" {
			if err := queryRow(ctx, conn, readMark, nil, &to); err != nil {
				return err
			}
		}
		within, err := spansOf(at, to)
		if err != nil {
			return err
		}
		statement := "SELECT noted.* " + fromSpans + ", LATERAL (SELECT xid, number, watch, coalesce(value, ''), " +
			"coalesce(old_row, '') FROM " + p.own("changes") + " WHERE " + inSpan + " ORDER BY xid, number LIMIT $4) AS noted " +
			"ORDER BY xid, number LIMIT $4"
		err = query(ctx, conn, statement, append(within.arguments(), limit), func(rows *sql.Rows) error {
			var c change
			err := rows.Scan(&c.key.Transaction, &c.key.Number, &c.watch, &c.value, &c.oldRow)
			noted = append(noted, c)
			return err
		})
		if err != nil {
			return err
		}
		// Afterwards, so that it shows a trim which has taken some of those rows.
		return p.checkComplete(ctx, conn, at)
	})
	return noted, to, err
}

func spansOf(at position, to string) (spans, error) {
	first, err := parseSnapshot(at.From)
	if err != nil {
		return spans{}, err
	}
	last, err := parseSnapshot(to)
	return spansBetween(first, last, at.After), err
}

// checkComplete fails if any change after a position is not in the table.
func (p *postgres) checkComplete(ctx context.Context, conn *sql.Conn, at position) error {
	var (
		skips        int64
		now, horizon string
	)
	statement := fmt.Sprintf("%s, %s, coalesce((SELECT mark FROM %s WHERE name = 'horizon'), '')", readMark, p.lastValue("skips"), p.own("state"))
	if err := queryRow(ctx, conn, statement, nil, &now, &skips, &horizon); err != nil {
		return err
	}
	skipped := &expiry{why: "more changes were made than it keeps while nobody follows, or a watched column could not be read"}
	if skips != at.Skips {
		return skipped
	}
	if len(at.Skippers) > 0 {
		open, err := p.skippers(ctx, conn)
		if err != nil {
			return err
		}
		if slices.ContainsFunc(at.Skippers, func(skipper string) bool { return !slices.Contains(open, skipper) }) {
			return skipped
		}
	}
	if isReached(horizon, now) && !isReached(horizon, at.From) {
		return &expiry{why: "its changes were trimmed", trimmed: true}
	}
	return nil
}

// isReached reports whether a mark lies at or before another. One from the future came with a restored dump.
func isReached(mark, by string) bool {
	earlier, err := parseSnapshot(mark)
	later, laterErr := parseSnapshot(by)
	return err == nil && laterErr == nil && later.covers(earlier)
}

func (p *postgres) backlog(ctx context.Context, at position) (backlog thread.Backlog, _ error) {
	err := p.reading(ctx, func(conn *sql.Conn) error {
		var now string
		if err := queryRow(ctx, conn, readMark, nil, &now); err != nil {
			return err
		}
		within, err := spansOf(at, now)
		if err != nil {
			return err
		}
		statement := "SELECT count(*), coalesce(extract(epoch FROM clock_timestamp() - min(noted)) * 1e9, 0)::bigint " +
			fromSpans + " JOIN " + p.own("changes") + " ON " + inSpan
		return queryRow(ctx, conn, statement, within.arguments(), &backlog.Changes, &backlog.Age)
	})
	return backlog, err
}

func (p *postgres) trim(ctx context.Context, l *layout, reader, mark string) error {
	state, count := p.own("state"), p.lastValue("count")
	set := "INSERT INTO " + state + " VALUES ($1, $2, " + count + ") " +
		"ON CONFLICT (name) DO UPDATE SET mark = excluded.mark, number = excluded.number"
	return p.writing(ctx, func(conn *sql.Conn) error {
		if err := execute(ctx, conn, set, readerRow+reader, mark); err != nil {
			return err
		}
		// A reader that has fallen behind by the cap no longer holds anything back.
		err := execute(ctx, conn, "DELETE FROM "+state+" WHERE starts_with(name, $1) AND (mark = '' OR number < "+count+" - $2::bigint)",
			readerRow, l.config.MostChanges)
		if err != nil {
			return err
		}
		horizon, err := p.oldestMark(ctx, conn)
		if err != nil || horizon == "" {
			return err
		}
		// Rows of transactions that are yet to come were restored from another server's dump.
		var trimmed bool
		err = queryRow(ctx, conn, "WITH gone AS (DELETE FROM "+p.own("changes")+` WHERE xid >= txid_snapshot_xmax(txid_current_snapshot())
			OR xid < txid_snapshot_xmax($1::txid_snapshot) AND txid_visible_in_snapshot(xid, $1::txid_snapshot) RETURNING 1)
			SELECT count(*) > 0 FROM gone`, []any{horizon}, &trimmed)
		if err == nil && trimmed {
			err = execute(ctx, conn, set, "horizon", horizon)
		}
		return cmp.Or(err, execute(ctx, conn, "SELECT "+p.raiseCeiling(l)))
	})
}

// oldestMark is that of the last reader, and never lies before the horizon.
func (p *postgres) oldestMark(ctx context.Context, conn *sql.Conn) (string, error) {
	marks, err := queryTexts(ctx, conn, "SELECT mark FROM "+p.own("state")+" WHERE starts_with(name, $1)", readerRow)
	if err != nil || len(marks) == 0 {
		return "", err
	}
	var now, horizon string
	err = queryRow(ctx, conn, readMark+", coalesce((SELECT mark FROM "+p.own("state")+" WHERE name = 'horizon'), '')", nil, &now, &horizon)
	oldest := now
	for _, mark := range marks {
		if isReached(mark, oldest) {
			oldest = mark
		}
	}
	if isReached(horizon, now) && isReached(oldest, horizon) {
		return horizon, err
	}
	return oldest, err
}
