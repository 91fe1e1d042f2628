package links

import (
	"cmp"
	"context"
	"errors"

	"github.com/esthread/esthread/internal/lists"
	"github.com/esthread/esthread/internal/sync/ledger"
	"github.com/esthread/esthread/internal/sync/observe"
	"github.com/esthread/esthread/internal/sync/reconcile"
	"github.com/esthread/esthread/internal/sync/side"
	"github.com/esthread/esthread/internal/sync/step"
	"github.com/esthread/esthread/mapping"
	"github.com/esthread/esthread/relations"
)

// ReadEntries reads the relation entries that are not known yet, and tells what each one that exists names.
func ReadEntries(ctx context.Context, s *step.Step, candidates []reconcile.Candidate) ([]*reconcile.Entry, error) {
	read, err := observe.Documents(ctx, s, candidates, side.WithSource)
	if err != nil {
		return nil, err
	}
	var entries []*reconcile.Entry
	for _, c := range read {
		if isGone(c) {
			continue
		}
		e := &reconcile.Entry{Candidate: c, Problem: c.Unusable()}
		if e.Problem == nil {
			e.Content, e.Problem = relations.Decode(c.Locator().ID, c.Document().Source)
		}
		entries = append(entries, e)
	}
	wellFormed := lists.Keep(entries, (*reconcile.Entry).Usable)
	if err := readEnds(ctx, s, wellFormed); err != nil {
		return nil, err
	}
	if err := nameLinks(ctx, s, wellFormed); err != nil {
		return nil, err
	}
	for _, e := range lists.Keep(entries, func(e *reconcile.Entry) bool { return e.Problem != nil }) {
		ours, err := concernsChannel(ctx, s, e)
		if err != nil {
			return nil, err
		}
		if !ours {
			e.Foreign, e.Problem = true, nil
		}
	}
	return entries, nil
}

func isGone(c reconcile.Candidate) bool { return c.Err == nil && c.Document() == nil }

// concernsChannel reports whether what is wrong with an entry is this channel's to report.
func concernsChannel(ctx context.Context, s *step.Step, e *reconcile.Entry) (bool, error) {
	sourceIndex := e.Content.SourceLocator.Index
	if e.Content.Channel != "" {
		return e.Content.Channel == s.Config.Channel, nil
	}
	if _, listed := s.Config.Indices.ShapeOf(sourceIndex); listed || sourceIndex == "" {
		return true, nil
	}
	if name, err := ownName(ctx, s, sourceIndex); err != nil || name != "" {
		return true, err
	}
	// A source that does not exist may be one of ours, mistyped, unless the entry was once found sound.
	if !errors.Is(e.Problem, reconcile.ErrDangling) || e.Row.Standing == ledger.Ignored && e.AsWritten() {
		return false, nil
	}
	name, err := ownName(ctx, s, e.Content.TargetLocator.Index)
	return name != "", err
}

// ownName is the name under which the channel knows an index, and empty if it does not.
func ownName(ctx context.Context, s *step.Step, name string) (string, error) {
	if name == "" || s.Scope.Covers(name) {
		return name, nil
	}
	for _, planned := range s.Plan.Indices {
		if index, err := s.Cluster.Index(ctx, planned.Name); err != nil || index.AlsoCalled(name) {
			return planned.Name, err
		}
	}
	return "", nil
}

// readEnds observes the ends that lie in the channel's indices, each once.
func readEnds(ctx context.Context, s *step.Step, entries []*reconcile.Entry) error {
	ends := make([]mapping.Locator, 0, 2*len(entries))
	for _, e := range entries {
		sourceIndex, sourceErr := ownName(ctx, s, e.Content.SourceLocator.Index)
		targetIndex, targetErr := ownName(ctx, s, e.Content.TargetLocator.Index)
		if err := cmp.Or(sourceErr, targetErr); err != nil {
			return err
		}
		if sourceIndex == "" {
			targetIndex = "" // The entry is someone else's.
		}
		ends = append(ends,
			mapping.Locator{Index: sourceIndex, ID: e.Content.SourceLocator.ID},
			mapping.Locator{Index: targetIndex, ID: e.Content.TargetLocator.ID})
	}
	inside := lists.Keep(ends, func(end mapping.Locator) bool { return end.Index != "" })
	rows, err := s.Store.Rows(ctx, lists.Distinct(inside))
	if err != nil {
		return err
	}
	observed, err := observe.Records(ctx, s, reconcile.Candidates(rows), side.NoSource)
	byLocator := make(map[mapping.Locator]*reconcile.Observed, len(observed))
	for _, o := range observed {
		byLocator[o.Locator()] = o
	}
	for i, e := range entries {
		e.Source, e.Target = byLocator[ends[2*i]], byLocator[ends[2*i+1]]
	}
	return err
}

func nameLinks(ctx context.Context, s *step.Step, entries []*reconcile.Entry) error {
	var outward []*reconcile.Entry
	for _, e := range entries {
		if e.Source == nil {
			e.Foreign, e.Problem = outsideSource(ctx, s, e.Content.SourceLocator)
			continue
		}
		e.Foreign = e.Source.OutOfScope && e.Source.Document() != nil
		if e.Foreign {
			continue
		}
		var targetProblem error
		e.Link.Name = e.Content.RelationExternalName
		e.Link.Source, e.Problem = s.Rules.ItemAt(e.Source, "sourceLocator", e.Content.SourceItemID)
		switch {
		case e.Target != nil:
			e.Link.Target, targetProblem = s.Rules.ItemAt(e.Target, "targetLocator", e.Content.TargetItemID)
		case e.Content.TargetLocator == mapping.Locator{}:
			e.Link.Target = e.Content.TargetItemID
		default:
			outward = append(outward, e)
		}
		e.Problem = errors.Join(e.Problem, targetProblem)
	}
	err := nameOutsideTargets(ctx, s, outward)
	for _, e := range entries {
		if e.Link.Source == "" || e.Link.Target == "" {
			e.Link = mapping.Link{}
		}
	}
	return err
}

// nameOutsideTargets is for targets in other indices, which may be another channel's copies.
func nameOutsideTargets(ctx context.Context, s *step.Step, entries []*reconcile.Entry) error {
	targets := lists.Map(entries, func(e *reconcile.Entry) mapping.Locator { return e.Content.TargetLocator })
	copies, err := observe.Control(ctx, s, targets)
	for i, e := range entries {
		switch hint := e.Content.TargetItemID; {
		case i < len(copies) && copies[i].Exists() && copies[i].Err == nil:
			e.Link.Target = copies[i].ItemID
		case hint != "" && s.Scope.DocumentID(hint) == targets[i].ID:
			e.Link.Target = hint
		default:
			outside := reconcile.Dangling("targetLocator", targets[i], "is in none of this channel's indices")
			e.Problem = errors.Join(e.Problem, outside)
		}
	}
	return err
}

// outsideSource tells an entry of someone else's index from one whose index is mistyped.
func outsideSource(ctx context.Context, s *step.Step, at mapping.Locator) (foreign bool, problem error) {
	if mapping.CheckIndexName(at.Index) == nil {
		if index, err := s.Cluster.Index(ctx, at.Index); err != nil || !index.Missing() {
			return true, nil
		}
	}
	return false, reconcile.Dangling("sourceLocator", at, "is in an index that does not exist")
}
