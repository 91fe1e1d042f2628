// Package rebuild changes which generation of a mirror's index serves searches.
//
// Each operation stands in for the follower, so one process has the lease and writes every generation. These
// invariants hold at every step, which is why a killed operation can simply be run again:
//
//   - A generation is in the ledger before its index exists, and gets no write once it is to be deleted.
//   - Every generation in the ledger gets every change, from whoever has the lease.
//   - The alias moves only to a generation that has passed a verify, lacks no item, and has been brought up
//     to the present and refreshed since the live one's last write.
package rebuild

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/lists"
	"github.com/esthread/esthread/internal/sync/follow"
	"github.com/esthread/esthread/internal/sync/generation"
	"github.com/esthread/esthread/internal/sync/ledger"
	"github.com/esthread/esthread/internal/sync/plan"
	"github.com/esthread/esthread/internal/sync/report"
	"github.com/esthread/esthread/internal/sync/run"
	"github.com/esthread/esthread/internal/sync/side"
)

// Request is an operation's options.
type Request struct {
	// Names are listed ones.
	Names                            []string
	Force, TakeOver, AllowMassDelete bool
	// Progress is told of the work in hand: how much of it is done, and roughly how much there is.
	Progress func(stage string, done, estimate int64, counts report.Counts)
}

// operation is one under way.
type operation struct {
	Request
	config  plan.Config
	turn    *follow.Turn
	cluster *side.Cluster
	sheet   *report.Sheet
	faults  *faults
	// hasOthers says that a rollback has met a name with more than one generation.
	hasOthers bool
}

// each waits for the lease, and takes all names through one pass after another.
func each(
	ctx context.Context, config plan.Config, request Request, passes ...func(*operation, context.Context, string) error,
) (report.Result, error) {
	o := &operation{Request: request, faults: newFaults(config.Log)}
	config.Log = o.faults
	o.config, o.sheet = config, report.NewSheet(&config, plan.Request{}, report.Result{})
	err := follow.StandIn(ctx, config, func(ctx context.Context, turn *follow.Turn) error {
		o.turn, o.cluster = turn, turn.Sides().Cluster
		for _, pass := range passes {
			for _, name := range request.Names {
				if err := pass(o, ctx, name); err != nil {
					return err
				}
			}
		}
		return nil
	})
	return o.sheet.Result(), err
}

func (o *operation) survey(ctx context.Context, name string) (*generation.Survey, error) {
	o.cluster.Forget()
	return generation.Take(ctx, o.cluster, o.turn.Store(), name)
}

func (o *operation) request() plan.Request { return plan.Request{AllowMassDelete: o.AllowMassDelete} }

// catchUp is an ordinary refresh. Items that fail in the live generation may be the very reason for a rebuild.
func (o *operation) catchUp(ctx context.Context) error {
	_, err := o.turn.Refresh(ctx, o.request(), nil)
	return follow.UnlessItemsFailed(err)
}

// Build gives each name a live generation with its declaration.
func Build(ctx context.Context, config plan.Config, request Request) (report.Result, error) {
	cluster, err := side.NewCluster(&config, new(side.Meter))
	if err != nil {
		return report.Result{}, err
	}
	// With nothing to do, no follower is disturbed.
	var due []string
	sheet := report.NewSheet(&config, plan.Request{}, report.Result{})
	for _, name := range request.Names {
		done, err := asDeclared(ctx, cluster, &config, name, name)
		if err != nil {
			return report.Result{}, err
		}
		if !done || request.Force {
			due = append(due, name)
		} else if err := warnOfUnfinished(ctx, &config, sheet, name); err != nil {
			return report.Result{}, err
		}
	}
	if len(due) == 0 {
		return sheet.Result(), nil
	}
	request.Names = due
	result, err := each(ctx, config, request, (*operation).build)
	return sheet.Result().Plus(result), err
}

// warnOfUnfinished leaves the generation alone, since a replica with a newer declaration may be at work on it.
func warnOfUnfinished(ctx context.Context, config *plan.Config, sheet *report.Sheet, name string) error {
	lineage, err := ledger.New(config.Ledger, config.Channel).Lineage(ctx, name)
	if err != nil {
		return err
	}
	for _, g := range lineage.Value.Generations {
		if g.State == ledger.Building {
			sheet.Warn(ctx, "%q has its declaration, and the unfinished generation %q still gets every change: "+
				"if no rebuild needs it, abandon it (--abandon)", name, g.Index)
		}
	}
	return nil
}

// asDeclared reports whether an index or alias was made from the declaration of a name.
func asDeclared(ctx context.Context, cluster *side.Cluster, config *plan.Config, name, index string) (bool, error) {
	made, err := cluster.Declarations(ctx, index)
	for _, digest := range made {
		return len(made) == 1 && digest == config.Declared[name].Digest(), nil
	}
	return false, err
}

