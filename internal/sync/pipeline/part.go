package pipeline

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/esthread/esthread/internal/sync/discover"
	"github.com/esthread/esthread/internal/sync/ledger"
	"github.com/esthread/esthread/internal/sync/plan"
	"github.com/esthread/esthread/internal/sync/report"
	"github.com/esthread/esthread/internal/sync/step"
)

// Progress is how far a part has got. A part that resumes from it repeats at most one batch.
type Progress struct {
	Result report.Result
	plan.Cursor
}

// Journal keeps a part's progress for another attempt.
type Journal interface {
	// Commit adds to the commit of a batch. It is given the account with that batch in it.
	Commit(*ledger.Tx, report.Result)
	// Advance notes the end of a batch.
	Advance(context.Context, Progress) error
}

// Options say where a part begins, and who is told of it. All are optional.
type Options struct {
	From Progress
	// Report is called after each batch, on the caller's goroutine.
	Report  func(report.Result)
	Journal Journal
	// Interlude is called between batches, when no page is held whose items could go stale.
	Interlude Interlude
}

// Interlude does other work amid a part. Before it touches any record it calls land.
type Interlude func(ctx context.Context, land Land) error

// Land waits for the batches that are under way with one of these document ids or, given none, for all.
type Land func(ids ...string) error

// part is a share of a stage, under way.
type part struct {
	s       *step.Step
	options Options
	cursor  plan.Cursor
	// undisturbed is when the next interlude may come.
	undisturbed time.Time
}

// Run carries out a part. With an error it returns the progress so far.
func Run(ctx context.Context, r *step.Run, planned plan.Part, options Options) (Progress, error) {
	work, known := stages[planned.Stage]
	if !known {
		return options.From, fmt.Errorf("there is no stage %q", planned.Stage)
	}
	s, err := r.Open(ctx, planned, options.From.Result)
	if err != nil {
		return options.From, err
	}
	if options.Journal != nil {
		s.OnCommit = options.Journal.Commit
	}
	p := &part{s: s, options: options, cursor: options.From.Cursor}
	err = work(ctx, p)
	if err == nil {
		err = p.refresh(ctx)
	}
	s.Sheet.Add(report.Result{Notes: report.Notes{Written: s.Cluster.TakeWrites()}})
	return Progress{Result: s.Sheet.Result(), Cursor: p.cursor}, err
}

// refresh makes the part's writes searchable.
func (p *part) refresh(ctx context.Context) error {
	if p.options.Interlude == nil {
		return p.s.Cluster.RefreshWritten(ctx)
	}
	if err := p.refreshWithInterludes(ctx); err != nil {
		return err
	}
	return p.refreshWithInterludes(ctx) // For what those interludes have written.
}

// refreshWithInterludes is needed because, after a large load, any refresh can wait seconds for a merge.
func (p *part) refreshWithInterludes(ctx context.Context) (err error) {
	const between = 50 * time.Millisecond
	refreshed := make(chan error, 1)
	go func() { refreshed <- p.s.Cluster.RefreshWritten(ctx) }()
	for err == nil {
		select {
		case err := <-refreshed:
			return err
		case <-time.After(between):
			err = p.pause(ctx, NothingUnderWay)
		}
	}
	<-refreshed
	return err
}

// advance notes that everything up to a cursor is done. After a final page there is none to resume from.
func (p *part) advance(ctx context.Context, cursor plan.Cursor, final bool) error {
	result := p.s.Sheet.Result()
	if p.options.Report != nil {
		p.options.Report(result)
	}
	if final {
		return nil
	}
	p.cursor = cursor
	if p.options.Journal == nil {
		return ctx.Err()
	}
	return cmp.Or(p.options.Journal.Advance(ctx, Progress{Result: result, Cursor: cursor}), ctx.Err())
}

// NothingUnderWay is the [Land] where there are no lanes.
func NothingUnderWay(...string) error { return nil }

func (p *part) pause(ctx context.Context, land Land) error {
	began := time.Now()
	if p.options.Interlude == nil || began.Before(p.undisturbed) {
		return nil
	}
	err := p.options.Interlude(ctx, land)
	if p.s.Part.Stage == plan.CollectItems {
		// The feed grows meanwhile, so it is read to its end only if that gets half of the time.
		p.undisturbed = time.Now().Add(time.Since(began))
	}
	return err
}

// each deals with one page after another.
func each[T any](ctx context.Context, p *part, pages discover.Stream[T], visit func([]T) error) error {
	for page, err := range pages {
		if err == nil {
			err = visit(page.Keys)
		}
		if err == nil {
			err = p.advance(ctx, page.Next, page.Final)
		}
		if err == nil {
			err = p.pause(ctx, NothingUnderWay)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
