package sqlstore

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"

	"github.com/esthread/esthread/internal/storerule"
	"github.com/esthread/esthread/mapping"
)

// itemLine is an item with the links from it. Nil stands for a key that the line leaves out.
type itemLine struct {
	ID         string           `json:"id"`
	Shapes     []string         `json:"shapes"`
	Name       string           `json:"name"`
	Owner      *string          `json:"owner"`
	Locator    *mapping.Locator `json:"locator,omitzero"`
	Properties json.RawMessage  `json:"properties"`
	Links      []lineLink       `json:"links"`
	Stamp      string           `json:"stamp,omitzero"`
}

type lineLink struct {
	Name   string `json:"name"`
	Target string `json:"target"`
}

// ExportOptions are the settings of [Store.ExportWith].
type ExportOptions struct {
	// IDs, unless there are none, are the items to export. An unknown one gives eserr.ErrItemNotFound.
	IDs []string
	// Stamp adds a digest of the item to each line, by which an import refuses the line if the item or its
	// links have changed since.
	Stamp bool

	_ [0]func()
}

// Export writes every item as a line of JSON, in order of id, with its links and without its
// version. Values keep their spelling. Like [Store.All] it is no snapshot, and holds no lock while
// it waits for the writer.
func (s *Store) Export(ctx context.Context, to io.Writer) error {
	return s.ExportWith(ctx, to, ExportOptions{})
}

// ExportWith is [Store.Export] with options.
func (s *Store) ExportWith(ctx context.Context, to io.Writer, options ExportOptions) error {
	buffer := bufio.NewWriterSize(to, 64<<10)
	encoder := json.NewEncoder(buffer)
	encoder.SetEscapeHTML(false)
	for after, limit, more, left := "", batchSize, true, options.IDs; more; {
		var lines []itemLine
		err := s.db.snapshot(ctx, func(session *session) (err error) {
			if len(left) == 0 {
				lines, more, err = linesAfter(session, after, limit)
			} else if lines, err = linesOf(session, left[:1]); err == nil && len(lines) == 0 {
				err = storerule.NotFound(left[0])
			}
			return err
		})
		if err != nil {
			return err
		}
		if len(left) > 0 {
			left, more = left[1:], len(left) > 1
		}
		for _, line := range lines {
			if options.Stamp {
				line.Stamp = line.stamp()
			}
			if err := encoder.Encode(line); err != nil {
				return fmt.Errorf("export item %q: %w", line.ID, err)
			}
			after = line.ID
		}
		limit = min(2*len(lines), batchSize) // Whatever does not fit a page was weighed in vain.
		if err := buffer.Flush(); err != nil {
			return err
		}
	}
	return nil
}

// linesOf gives the lines of those items that exist.
func linesOf(s *session, ids []string) ([]itemLine, error) {
	var items []mapping.Item
	if err := lookUpEach(s, everyone, whole, ids, func(item mapping.Item, _ bool) { items = append(items, item) }); err != nil {
		return nil, err
	}
	return withLinks(s, items)
}

func linesAfter(s *session, after string, limit int) (lines []itemLine, more bool, err error) {
	items, more, err := listItems(s, everyone, after, limit)
	if err != nil {
		return nil, false, err
	}
	count, err := countWhoseLinksFit(s, mapped(items, idOf))
	if err != nil {
		return nil, false, err
	}
	lines, err = withLinks(s, items[:count])
	return lines, more || count < len(items), err
}

func withLinks(s *session, items []mapping.Item) ([]itemLine, error) {
	links, err := linksBy(s, "source", mapped(items, idOf))
	slices.SortFunc(links, storerule.CompareLinks)
	linksFrom := map[string][]mapping.Link{}
	for _, link := range links {
		linksFrom[link.Source] = append(linksFrom[link.Source], link)
	}
	return mapped(items, func(item mapping.Item) itemLine {
		line := itemLine{
			ID: item.ID, Shapes: item.Shapes, Name: item.Name, Owner: &item.Owner, Properties: item.Properties,
			Links: mapped(linksFrom[item.ID], func(link mapping.Link) lineLink { return lineLink{link.Name, link.Target} }),
		}
		if item.Locator != (mapping.Locator{}) {
			line.Locator = &item.Locator
		}
		return line
	}), err
}
