package step

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/lists"
	"github.com/esthread/esthread/internal/sync/ledger"
	"github.com/esthread/esthread/internal/sync/report"
)

// UseForCopies gives an index to a shape, so that later runs look there and no other shape takes it.
func (s *Step) UseForCopies(ctx context.Context, index, shape string) error {
	if known, used := s.Scope.CopyShape(index); used && known == shape || s.Config.Mirror() {
		return nil
	}
	for former, itsShape := range s.Scope.CopyShapes() {
		if shape != "" && itsShape == shape && former != index {
			s.Sheet.Warn(ctx, "copies of the shape %q now go into %q, and those in %q are left as they are",
				shape, index, former)
		}
	}
	s.Scope.AddCopyShapes(map[string]string{index: shape})
	if !s.Request.Writes() {
		return nil
	}
	cell, err := s.Store.CopyIndex(ctx, index)
	if err != nil {
		return err
	}
	tx := s.Store.Begin()
	cell.Set(tx, ledger.CopyIndex{Index: index, Shape: shape})
	return tx.Commit(ctx)
}

// EnsureIndex makes an index if it is missing or, in a dry run, notes that it would.
func (s *Step) EnsureIndex(ctx context.Context, name string, body json.RawMessage) error {
	index, err := s.Cluster.Index(ctx, name)
	if err != nil || !index.Missing() {
		return err
	}
	aliases, err := s.Store.Aliases(ctx)
	if err != nil {
		return err
	}
	if _, declared := s.Config.Declared[name]; declared && s.Request.Writes() || s.Plan.Index(name).Listed != "" {
		// Only a plan makes such an index, with its declaration and its alias.
		return fmt.Errorf("%w: %q was deleted during the run", eserr.ErrIndexNotFound, name)
	} else if slices.Contains(aliases.Value, name) && !declared {
		return fmt.Errorf("%w: %s", eserr.ErrIndexNotFound, AliasGone(name))
	}
	s.Sheet.Update(func(r *report.Result) { r.Created = lists.Distinct(append(r.Created, name)) })
	if !s.Request.Writes() {
		return nil
	}
	return s.Cluster.Create(ctx, name, name, body)
}

// DeletesHeld is why a follower does not carry out a delete.
func DeletesHeld(index string) error {
	return fmt.Errorf("%w: the deletes are held, because %q would lose more than half of its records; "+
		"if that is intended, run the operation once with AllowMassDelete (--allow-mass-delete)", eserr.ErrMassDelete, index)
}

// AliasGone says why a missing name is not made.
func AliasGone(name string) string {
	return fmt.Sprintf("%q does not exist, and is not made because it was an alias: "+
		"add that again, or create an index of that name", name)
}
