package sqlview

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/sqltext"
	"github.com/esthread/esthread/internal/value/digest"
)

// Config describes a view.
type Config struct {
	// Name is the shape of the view's items, and tells its capture from that of others in the database.
	Name string
	// Query gives one row for each document, and one column for each field.
	Query string
	// ID is the column whose value, as text, is the document's _id.
	ID string
	// Routing is the column that gives the document's routing, if one does.
	Routing string
	// JSON names the columns whose text is JSON, where the database does not know that.
	JSON []string

	// Watch has an entry for each way in which a table's rows reach documents.
	Watch []Watch
	// Ignore names the tables that the query reads and that are not watched. A change of their rows
	// reaches the index only with a repair.
	Ignore []string

	// MostChanges is how many changes are kept while nobody follows. Zero means a million.
	MostChanges int64
	// NoInstall keeps the view from changing the schema. While any of its capture is missing, its feed
	// calls for a full comparison and says why.
	NoInstall bool

	_ [0]func()
}

// Watch says which documents a change to a table's row can alter.
type Watch struct {
	// Table may have a schema before it. It needs no quotes, whatever its letters.
	Table string
	// Column holds a document's id or, with Via, a value that leads to some.
	Column string
	// Via is a query of two columns: a value of the watched column, and the id of a document.
	Via string

	_ [0]func()
}

const defaultMostChanges = 1_000_000

func invalid(format string, args ...any) error {
	return fmt.Errorf("%w: %w", eserr.ErrInvalid, fmt.Errorf(format, args...))
}

// checked is a copy with its defaults filled in, and its queries fit to stand inside others.
func (c Config) checked() (Config, error) {
	c.Query, c.MostChanges = asSubquery(c.Query), cmp.Or(c.MostChanges, defaultMostChanges)
	c.JSON, c.Ignore, c.Watch = slices.Clone(c.JSON), slices.Clone(c.Ignore), slices.Clone(c.Watch)
	switch {
	case c.Name == "":
		return c, invalid("it needs a name")
	case c.Query == "":
		return c, invalid("it needs a query")
	case c.ID == "":
		return c, invalid("it needs the name of its id column")
	case c.MostChanges < 0:
		return c, invalid("MostChanges is negative")
	}
	for i, w := range c.Watch {
		if w.Table == "" || w.Column == "" {
			return c, invalid("watch %d needs a table and a column", i+1)
		}
		c.Watch[i].Via = asSubquery(w.Via)
	}
	return c, nil
}

// asSubquery puts a query in brackets, on lines of its own since it may end in a comment.
func asSubquery(query string) string {
	query = strings.ReplaceAll(strings.TrimPrefix(query, "\uFEFF"), "\r\n", "\n")
	query = strings.TrimSpace(sqltext.Unterminated(query))
	if query == "" {
		return ""
	}
	return "(\n" + query + "\n)"
}

var unfitInNames = regexp.MustCompile(`[^a-z0-9]+`)

// prefixOf begins the name of everything that a view installs. It needs no quotes, and begins no other view's.
func prefixOf(view string) string {
	readable := unfitInNames.ReplaceAllString(strings.ToLower(view), "_")
	return "esthread_" + readable[:min(len(readable), 20)] + "_" + shortDigest(view) + "_"
}

func shortDigest(parts ...string) string {
	return digest.Bytes([]byte(strings.Join(parts, "\x00"))).String()[:8]
}
