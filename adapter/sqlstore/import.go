package sqlstore

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/esthread/esthread/adapter/thread"
	"github.com/esthread/esthread/internal/files"
	"github.com/esthread/esthread/internal/storerule"
	"github.com/esthread/esthread/mapping"
)

// ImportOptions are the settings of [Store.Import].
type ImportOptions struct {
	// Owner owns a new item whose line names none. Empty leaves such an item without an owner.
	Owner string
	// DryRun counts what would be done, and changes nothing.
	DryRun bool
	// OnEmptied, unless nil, is told of each line that takes all of an item's properties away. It must not
	// use the store.
	OnEmptied func(line int, id string)

	_ [0]func()
}

// ImportReport counts what an import did.
type ImportReport struct {
	Created   int `json:"created"`
	Updated   int `json:"updated"`
	Unchanged int `json:"unchanged"`
	// Ownerless is how many of the created items have no owner, so that only a subscription shows
	// them to a channel.
	Ownerless int `json:"ownerless"`
	// Emptied is how many of the updated items had properties, and are left with none.
	Emptied      int `json:"emptied,omitzero"`
	LinksAdded   int `json:"linksAdded"`
	LinksRemoved int `json:"linksRemoved"`

	_ struct{}
}

// Import creates or replaces items, and the links from them, from what [Store.Export] writes. Where
// a line leaves out shapes, owner or locator, the item keeps its own. A link's target may come later.
// The objects may be indented or in an array, and the text may be gzipped, or UTF-16 with a byte order mark.
//
// A bad line gives eserr.ErrInvalid with its number, and a stamped one whose item has changed since the export
// gives eserr.ErrConflict. Nothing is changed then. The input is copied to a temporary file first, so that no
// lock is held while waiting for it and memory stays bounded.
func (s *Store) Import(ctx context.Context, from io.Reader, options ImportOptions) (ImportReport, error) {
	var spool files.Spool
	defer spool.Close()
	run := importer{options: options}
	passes := []func(*change, []numberedLine) error{run.storeItems, run.storeLinks}
	stamped := false
	// Reading the lines as they are copied refuses endless input before it has filled the disk.
	for lines, err := range batchesOfLines(io.TeeReader(files.Text(from), &spool)) {
		if err = cmp.Or(ctx.Err(), err); err != nil {
			return ImportReport{}, err
		}
		stamped = stamped || slices.ContainsFunc(lines, isStamped)
	}
	if stamped {
		passes = slices.Insert(passes, 0, checkStamps)
	}
	err := s.change(ctx, func(c *change) error {
		for _, pass := range passes {
			for lines, err := range batchesOfLines(spool.Reader()) {
				if err == nil {
					err = pass(c, lines)
				}
				if err != nil {
					return err
				}
			}
		}
		if options.DryRun {
			return errRehearsed
		}
		return nil
	})
	if err != nil && !errors.Is(err, errRehearsed) {
		return ImportReport{}, err
	}
	return run.report, nil
}

// errRehearsed rolls a dry run back.
var errRehearsed = errors.New("it was a dry run")

type importer struct {
	options ImportOptions
	report  ImportReport
}

func idOfLine(line numberedLine) string { return line.ID }

func (im *importer) storeItems(c *change, lines []numberedLine) error {
	lineOf := make(map[string]*numberedLine, len(lines))
	for i := range lines {
		lineOf[lines[i].ID] = &lines[i]
	}
	old, unchanged, emptied := lookups{}, map[string]bool{}, map[string]bool{}
	err := lookUpEach(c.session, everyone, whole, mapped(lines, idOfLine), func(item mapping.Item, _ bool) {
		unchanged[item.ID] = storerule.SameContent(lineOf[item.ID].over(item), compacted(item))
		emptied[item.ID] = hasProperties(item.Properties) && !hasProperties(lineOf[item.ID].Properties)
		item.Name, item.Properties = "", nil // Short lines can replace large items.
		old[item.ID] = thread.Lookup{Status: thread.Found, Item: item}
	})
	if err != nil {
		return err
	}
	var items []mapping.Item
	for _, line := range lines {
		before, exists := old[line.ID]
		if !exists {
			before.Item.Owner = im.options.Owner
		}
		item := line.over(before.Item)
		switch {
		case !exists:
			im.report.Created++
			if item.Owner == "" {
				im.report.Ownerless++
			}
		case unchanged[line.ID]:
			im.report.Unchanged++
			continue
		default:
			im.report.Updated++
		}
		if emptied[line.ID] {
			if im.report.Emptied++; im.options.OnEmptied != nil {
				im.options.OnEmptied(line.number, line.ID)
			}
		}
		items = append(items, item)
	}
	return c.putItems(items, old)
}

func hasProperties(properties json.RawMessage) bool { return bytes.ContainsRune(properties, ':') }

// compacted gives an item as its line would have it.
func compacted(item mapping.Item) mapping.Item {
	var properties bytes.Buffer
	if json.Compact(&properties, item.Properties) == nil {
		item.Properties = properties.Bytes()
	}
	return item
}

func (im *importer) storeLinks(c *change, lines []numberedLine) error {
	for limit := batchSize; len(lines) > 0; {
		count, err := countWhoseLinksFit(c.session, mapped(lines[:min(limit, len(lines))], idOfLine))
		if err == nil {
			err = im.replaceLinks(c, lines[:count])
		}
		if err != nil {
			return err
		}
		lines, limit = lines[count:], 2*count
	}
	return nil
}

func (im *importer) replaceLinks(c *change, lines []numberedLine) error {
	var wanted []mapping.Link
	lineOf := make(map[string]int, len(lines))
	for _, line := range lines {
		lineOf[line.ID] = line.number
		for _, link := range line.Links {
			wanted = append(wanted, mapping.Link{Source: line.ID, Name: link.Name, Target: link.Target})
		}
	}
	targets, err := lookUp(c.session, everyone, outline, distinct(mapped(wanted, func(link mapping.Link) string { return link.Target })))
	if err != nil {
		return err
	}
	for _, link := range wanted {
		if !targets.has(link.Target) {
			return lineError(lineOf[link.Source], fmt.Errorf("the link's target %q is neither in the thread nor in the file", link.Target))
		}
	}
	existing, err := linksBy(c.session, "source", mapped(lines, idOfLine))
	if err != nil {
		return err
	}
	added, dropped := without(wanted, existing), without(existing, wanted)
	im.report.LinksAdded += len(setOf(added))
	im.report.LinksRemoved += len(dropped)
	if err := c.addLinks(added); err != nil {
		return err
	}
	return c.removeLinks(dropped)
}

func without(links, others []mapping.Link) []mapping.Link {
	unwanted := setOf(others)
	return slices.DeleteFunc(slices.Clone(links), func(link mapping.Link) bool { return unwanted[link] })
}
