package sqlstore

import (
	"context"
	"crypto/rand"
	"slices"
	"strconv"

	"github.com/esthread/esthread/internal/storerule"
	"github.com/esthread/esthread/mapping"
)

// keptWriters is how many writers are remembered. A cursor expires when its writer is forgotten.
const keptWriters = 1000

// mark is a writer's random token with the last place in the feed that it filled.
//
// A place alone would come round again in a recreated or restored database. So versions and cursors
// carry a token, and a store takes a new one whenever the database does not hold its last mark.
type mark struct {
	token string
	seq   int64
}

var writerTable = table{name: "esthread_writers", columns: []string{"token", "seq"}}

// change is one writing transaction on the thread.
type change struct {
	*session
	mark
}

func latestMark(s *session) (latest mark, err error) {
	err = s.queryRow("SELECT token, seq FROM esthread_writers ORDER BY seq DESC LIMIT 1", nil, &latest.token, &latest.seq)
	return latest, err
}

// reachOf returns the last place that a writer filled, or 0 if it is not known.
func reachOf(s *session, token string) (seq int64, err error) {
	err = s.queryRow("SELECT seq FROM esthread_writers WHERE token = ?", []any{token}, &seq)
	return seq, err
}

func (s *Store) change(ctx context.Context, do func(*change) error) error {
	return s.db.write(ctx, func(tx *session) error {
		latest, err := latestMark(tx)
		if err != nil {
			return err
		}
		token, err := s.ownToken(tx, latest)
		if err != nil {
			return err
		}
		c := &change{session: tx, mark: mark{token: token, seq: latest.seq}}
		if err := do(c); err != nil || c.seq == latest.seq {
			return err
		}
		s.written = c.mark
		return tx.insert(writerTable, []any{c.token, c.seq})
	})
}

func (s *Store) ownToken(tx *session, latest mark) (string, error) {
	if s.written.token != "" {
		if latest == s.written {
			return latest.token, nil
		}
		if seq, err := reachOf(tx, s.written.token); err != nil || seq == s.written.seq {
			return s.written.token, err
		}
	}
	return rand.Text()[:13], tx.keepLatest(writerTable, keptWriters)
}

// keepLatest deletes a table's oldest rows, so that one more makes count.
func (s *session) keepLatest(rows table, count int64) error {
	return s.run("DELETE FROM "+rows.name+" WHERE seq < (SELECT seq FROM "+rows.name+" ORDER BY seq DESC LIMIT 1 OFFSET ?)", count-1)
}

func (c *change) nextPlace() int64 {
	c.seq++
	return c.seq
}

// putItems stores items with distinct ids over the old ones, and sets their new versions. The items
// take the next places in the feed.
func (c *change) putItems(items []mapping.Item, old lookups) error {
	var regrouped []string
	for _, item := range items {
		if before, exists := old[item.ID]; exists && !storerule.SameAudience(before.Item, item) {
			regrouped = append(regrouped, item.ID)
		}
	}
	if err := c.insert(itemTable, c.itemCells(items)); err != nil {
		return err
	}
	return c.announceKeys(linkTable, "", "source", regrouped)
}

func (c *change) itemCells(items []mapping.Item) []any {
	cells := make([]any, 0, len(items)*len(itemTable.columns))
	for i := range items {
		item := &items[i]
		seq := c.nextPlace()
		item.Version = c.token + strconv.FormatInt(seq, 36)
		item.Properties = storerule.Properties(*item)
		cells = append(cells, item.ID, seq, present, item.Version, item.Owner, encodeShapes(item.Shapes...),
			item.Name, item.Locator.Index, item.Locator.ID, string(item.Properties))
	}
	return cells
}

func (c *change) deleteItems(ids []string) error {
	var cells []any
	for _, id := range ids {
		cells = append(cells, id, c.nextPlace(), removed, "", "", "", "", "", "", "")
	}
	if err := c.insert(itemTable, cells); err != nil {
		return err
	}
	if err := c.announceKeys(linkTable, setRemoved, "source", ids); err != nil {
		return err
	}
	return c.announceKeys(linkTable, setRemoved, "target", ids)
}

// addLinks leaves a link that exists where it is in the feed.
func (c *change) addLinks(links []mapping.Link) error {
	existing, err := linksBy(c.session, "link_key", mapped(links, linkKey))
	if err != nil {
		return err
	}
	stored := setOf(existing)
	var cells []any
	for _, link := range links {
		if !stored[link] {
			stored[link] = true
			cells = append(cells, linkKey(link), c.nextPlace(), present, link.Source, link.Name, link.Target)
		}
	}
	return c.insert(linkTable, cells)
}

func (c *change) removeLinks(links []mapping.Link) error {
	return c.announceKeys(linkTable, setRemoved, "link_key", mapped(links, linkKey))
}

const setRemoved = ", removed = 1"

// announce moves the rows that meet a condition to the end of the feed, without reading them.
func (c *change) announce(rows table, alsoSet, condition string, args ...any) error {
	key := rows.columns[0]
	count, err := c.exec("UPDATE "+rows.name+" SET seq = moved.place"+alsoSet+
		" FROM (SELECT "+key+" AS moved_key, ? + row_number() OVER (ORDER BY seq) AS place FROM "+rows.name+
		" WHERE removed = 0 AND "+condition+") AS moved WHERE "+key+" = moved.moved_key", append([]any{c.seq}, args...)...)
	c.seq += count
	return err
}

func (c *change) announceKeys(rows table, alsoSet, column string, keys []string) error {
	return c.dialect.oneOf(keys, func(condition string, args []any) error {
		return c.announce(rows, alsoSet, column+condition, args...)
	})
}

func setOf[T comparable](values []T) map[T]bool {
	set := make(map[T]bool, len(values))
	for _, value := range values {
		set[value] = true
	}
	return set
}

// lastOfEach keeps, in order, the last of the values that share a key.
func lastOfEach[T any, K comparable](values []T, key func(T) K) []T {
	seen := make(map[K]bool, len(values))
	kept := make([]T, 0, len(values))
	for _, value := range slices.Backward(values) {
		if !seen[key(value)] {
			seen[key(value)] = true
			kept = append(kept, value)
		}
	}
	slices.Reverse(kept)
	return kept
}