func (o *operation) build(ctx context.Context, name string) error {
	o.turn.Tell(ctx, fmt.Sprintf("rebuilding %q", name))
	survey, err := o.survey(ctx, name)
	switch {
	case err != nil:
		return err
	case survey.Listed.Missing():
		return o.loadFirst(ctx)
	case survey.Live == "":
		return fmt.Errorf("%w: %q has to be an index, or an alias of one with no filter and no routing",
			eserr.ErrInvalid, name)
	case survey.Live == name && !o.TakeOver:
		return fmt.Errorf("%w: %q is an index, and has to be deleted for an alias to take its name, so there is no "+
			"rollback; if that is intended, set TakeOver (--take-over)", eserr.ErrInvalid, name)
	}
	if needless, err := o.needless(ctx, survey); needless || err != nil {
		return err
	}
	if !survey.Stored() && survey.Last > 0 {
		o.sheet.Warn(ctx, "the ledger did not know the generation %q: see that it is the followers' ledger", survey.Live)
	}
	// This comes first, so that the filling finds a new generation unwritten, and need not look for any document.
	if err := o.catchUp(ctx); err != nil {
		return err
	}
	next, err := o.nextGeneration(ctx, name)
	if err != nil {
		return err
	}
	for _, step := range []func(ctx context.Context, name, next string) error{o.fill, o.verify, o.mendOthers, o.swap} {
		if err := step(ctx, name, next); err != nil {
			return err
		}
	}
	if older, _ := survey.Around(); len(older) > 0 {
		o.sheet.Warn(ctx, "%d earlier generations of %q get every change until they are retired", len(older)+1, name)
	}
	return nil
}

func (o *operation) loadFirst(ctx context.Context) error {
	result, err := o.turn.Refresh(ctx, o.request(), func(_ *plan.Plan, _ plan.Stage, total report.Result) {
		o.Progress(filling, total.Records.Total(), 0, total.Records)
	})
	o.sheet.Add(result)
	return err
}

// needless is also true for the declaration of an older generation: in a rolling deploy, that is a replica
// which has yet to be replaced.
func (o *operation) needless(ctx context.Context, survey *generation.Survey) (bool, error) {
	if o.Force {
		return false, nil
	}
	if done, err := asDeclared(ctx, o.cluster, &o.config, survey.Name, survey.Live); done || err != nil {
		return true, err
	}
	older, _ := survey.Around()
	superseded, err := o.withDeclaration(ctx, survey.Name, older)
	if superseded != "" {
		o.sheet.Warn(ctx, "%q is left as it is: this declaration is that of the older generation %q; "+
			"to go back to it, roll back, or set Force (--force)", survey.Name, superseded)
	}
	return superseded != "", err
}

// withDeclaration picks the last of some generations that was made from a name's declaration, if there is one.
func (o *operation) withDeclaration(ctx context.Context, name string, among []ledger.Generation) (string, error) {
	for _, candidate := range slices.Backward(among) {
		if fits, err := asDeclared(ctx, o.cluster, &o.config, name, candidate.Index); fits || err != nil {
			return candidate.Index, err
		}
	}
	return "", nil
}

// nextGeneration carries on with one that has the declaration, or else makes one.
func (o *operation) nextGeneration(ctx context.Context, name string) (string, error) {
	survey, err := o.survey(ctx, name)
	if err != nil {
		return "", err
	}
	_, newer := survey.Around()
	reusable := lists.Keep(newer, func(g ledger.Generation) bool { return !o.Force || g.State == ledger.Building })
	next, err := o.withDeclaration(ctx, survey.Name, reusable)
	if err == nil && next == "" {
		next, err = o.make(ctx, survey)
	}
	if err != nil {
		return "", err
	}
	if err := o.cluster.Unshare(ctx, next, survey.Live); err != nil {
		return "", err
	}
	// One that was rolled back goes too, or the next rollback would lead to it.
	outdated := lists.Keep(newer, func(g ledger.Generation) bool { return g.Index != next })
	return next, o.remove(ctx, survey, outdated)
}

func (o *operation) make(ctx context.Context, survey *generation.Survey) (string, error) {
	next, err := survey.FreeName(ctx)
	if err != nil {
		return "", err
	}
	if err := survey.Set(ctx, next, ledger.Building); err != nil {
		return "", err
	}
	// If the server refuses the declaration, the next survey finds no index, and drops the generation.
	return next, o.cluster.Make(ctx, next, o.config.Declared[survey.Name].Body())
}

// The stages, for progress.
const filling, verifying = "filling", "verifying"

// observer counts each record twice: when it is filled, and when it is verified.
func (o *operation) observer(stage string, before int64) run.Observer {
	return func(p *plan.Plan, _ plan.Stage, total report.Result) {
		var records int64
		for _, index := range p.Indices {
			if index.Listed == p.Index(p.Request.Only).Listed {
				records = max(records, index.Known)
			}
		}
		counts := o.sheet.Result().Plus(total).Records
		o.Progress(stage, before+max(total.Records.Total(), total.Listed), 2*records, counts)
	}
}

func (o *operation) fill(ctx context.Context, name, next string) error {
	result, err := o.turn.Fill(ctx, next, o.observer(filling, o.sheet.Result().Records.Total()))
	o.sheet.Add(result)
	if !errors.Is(err, eserr.ErrPartial) {
		return err
	}
	// They may have failed in another generation, or have been mended since.
	if err := o.catchUp(ctx); err != nil {
		return err
	}
	return o.requireWhole(ctx, name, next)
}

func (o *operation) verify(ctx context.Context, name, next string) error {
	session, err := run.Open(o.config)
	if err != nil {
		return err
	}
	var result report.Result
	hooks := run.Hooks{Observer: o.observer(verifying, o.sheet.Result().Records.Total())}
	err = o.turn.Beside(ctx, func(ctx context.Context) (err error) {
		result, err = session.Run(ctx, plan.Request{Operation: plan.Verify, Only: next}, hooks)
		return err
	})
	o.sheet.Add(result)
	found := result.Records
	if differing := found.Different + found.OnlyInIndex + found.OnlyInThread; err == nil && differing > 0 {
		o.sheet.Add(report.Naming(o.faults.differences(next)))
		return stopped(name, next, fmt.Sprintf("%d items differ", differing), o.faults.differences(next))
	}
	return err
}
