// Package generation finds out which concrete indices stand behind a mirror's listed name.
//
// Each generation has its records under its own name, and gets every change in the same batch as the others.
// So the alias serves searches alone, and moving it changes nothing in the ledger.
package generation

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/lists"
	"github.com/esthread/esthread/internal/sync/ledger"
	"github.com/esthread/esthread/internal/sync/side"
)

// Name is that of a listed name's generation with this number.
func Name(listed string, number int) string { return listed + infix + strconv.Itoa(number) }

const infix = "-gen"

// Survey is a lineage, brought up to date with the cluster.
type Survey struct {
	ledger.Lineage
	// Live is the generation that the name leads to, if it leads to one.
	Live string
	// Listed is what the name itself stands for.
	Listed *side.Index
	// Warnings tell of the generations that have gone unasked.
	Warnings []string

	cluster *side.Cluster
	store   *ledger.Store
	cell    *ledger.Cell[ledger.Lineage]
}

// Take goes by what the cluster remembers of the indices. It stores nothing.
func Take(ctx context.Context, cluster *side.Cluster, store *ledger.Store, name string) (*Survey, error) {
	cell, err := store.Lineage(ctx, name)
	if err != nil {
		return nil, err
	}
	s := &Survey{Lineage: cell.Value, cluster: cluster, store: store, cell: cell}
	s.Name, s.Generations, s.Former = name, nil, slices.Clone(s.Former)
	s.Listed, err = cluster.Index(ctx, name)
	if err != nil {
		return nil, err
	}
	for _, stored := range cell.Value.Generations {
		if err := s.look(ctx, stored, s.searched() == stored.Index); err != nil {
			return nil, err
		}
	}
	s.adopt()
	return s, nil
}

// searched is the one index behind the name. A template can give the alias to one that has just been made,
// which does not count.
func (s *Survey) searched() string {
	behind := lists.Keep(s.Listed.Concrete(), func(concrete string) bool {
		return !slices.ContainsFunc(s.cell.Value.Generations, func(g ledger.Generation) bool {
			return g.Index == concrete && g.State != ledger.Complete
		})
	})
	if len(behind) == 1 {
		return behind[0]
	}
	return s.Listed.Only()
}

// look keeps a stored generation if its index is still there.
func (s *Survey) look(ctx context.Context, stored ledger.Generation, live bool) error {
	if live {
		s.Live = stored.Index
		s.keep(ledger.Generation{Index: s.Live, Identity: s.Listed.Generation(s.Live), State: ledger.Complete})
		return nil
	}
	index, err := s.cluster.Index(ctx, stored.Index)
	var fate string
	switch {
	case errors.Is(err, eserr.ErrIndexClosed):
		fate = "is closed"
	case err != nil:
		return err
	case !index.Covers(stored.Index):
		fate = "was deleted"
	case stored.Identity != 0 && !index.Has(0) && !index.Has(stored.Identity):
		fate = "was replaced by another index of that name"
	default:
		stored.Identity = max(stored.Identity, index.Generation(stored.Index))
		s.keep(stored)
		return nil
	}
	takenOver := stored.Index == s.Name
	if stored.State != ledger.Doomed && stored.Identity != 0 && !takenOver {
		s.Warnings = append(s.Warnings, fmt.Sprintf("the generation %q %s, and is no longer kept", stored.Index, fate))
	}
	s.forget(stored.Index)
	return nil
}

// adopt takes in an index that the name has come to lead to. Behind a filter it may hold others' documents.
func (s *Survey) adopt() {
	only := s.Listed.Only()
	if s.Live != "" || only == "" || s.Listed.Partial() {
		return
	}
	s.Live = only
	if digits, ours := strings.CutPrefix(only, s.Name+infix); ours {
		number, _ := strconv.Atoi(digits) // Any other name has none.
		s.Last = max(s.Last, number)
	}
	s.forget(s.Name)
	s.keep(ledger.Generation{Index: only, Identity: s.Listed.Generation(only), State: ledger.Complete})
}

func (s *Survey) keep(generation ledger.Generation) {
	s.Generations = append(s.Generations, generation)
	s.Former = lists.Keep(s.Former, func(former string) bool { return former != generation.Index })
}

func (s *Survey) forget(index string) { s.Former = lists.Distinct(append(s.Former, index)) }

// Stored reports whether the ledger has the lineage.
func (s *Survey) Stored() bool { return s.cell.Exists() }

// Kept lists the generations that get changes.
func (s *Survey) Kept() []ledger.Generation {
	return lists.Keep(s.Generations, func(g ledger.Generation) bool { return g.State != ledger.Doomed })
}

// Around gives the kept generations that are older than the live one, and those that are newer.
func (s *Survey) Around() (older, newer []ledger.Generation) {
	kept := s.Kept()
	at := slices.IndexFunc(kept, func(g ledger.Generation) bool { return g.Index == s.Live })
	return kept[:max(at, 0)], kept[at+1:]
}

// Sound fails if there are generations, and the name leads to none of them alone.
func (s *Survey) Sound() error {
	names := lists.Map(s.Kept(), func(g ledger.Generation) string { return g.Index })
	switch {
	case s.Live != "" || len(names) == 0:
		return nil
	case s.Listed.Missing():
		return fmt.Errorf("%w: the alias %q is missing, though its generations %q exist: "+
			"add the alias again, or delete them", eserr.ErrIndexNotFound, s.Name, names)
	}
	return fmt.Errorf("%w: the alias %q has to lead to just one of its generations %q", eserr.ErrInvalid, s.Name, names)
}

// FreeName is that of the next generation. It takes no index that exists, and no name that was in use.
func (s *Survey) FreeName(ctx context.Context) (string, error) {
	for {
		s.Last++
		name := Name(s.Name, s.Last)
		index, err := s.cluster.Index(ctx, name)
		if err != nil && !errors.Is(err, eserr.ErrIndexClosed) {
			return "", err
		}
		if err == nil && index.Missing() && !slices.Contains(s.Former, name) {
			return name, nil
		}
	}
}

// Set stores the state of a generation, which may be new.
func (s *Survey) Set(ctx context.Context, index string, state ledger.GenerationState) error {
	s.Generations = slices.Clone(s.Generations) // The cell may have the same list.
	at := slices.IndexFunc(s.Generations, func(g ledger.Generation) bool { return g.Index == index })
	if at < 0 {
		s.keep(ledger.Generation{Index: index, State: state})
	} else {
		s.Generations[at].State = state
	}
	return s.Save(ctx)
}

// Save stores the lineage if it has changed.
func (s *Survey) Save(ctx context.Context) error {
	tx := s.store.Begin()
	switch {
	case len(s.Generations)+len(s.Former) == 0:
		s.cell.Delete(tx)
	case !reflect.DeepEqual(s.Lineage, s.cell.Value):
		s.cell.Set(tx, s.Lineage)
	}
	return tx.Commit(ctx)
}
