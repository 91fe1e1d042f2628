package side

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/esthread/esthread/adapter/thread"
	"github.com/esthread/esthread/internal/lists"
	"github.com/esthread/esthread/internal/value/compare"
	"github.com/esthread/esthread/mapping"
)

// ItemWrite is a change of one item, conditional on what was read.
type ItemWrite struct {
	thread.Change
	// Shape has the properties that the thread must store as they are sent.
	Shape mapping.Shape
}

// ItemWritten answers a change.
type ItemWritten struct {
	Fate Fate
	Err  error
	// Item is what an applied create or replace stored.
	Item mapping.Item
	// Altered names what the thread did not store as it was sent, if anything.
	Altered string
}

// Write applies changes, and reads back each one whose answer leaves doubt. It answers all of them even
// when it fails. The feed may leave out the changes of an origin.
func (t *Thread) Write(ctx context.Context, writes []ItemWrite, origin string) ([]ItemWritten, error) {
	if len(writes) == 0 {
		return nil, nil
	}
	changes := lists.Map(writes, func(write ItemWrite) thread.Change { return write.Change })
	results, err := t.config.Thread.Apply(ctx, thread.ApplyRequest{Changes: changes, Origin: origin})
	outage := answered("apply changes", len(changes), len(results), err)

	written := make([]ItemWritten, len(writes))
	var doubtful []string
	for i, write := range writes {
		switch {
		case outage != nil:
			written[i] = ItemWritten{Fate: Lost, Err: outage}
		case results[i].Outcome == thread.Applied:
			written[i] = write.storedAs(results[i].Item)
		case results[i].Outcome == thread.Rejected:
			written[i] = ItemWritten{Fate: Refused, Err: fmt.Errorf("the thread rejected the item: %s", results[i].Reason)}
		default:
			written[i].Fate = Raced // It may have lost to an earlier send of itself.
		}
		if written[i].Fate.Open() {
			doubtful = append(doubtful, write.id())
		}
	}
	now, err := t.Get(ctx, doubtful)
	if err != nil {
		return written, cmp.Or(outage, err)
	}
	for i, write := range writes {
		if written[i].Fate.Open() {
			written[i] = write.inLightOf(now[write.id()], written[i])
		}
	}
	if slices.ContainsFunc(written, func(w ItemWritten) bool { return w.Fate != Applied }) {
		return written, outage
	}
	return written, nil
}

func (w ItemWrite) id() string { return cmp.Or(w.After, w.Before).ID }

// inLightOf settles a change that is in doubt, as far as the item's present state can.
func (w ItemWrite) inLightOf(now thread.Lookup, doubt ItemWritten) ItemWritten {
	landed := now.Status == thread.Deleted
	if w.After != nil {
		landed = now.Status == thread.Found && w.alteredIn(now.Item) == "" && slices.Equal(now.Item.Shapes, w.After.Shapes)
	}
	if landed {
		return w.storedAs(now.Item)
	}
	if doubt.Fate == Lost && w.Before != nil && w.Before.Version != "" && w.Before.Version == now.Item.Version {
		doubt.Fate = Refused
	}
	return doubt
}

func (w ItemWrite) storedAs(stored mapping.Item) ItemWritten {
	if w.After == nil {
		return ItemWritten{Fate: Applied}
	}
	return ItemWritten{Fate: Applied, Item: stored, Altered: w.alteredIn(stored)}
}

func (w ItemWrite) alteredIn(stored mapping.Item) string {
	if bytes.Equal(stored.Properties, w.After.Properties) {
		return ""
	}
	sent, _ := mapping.ParseObject(w.After.Properties)
	sides, err := compare.Parse(w.Shape, w.Shape.DocumentFields(w.Shape.ItemProperties(sent)).JSON(), stored.Properties)
	if err != nil {
		return "the properties"
	}
	for _, property := range sides.Properties {
		if property.Document.Sum != property.Item.Sum {
			return fmt.Sprintf("the property %q", property.Name)
		}
	}
	return ""
}
