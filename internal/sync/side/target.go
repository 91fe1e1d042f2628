package side

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/esthread/esthread/adapter/thread"
	"github.com/esthread/esthread/internal/lists"
	"github.com/esthread/esthread/internal/sync/ledger"
	"github.com/esthread/esthread/internal/sync/plan"
	"github.com/esthread/esthread/internal/value/digest"
	"github.com/esthread/esthread/mapping"
)

// Target is an index that stands where a thread would. Its documents are the items.
type Target struct {
	*Cluster
	Name string
}

// NewTarget sends no request. It gives nil unless the channel is a copy.
func NewTarget(config plan.Config, meter *Meter) (*Target, error) {
	if config.Copy == nil {
		return nil, nil
	}
	name := config.Copy.Target
	config.Transport, config.Copy = config.Copy.Transport, nil
	cluster, err := NewCluster(&config, meter)
	cluster.asGiven = true
	return &Target{Cluster: cluster, Name: name}, err
}

// AsItem keeps all of a document: its place and its token are the item's version.
func AsItem(id string, d Document) mapping.Item {
	version := fmt.Sprintf("%x/%d/%d/%s/%s",
		uint64(d.Place.Generation), d.Token.SeqNo, d.Token.Term, d.Place.Index, d.Place.Routing)
	return mapping.Item{ID: id, Properties: d.Source, Version: version}
}

// AsDocument undoes [AsItem]. An index's name has no slash.
func AsDocument(item *mapping.Item) *Document {
	if item == nil {
		return nil
	}
	parts := strings.SplitN(item.Version, "/", 5)
	generation, _ := strconv.ParseUint(parts[0], 16, 64) // AsItem has written them.
	seqNo, _ := strconv.ParseInt(parts[1], 10, 64)
	term, _ := strconv.ParseInt(parts[2], 10, 64)
	return &Document{
		Place: ledger.Place{Index: parts[3], Generation: digest.Sum(generation), Routing: parts[4]},
		Token: ledger.Token{SeqNo: seqNo, Term: term}, Source: item.Properties,
	}
}

// Get is [Thread.Get], given for each id the places whose routing its document may have.
func (t *Target) Get(ctx context.Context, likely map[string][]ledger.Place) (map[string]thread.Lookup, error) {
	index, err := t.Index(ctx, t.Name)
	if err != nil {
		return nil, err
	}
	ids := lists.SortedKeys(likely)
	found, err := t.Find(ctx, lists.Map(ids, func(id string) Query {
		// They are the source's, whose indices may have the same names.
		hints := lists.Map(likely[id], func(place ledger.Place) ledger.Place { return ledger.Place{Routing: place.Routing} })
		return Query{Index: index, ID: id, Hints: hints}
	}), WithSource)
	lookups := make(map[string]thread.Lookup, len(found))
	for i, answer := range found {
		lookup := thread.Lookup{Status: thread.Deleted}
		switch fault := answer.Unusable(); {
		case fault != nil:
			lookup = thread.Lookup{Status: thread.Found, Item: AsItem(ids[i], Document{})}
			lookup.Item.Fault = fmt.Sprintf("in %q: %v", t.Name, fault)
		case len(answer.Documents) > 0 && !answer.Hidden:
			lookup = thread.Lookup{Status: thread.Found, Item: AsItem(ids[i], answer.Documents[0])}
		}
		lookups[ids[i]] = lookup
	}
	return lookups, err
}

// Write is [Thread.Write]. The item to store is a document of the source, and keeps its routing.
func (t *Target) Write(ctx context.Context, changes []ItemWrite) ([]ItemWritten, error) {
	if _, err := t.Index(ctx, t.Name); err != nil {
		return nil, err
	}
	writes := lists.Map(changes, func(change ItemWrite) Write {
		write := Write{Index: t.Name, ID: change.id(), Before: AsDocument(change.Before)}
		if after := AsDocument(change.After); after != nil {
			write.Source, write.Routing = after.Source, after.Place.Routing
			write.Moves = write.Before != nil && write.Before.Place.Routing != write.Routing
		}
		return write
	})
	written, outage := t.Cluster.Write(ctx, writes)
	answers := make([]ItemWritten, len(written))
	for i, answer := range written {
		answers[i] = ItemWritten{Fate: answer.Fate, Err: answer.Failure()}
		if answer.Fate == Applied && writes[i].Source != nil {
			answer.Document.Source = writes[i].Source // What the server has made of it is no concern of the record.
			answers[i].Item = AsItem(writes[i].ID, answer.Document)
		}
	}
	return answers, outage
}
