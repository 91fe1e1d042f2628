package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/lists"
	"github.com/esthread/esthread/internal/sync/ask"
	"github.com/esthread/esthread/internal/sync/ledger"
	"github.com/esthread/esthread/internal/sync/reconcile"
	"github.com/esthread/esthread/internal/sync/report"
	"github.com/esthread/esthread/internal/sync/step"
	"github.com/esthread/esthread/verify"
)

// reportFindings is where a verify's plans end.
func reportFindings(ctx context.Context, s *step.Step, planned []*reconcile.Planned) ([]reconcile.Candidate, error) {
	for _, p := range planned {
		if p.OutOfScope && p.Row.Base != nil {
			s.Sheet.Update(func(r *report.Result) { r.Unchecked[p.Index.Name]++ })
		}
		for _, name := range s.Rules.Uncompared(p) {
			s.Sheet.Warn(ctx, "the field %q was not compared: %q keeps it, or part of it, out of _source", name, p.Index.Name)
		}
	}
	findings, err := lastingFindings(ctx, s, planned)
	if err != nil {
		return nil, err
	}
	return nil, s.Sheet.Announce(ctx, report.Records, findings)
}

func differs(finding verify.Entry) bool {
	return finding.Outcome == verify.Different || finding.Outcome == verify.OnlyInIndex ||
		finding.Outcome == verify.OnlyInThread
}

// lastingFindings reports a difference beside a follower only if that has caught up, and neither side has
// moved meanwhile.
func lastingFindings(ctx context.Context, s *step.Step, planned []*reconcile.Planned) ([]verify.Entry, error) {
	const mostLooks = 5
	findings, looks := lists.Map(planned, s.Rules.Finding), slices.Clone(planned)
	var doubtful []int
	for i, finding := range findings {
		if differs(finding) {
			doubtful = append(doubtful, i)
		}
	}
	for range mostLooks {
		if len(doubtful) == 0 || !letFollowerCatchUp(ctx, s) {
			return findings, ctx.Err()
		}
		again, err := lookAnew(ctx, s, lists.Map(doubtful, func(i int) *reconcile.Planned { return looks[i] }))
		if err != nil {
			return nil, err
		}
		var moving []int
		for n, i := range doubtful {
			findings[i] = s.Rules.Finding(again[n])
			if differs(findings[i]) && again[n].MovedSince(looks[i]) {
				moving = append(moving, i)
			}
			looks[i] = again[n]
		}
		doubtful = moving
	}
	for _, i := range doubtful {
		findings[i] = verify.Entry{
			Outcome: verify.Skipped, ItemID: findings[i].ItemID, Name: findings[i].Name, Locator: findings[i].Locator,
			Reason: "it changes faster than it can be compared",
		}
	}
	return findings, nil
}

// lookAnew reads the records again too, since a follower has written them.
func lookAnew(ctx context.Context, s *step.Step, earlier []*reconcile.Planned) ([]*reconcile.Planned, error) {
	rows, err := s.Store.Rows(ctx, lists.Map(earlier, (*reconcile.Planned).Locator))
	if err != nil {
		return nil, err
	}
	candidates := lists.Map(earlier, (*reconcile.Planned).Afresh)
	for i, row := range rows {
		candidates[i].Row = row
	}
	return look(ctx, s, candidates)
}

// letFollowerCatchUp reports false if there is none, or if it takes too long.
func letFollowerCatchUp(ctx context.Context, s *step.Step) bool {
	if s.FollowerLags.Load() {
		return false
	}
	followed, err := ask.Followed(ctx, s.Store)
	if followed {
		err = awaitFollower(ctx, s)
	}
	if err != nil {
		s.FollowerLags.Store(true)
	}
	if err != nil && !errors.Is(err, eserr.ErrNotFollowed) {
		s.Sheet.Warn(ctx, "differences may be changes that the follower has yet to deal with: %v", err)
	}
	return followed && err == nil
}

func awaitFollower(ctx context.Context, s *step.Step) error {
	const patience = time.Minute
	told, err := s.Store.Follower(ctx)
	if err != nil {
		return err
	}
	if told.Value.Outage != "" {
		return fmt.Errorf("it is held up: %s", told.Value.Outage)
	}
	limited, cancel := context.WithTimeoutCause(ctx, patience, errors.New("it has not caught up within a minute"))
	defer cancel()
	_, err = ask.Await(limited, s.Config, ledger.ForCatchUp, nil)
	return cmp.Or(context.Cause(limited), err)
}
