package sqlstore

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/storerule"
	"github.com/esthread/esthread/internal/value/digest"
	"github.com/esthread/esthread/mapping"
)

// stamp is a digest of all that a line says. An item's version would miss its links.
func (l *itemLine) stamp() string {
	content := *l
	if content.Stamp = ""; content.Shapes == nil {
		content.Shapes = []string{}
	}
	text, _ := json.Marshal(content) // Its properties have been checked.
	return digest.Value(text).String()
}

func isStamped(line numberedLine) bool { return line.Stamp != "" }

// checkStamps lets a line pass whose item is as it was exported, or already as the line has it.
func checkStamps(c *change, lines []numberedLine) error {
	// Short lines can stand for large items.
	const together = 20
	for some := range slices.Chunk(slices.DeleteFunc(lines, func(line numberedLine) bool { return !isStamped(line) }), together) {
		present, err := linesOf(c.session, mapped(some, idOfLine))
		if err != nil {
			return err
		}
		for _, line := range some {
			at := slices.IndexFunc(present, func(now itemLine) bool { return now.ID == line.ID })
			if at < 0 || present[at].stamp() != line.Stamp && present[at].stamp() != line.completed(&present[at]).stamp() {
				return fmt.Errorf(`%w: line %d: the item %q has been changed or deleted since it was exported; export it again, `+
					`or take the "stamp" out of the line to overwrite it`, eserr.ErrConflict, line.number, line.ID)
			}
		}
	}
	return nil
}

// completed is the line as an export would write it after an import.
func (l *itemLine) completed(old *itemLine) *itemLine {
	line := *l
	line.Owner, line.Locator = cmp.Or(l.Owner, old.Owner), cmp.Or(l.Locator, old.Locator)
	if line.Shapes == nil {
		line.Shapes = old.Shapes
	}
	line.Links = mapped(slices.SortedFunc(slices.Values(mapped(l.Links, func(link lineLink) mapping.Link {
		return mapping.Link{Name: link.Name, Target: link.Target}
	})), storerule.CompareLinks), func(link mapping.Link) lineLink { return lineLink{link.Name, link.Target} })
	return &line
}
