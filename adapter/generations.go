package adapter

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/esthread/esthread/internal/lists"
	"github.com/esthread/esthread/internal/sync/follow"
	state "github.com/esthread/esthread/internal/sync/ledger"
	"github.com/esthread/esthread/internal/sync/side"
)

// IndexStatus is what stands behind a declared name.
type IndexStatus struct {
	Name string `json:"name"`
	// Generations has the oldest first, and is empty while the index is missing.
	Generations []Generation `json:"generations"`

	_ [0]func()
}

// Generation is a concrete index.
type Generation struct {
	Index string `json:"index"`
	// Live says that searches go to it. Any other gets every change too.
	Live bool `json:"live"`
	// Building says that its rebuild is unfinished.
	Building bool `json:"building,omitzero"`
	// AsDeclared says that it was made from the declaration which this process has.
	AsDeclared bool `json:"asDeclared"`
	// Documents counts those that the channel has put there, and so shows how far a rebuild has got.
	Documents int64 `json:"documents"`
	// Failing counts, up to 1000, the items that one which is not live has refused or has yet to get.
	Failing int64 `json:"failing,omitzero"`

	_ [0]func()
}

func (c *Channel) indexStatus(ctx context.Context, name string) (IndexStatus, error) {
	const patience, mostCounted = 5 * time.Second, 1000
	status, config := IndexStatus{Name: name, Generations: []Generation{}}, c.config
	if config.Transport == nil {
		return status, fmt.Errorf("index %q was not looked up: the channel has no Transport", name)
	}
	config.Retry.Retries = 0
	cluster, err := side.NewCluster(&config, new(side.Meter))
	if err != nil {
		return status, err
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	store := state.New(config.Ledger, config.Channel)
	live, liveErr := cluster.Declarations(ctx, name)
	lineage, lineageErr := store.Lineage(ctx, name)
	tallies, talliesErr := store.Tallies(ctx)
	if err := errors.Join(liveErr, lineageErr, talliesErr); err != nil {
		return status, err
	}
	var names []string
	building := map[string]bool{}
	for _, stored := range lineage.Value.Generations {
		names, building[stored.Index] = append(names, stored.Index), stored.State == state.Building
	}
	for _, concrete := range lists.Distinct(append(names, lists.SortedKeys(live)...)) {
		made, failing := live, []*state.Row(nil)
		_, isLive := live[concrete]
		if !isLive {
			if made, err = cluster.Declarations(ctx, concrete); err == nil {
				failing, err = store.ScanUnsettled(ctx, concrete, state.Page{Limit: mostCounted})
			}
		}
		if err != nil {
			return status, err
		}
		if digest, exists := made[concrete]; exists {
			declaration, declared := config.Declared[name]
			status.Generations = append(status.Generations, Generation{
				Index: concrete, Live: isLive, Building: building[concrete] && !isLive, AsDeclared: declared && digest == declaration.Digest(),
				Documents: tallies[state.Tally{Kind: state.Bases, Index: concrete}], Failing: int64(len(failing)),
			})
		}
	}
	return status, nil
}

// heldDeletes counts a delete once, though each generation of its index holds it.
func heldDeletes(tallies state.Tallies, lineages []*state.Cell[state.Lineage]) (total int64) {
	held := follow.Held(tallies)
	for _, lineage := range lineages {
		var most int64
		for _, generation := range lineage.Value.Generations {
			most = max(most, held[generation.Index])
			delete(held, generation.Index)
		}
		total += most
	}
	return total + lists.SumOfValues(held)
}
