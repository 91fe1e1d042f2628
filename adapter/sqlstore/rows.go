package sqlstore

import (
	"crypto/sha256"
	"database/sql"
	"encoding/hex"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/esthread/esthread/adapter/thread"
	"github.com/esthread/esthread/mapping"
)

var (
	itemTable = table{name: "esthread_items", columns: []string{
		"id", "seq", "removed", "version", "owner", "shapes", "name", "locator_index", "locator_id", "properties",
	}}
	linkTable = table{name: "esthread_links", columns: []string{"link_key", "seq", "removed", "source", "name", "target"}}
)

// The values of the column removed.
const present, removed int64 = 0, 1

// detail is the columns that a read of items gives. The item table's alias is always i.
type detail string

const (
	outline detail = "i.id, i.version, i.owner, i.shapes, '', '', '', NULL"
	whole   detail = "i.id, i.version, i.owner, i.shapes, i.name, i.locator_index, i.locator_id, i.properties"
)

// audience is a condition on the item i, with its arguments.
type audience struct {
	condition string
	args      []any
}

var everyone = audience{condition: "1 = 1"}

func seenBy(d dialect, channel string) audience {
	return audience{
		condition: `(i.owner = ?
			OR EXISTS (SELECT 1 FROM esthread_shape_subscriptions s WHERE s.channel = ? AND ` + d.contains("i.shapes", "s.shape") + `)
			OR (SELECT count(*) FROM esthread_item_subscriptions s WHERE s.channel = ? AND s.id = i.id) > 0)`,
		args: []any{channel, channel, channel},
	}
}

// with gives the condition's arguments and then those of the rest of a statement.
func (a audience) with(args ...any) []any { return append(a.args[:len(a.args):len(a.args)], args...) }

func scanItem(rows *sql.Rows, more ...any) (item mapping.Item, err error) {
	var shapes string
	err = rows.Scan(append([]any{
		&item.ID, &item.Version, &item.Owner, &shapes, &item.Name, &item.Locator.Index, &item.Locator.ID,
		(*[]byte)(&item.Properties),
	}, more...)...)
	if err == nil {
		item.Shapes, err = decodeShapes(shapes)
	}
	return item, err
}

// lookups holds the items that exist, by id.
type lookups map[string]thread.Lookup

func (l lookups) of(id string) thread.Lookup {
	if lookup, exists := l[id]; exists {
		return lookup
	}
	return thread.Lookup{Status: thread.Deleted}
}

func (l lookups) has(id string) bool { return l.of(id).Status != thread.Deleted }

func lookUp(s *session, who audience, columns detail, ids []string) (lookups, error) {
	found := lookups{}
	return found, lookUpEach(s, who, columns, ids, func(item mapping.Item, seen bool) {
		if seen {
			found[item.ID] = thread.Lookup{Status: thread.Found, Item: item}
		} else {
			found[item.ID] = thread.Lookup{Status: thread.Unsubscribed}
		}
	})
}

func lookUpEach(s *session, who audience, columns detail, ids []string, each func(item mapping.Item, seen bool)) error {
	statement := "SELECT " + string(columns) + ", " + who.condition + " FROM esthread_items i WHERE i.removed = 0 AND i.id"
	return s.queryKeys(statement, who.args, ids, func(rows *sql.Rows) error {
		var seen bool
		item, err := scanItem(rows, &seen)
		if err == nil {
			each(item, seen)
		}
		return err
	})
}

var errPageFull = errors.New("the page is full")

// listItems ends a page at the limit or at batchBytes, and then reports that more may follow.
func listItems(s *session, who audience, after string, limit int) (items []mapping.Item, more bool, err error) {
	statement := s.dialect.trimPage("SELECT " + string(whole) + " FROM esthread_items i WHERE i.removed = 0 AND " +
		who.condition + " AND i.id > ? ORDER BY i.id LIMIT ?")
	size := 0
	err = s.query(statement, who.with(after, int64(limit)), func(rows *sql.Rows) error {
		item, err := scanItem(rows)
		items = append(items, item)
		if size += len(item.Properties) + len(item.Name); err == nil && size >= batchBytes {
			return errPageFull
		}
		return err
	})
	if errors.Is(err, errPageFull) {
		return items, true, nil
	}
	return items, len(items) == limit, err
}

const selectLinks = "SELECT l.source, l.name, l.target FROM esthread_links l"

func appendLink(links *[]mapping.Link) func(*sql.Rows) error {
	return func(rows *sql.Rows) error {
		var link mapping.Link
		err := rows.Scan(&link.Source, &link.Name, &link.Target)
		*links = append(*links, link)
		return err
	}
}

// linksBy returns the links that have one of the keys in a column.
func linksBy(s *session, column string, keys []string) (links []mapping.Link, err error) {
	err = s.queryKeys(selectLinks+" WHERE l.removed = 0 AND l."+column, nil, keys, appendLink(&links))
	return links, err
}

// countWhoseLinksFit says how many of the first items, and at least one, have batchBytes of links at most.
func countWhoseLinksFit(s *session, ids []string) (int, error) {
	// The number is about what a link costs in memory beside its text.
	const weigh = "SELECT source, sum(200 + length(source) + length(name) + length(target)) FROM esthread_links WHERE removed = 0 AND source"
	sizes := map[string]int64{}
	err := s.dialect.oneOf(ids, func(condition string, args []any) error {
		return s.query(weigh+condition+" GROUP BY source", args, func(rows *sql.Rows) error {
			var id string
			var size int64
			err := rows.Scan(&id, &size)
			sizes[id] = size
			return err
		})
	})
	var total int64
	for count, id := range ids {
		if total += sizes[id]; total > batchBytes && count > 0 {
			return count, err
		}
	}
	return len(ids), err
}

// linkKey stands for a link in an index, for which its three parts together could be too long.
func linkKey(link mapping.Link) string {
	digest := sha256.Sum256(fmt.Appendf(nil, "%d:%s%d:%s%s", len(link.Source), link.Source, len(link.Name), link.Name, link.Target))
	return hex.EncodeToString(digest[:16])
}

// encodeShapes puts a comma on both sides of each escaped name. An item then has a shape if its
// list contains the list of that one shape, which SQL can test.
func encodeShapes(shapes ...string) string {
	list := ","
	for _, shape := range shapes {
		list += url.PathEscape(shape) + ","
	}
	return list
}

func decodeShapes(list string) ([]string, error) {
	shapes := strings.FieldsFunc(list, func(char rune) bool { return char == ',' })
	for i, escaped := range shapes {
		var err error
		if shapes[i], err = url.PathUnescape(escaped); err != nil {
			return nil, fmt.Errorf("the stored shapes %q are damaged: %w", list, err)
		}
	}
	return shapes, nil
}

func mapped[From, To any](values []From, convert func(From) To) []To {
	converted := make([]To, len(values))
	for i, value := range values {
		converted[i] = convert(value)
	}
	return converted
}

func idOf(item mapping.Item) string { return item.ID }
