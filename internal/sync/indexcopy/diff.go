package indexcopy

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"strings"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/adapter/thread"
	"github.com/esthread/esthread/internal/lists"
	"github.com/esthread/esthread/internal/sync/plan"
	"github.com/esthread/esthread/internal/sync/report"
	"github.com/esthread/esthread/internal/sync/run"
	"github.com/esthread/esthread/internal/sync/side"
	"github.com/esthread/esthread/internal/value/digest"
	"github.com/esthread/esthread/verify"
)

// Diff compares the documents of two indices and, if asked, their definitions. It needs no ledger.
func Diff(
	ctx context.Context, config plan.Config, definitions bool, observer run.Observer,
) (_ report.Result, differences []verify.Difference, _ error) {
	config.Ledger = noLedger{}
	s, err := connect(config, plan.Verify)
	if err != nil {
		return report.Result{}, nil, err
	}
	a, err := s.source(ctx)
	if err != nil {
		return report.Result{}, nil, err
	}
	b, err := readable(ctx, s.to.Cluster, s.to.Name)
	if err != nil {
		return report.Result{}, nil, err
	}
	for _, index := range []*side.Index{a, b} {
		if index.DropsFields() {
			s.sheet.Warn(ctx, "%q keeps fields out of _source, which are not compared", index.Name)
		}
	}
	if definitions {
		differences, err = s.diffDefinitions(ctx)
	}
	if err == nil {
		err = s.to.Refresh(ctx, b.Name)
	}
	if err != nil {
		return s.sheet.Result(), differences, err
	}
	result, err := s.session.Run(ctx, plan.Request{Operation: plan.Verify}, run.Hooks{Observer: observer})
	return s.sheet.Result().Plus(result), differences, err
}

func (s sides) diffDefinitions(ctx context.Context) (differences []verify.Difference, _ error) {
	a, _, aErr := define(ctx, s.from, s.config.Copy.Source, s.config.Copy.Type)
	b, _, bErr := define(ctx, s.to.Cluster, s.to.Name, "")
	if err := cmp.Or(aErr, bErr); errors.Is(err, eserr.ErrForbidden) {
		s.sheet.Warn(ctx, "mappings and settings are not compared: that takes the privilege view_index_metadata")
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	inA, inB := leaves(map[string]json.RawMessage{}, "", a.body()), leaves(map[string]json.RawMessage{}, "", b.body())
	for _, path := range lists.SortedDistinct(append(lists.SortedKeys(inA), lists.SortedKeys(inB)...)) {
		// A generation's note of its declaration is no choice of the user's.
		if !digest.Equal(inA[path], inB[path]) && !strings.HasPrefix(path, "mappings._meta.esthread.") {
			differences = append(differences, verify.Difference{Name: path, Metadata: true, Index: inA[path], Thread: inB[path]})
		}
	}
	if differences == nil {
		return nil, nil
	}
	return differences, s.sheet.Log(ctx, []verify.Entry{{
		Outcome: verify.Warning, Name: "mappings and settings", Reason: "the definitions differ", Differences: differences,
	}})
}

// noLedger is empty, and a verify writes nothing to it.
type noLedger struct{}

func (noLedger) Load(_ context.Context, keys []string) ([][]byte, error) {
	return make([][]byte, len(keys)), nil
}

func (noLedger) Scan(context.Context, thread.Range) ([]thread.Entry, error) { return nil, nil }

func (noLedger) CompareAndSwap(context.Context, []thread.Swap) (bool, error) {
	return false, errors.New("a diff keeps no state")
}
