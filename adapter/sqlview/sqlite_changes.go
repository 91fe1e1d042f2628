package sqlview

import (
	"context"
	"database/sql"
	"fmt"
	"strconv"
	"strings"

	"github.com/esthread/esthread/adapter/thread"
	"github.com/esthread/esthread/internal/lists"
	"github.com/esthread/esthread/internal/sqlconn"
)

// sqliteMark is the number of a change and its random token. A restored file gives that number to another.
const sqliteMark = "number || '/' || token"

func numberOf(mark string) int64 {
	text, _, _ := strings.Cut(mark, "/")
	number, _ := strconv.ParseInt(text, 10, 64)
	return number
}

func (s *sqlite) lastMark() string {
	return "SELECT " + sqliteMark + " FROM " + s.prefix + "changes ORDER BY number DESC LIMIT 1"
}

func (s *sqlite) pulse(ctx context.Context) (pulse string, _ error) {
	err := s.queryRow(ctx, "SELECT schema_version || ' ' || coalesce(("+s.lastMark()+"), '') FROM pragma_schema_version", nil, &pulse)
	if sqlconn.SQLiteSays(err, "no such table") {
		return "", nil
	}
	return pulse, err
}

func (s *sqlite) present(ctx context.Context, _ *layout) (at position, _ error) {
	if err := s.queryRow(ctx, s.lastMark(), nil, &at.From); err != nil || at.From != "" {
		return at, err
	}
	// Someone has emptied the table.
	err := s.writing(ctx, func(ctx context.Context, conn *sql.Conn) error {
		return queryRow(ctx, conn, "INSERT INTO "+s.prefix+"changes (watch) VALUES ('') RETURNING "+sqliteMark, nil, &at.From)
	})
	return at, err
}

func (s *sqlite) read(ctx context.Context, at position, limit int) (noted []change, to string, _ error) {
	changes := s.prefix + "changes"
	to = at.To
	if to == "" {
		if err := s.queryRow(ctx, s.lastMark(), nil, &to); err != nil {
			return nil, "", err
		}
	}
	statement := "SELECT number, watch, value, coalesce(old_row, '') FROM " + changes + " WHERE number > ? AND number <= ? ORDER BY number LIMIT ?"
	err := s.query(ctx, statement, []any{max(numberOf(at.From), at.After.Number), numberOf(to), limit}, func(rows *sql.Rows) error {
		var (
			c     change
			value stored
		)
		err := rows.Scan(&c.key.Number, &c.watch, &value, &c.oldRow)
		c.value = value.text()
		noted = append(noted, c)
		return err
	})
	if err != nil {
		return nil, "", err
	}
	// Afterwards, so that it shows a trim which has taken some of those rows.
	var kept int
	err = s.queryRow(ctx, "SELECT count(*) FROM "+changes+" WHERE number IN (?, ?) AND "+sqliteMark+" IN (?, ?)",
		[]any{numberOf(at.From), numberOf(to), at.From, to}, &kept)
	if err == nil && kept < len(lists.Distinct([]string{at.From, to})) {
		err = &expiry{why: "more changes were made than it keeps while nobody follows, or the database was restored"}
	}
	return noted, to, err
}

func (s *sqlite) backlog(ctx context.Context, at position) (backlog thread.Backlog, _ error) {
	statement := "SELECT count(*), coalesce(CAST((julianday('now') - min(noted)) * 86400e9 AS INTEGER), 0) FROM " +
		s.prefix + "changes WHERE number > ?"
	err := s.queryRow(ctx, statement, []any{max(numberOf(at.From), at.After.Number)}, &backlog.Changes, &backlog.Age)
	return backlog, err
}

// trim deletes a little at a time, since the host's writers wait meanwhile.
func (s *sqlite) trim(ctx context.Context, _ *layout, reader, mark string) error {
	changes, state := s.prefix+"changes", s.prefix+"state"
	note, args := "INSERT OR REPLACE INTO "+state+" VALUES (?, ?)", []any{readerRow + reader, numberOf(mark)}
	if mark == "" {
		note, args = "DELETE FROM "+state+" WHERE name = ?", args[:1]
	}
	const bite = 5000
	remove := fmt.Sprintf(`DELETE FROM %s WHERE number < min((SELECT min(number) FROM %s WHERE name <> 'version'),
		(SELECT min(number) FROM %[1]s) + %[3]d, (SELECT max(number) FROM %[1]s))`, changes, state, bite)
	for removed := int64(bite); removed == bite; {
		err := s.writing(ctx, func(ctx context.Context, conn *sql.Conn) error {
			if err := execute(ctx, conn, note, args...); err != nil {
				return err
			}
			result, err := conn.ExecContext(ctx, remove)
			if err == nil {
				removed, err = result.RowsAffected()
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}
