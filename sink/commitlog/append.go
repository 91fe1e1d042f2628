package commitlog

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// insertChecked runs an insert on PostgreSQL, and counts the new rows that have a higher number than
// all others. Its snapshot is older than its numbers, so only a sequence that was set back can fail
// that. Serializable transactions would abort each other by looking, and look only on drawing a 1.
const insertChecked = `WITH added AS (%[2]s ON CONFLICT DO NOTHING RETURNING seq)
	SELECT FROM added WHERE CASE WHEN seq > 1 AND current_setting('transaction_isolation') = 'serializable' THEN true
	ELSE seq > (SELECT coalesce(max(seq), 0) FROM %[1]s WHERE seq >= (SELECT min(seq) FROM added)) END`

// advanceSequence leaves alone a sequence that someone else has advanced.
const advanceSequence = `SELECT setval(name, highest) FROM (SELECT pg_get_serial_sequence('%[1]s', 'seq') AS name, ` +
	`max(seq) AS highest FROM %[1]s) AS found WHERE nextval(name) < highest`

// Append implements [Store].
func (s *SQLStore) Append(ctx context.Context, tx Tx, records []Record) error {
	const rowsAtOnce = 20
	for some := range slices.Chunk(records, rowsAtOnce) {
		if err := s.insert(ctx, tx, some); err != nil {
			return err
		}
	}
	return nil
}

func (s *SQLStore) insert(ctx context.Context, tx Tx, records []Record) error {
	var rows []string
	var args []any
	for _, r := range records {
		n := len(args)
		rows = append(rows, fmt.Sprintf("(%d, '', $%d, $%d, $%d, $%d, $%d, $%d, $%d)", r.Format, n+1, n+2, n+3, n+4, n+5, n+6, n+7))
		args = append(args, r.ID, r.Log, r.Entity, []byte(r.Body), string(r.State), r.Appended.UnixMilli(), r.Marked.UnixMilli())
	}
	insert := "INSERT INTO " + s.table + " (format, reason, id, log, entity, body, state, appended_ms, marked_ms) VALUES " + strings.Join(rows, ", ")
	if !s.dialect.sequenceCanLag {
		_, err := tx.ExecContext(ctx, insert, args...)
		return err
	}
	// Others may be advancing the sequence at the same time, each to what it sees.
	const mostTries = 20
	for range mostTries {
		result, err := tx.ExecContext(ctx, fmt.Sprintf(insertChecked, s.table, insert), args...)
		if err != nil {
			return err
		}
		if inOrder, err := result.RowsAffected(); err != nil || inOrder == int64(len(records)) {
			return err
		}
		if err := s.takeBack(ctx, tx, records); err != nil {
			return s.sequenceBehind(err)
		}
	}
	return s.sequenceBehind(errors.New("it falls back again"))
}

// takeBack removes rows whose numbers would put them before older entries, and advances the sequence.
func (s *SQLStore) takeBack(ctx context.Context, tx Tx, records []Record) error {
	for _, r := range records {
		if _, err := tx.ExecContext(ctx, "DELETE FROM "+s.table+" WHERE log = $1 AND entity = $2 AND id = $3", r.Log, r.Entity, r.ID); err != nil {
			return err
		}
	}
	_, err := tx.ExecContext(ctx, fmt.Sprintf(advanceSequence, s.table))
	return err
}

func (s *SQLStore) sequenceBehind(cause error) error {
	return fmt.Errorf("the table's sequence is behind its rows, and was not advanced (%w); its owner can run: "+
		"SELECT setval(pg_get_serial_sequence('%[2]s', 'seq'), max(seq)) FROM %[2]s", cause, s.table)
}
