package run

import (
	"cmp"
	"context"
	"slices"

	"github.com/esthread/esthread/internal/lists"
	"github.com/esthread/esthread/internal/sync/generation"
	"github.com/esthread/esthread/internal/sync/ledger"
	"github.com/esthread/esthread/internal/sync/plan"
	"github.com/esthread/esthread/internal/sync/report"
)

// withGenerations gives the run's indices by name, with its generations in place of a name that has some.
func (p *planner) withGenerations(ctx context.Context, shapes map[string]string) (indices []plan.Index, _ error) {
	surveys, err := p.surveys(ctx)
	if err != nil {
		return nil, err
	}
	for name, shape := range shapes {
		survey := surveys[name]
		if survey == nil || survey.Live == "" {
			indices = append(indices, plan.Index{Name: name, Shape: shape})
			continue
		}
		for _, kept := range survey.Kept() {
			indices = append(indices, plan.Index{
				Name: kept.Index, Shape: shape, Listed: name,
				Standby: kept.Index != survey.Live, Building: kept.State == ledger.Building,
			})
		}
	}
	slices.SortFunc(indices, func(a, b plan.Index) int { return cmp.Compare(a.Name, b.Name) })
	planned := lists.Set(lists.Map(indices, func(index plan.Index) string { return index.Name }))
	p.Plan.Former = lists.Keep(p.Plan.Former, func(former string) bool { return !planned[former] })
	return indices, nil
}

// surveys covers the names that are declared or have a lineage. So a replica with another declaration, or
// with none, keeps the same generations as the others.
func (p *planner) surveys(ctx context.Context) (map[string]*generation.Survey, error) {
	if !p.Config.Mirror() {
		return nil, nil
	}
	lineages, err := p.Store.Lineages(ctx)
	if err != nil {
		return nil, err
	}
	stored := lists.Set(lists.Map(lineages, func(cell *ledger.Cell[ledger.Lineage]) string { return cell.Value.Name }))
	surveys := map[string]*generation.Survey{}
	for _, binding := range p.Config.Indices {
		name := binding.Index
		_, declared := p.Config.Declared[name]
		switch {
		case stored[name] || declared && p.Request.Writes():
			surveys[name], err = p.survey(ctx, name)
		case declared && p.Request.Refreshes():
			err = p.EnsureIndex(ctx, name, nil) // A dry run notes that it would make it.
		}
		if err != nil {
			return nil, err
		}
	}
	return surveys, nil
}

func (p *planner) survey(ctx context.Context, name string) (*generation.Survey, error) {
	survey, err := generation.Take(ctx, p.Cluster, p.Store, name)
	if err != nil {
		return nil, err
	}
	if err := survey.Sound(); err != nil {
		return nil, err
	}
	for _, kept := range survey.Kept() {
		// A rebuild was killed as it made the index, and a template has put that behind the alias.
		if kept.Index != survey.Live && survey.Listed.Covers(kept.Index) && p.Request.Writes() {
			if err := p.Cluster.Unshare(ctx, kept.Index, survey.Live); err != nil {
				return nil, err
			}
			p.Cluster.Forget()
		}
	}
	for _, warning := range survey.Warnings {
		p.Sheet.Warn(ctx, "%s", warning)
	}
	if declaration, declared := p.Config.Declared[name]; declared && survey.Listed.Missing() && p.Request.Writes() {
		survey, err = p.makeDeclared(ctx, survey, declaration)
		if err != nil {
			return nil, err
		}
	}
	if len(survey.Former) > 0 {
		tallies, err := p.Store.Tallies(ctx)
		if err != nil {
			return nil, err
		}
		withRecords := tallies.ByIndex(ledger.Fingerprints)
		survey.Former = lists.Keep(survey.Former, func(former string) bool { return withRecords[former] != 0 })
	}
	p.Plan.Former = append(p.Plan.Former, survey.Former...)
	return survey, survey.Save(ctx)
}

// makeDeclared makes an index that is missing, even for no item, so that searches find it.
func (p *planner) makeDeclared(
	ctx context.Context, survey *generation.Survey, declaration plan.Declaration,
) (_ *generation.Survey, err error) {
	concrete := generation.Name(survey.Name, max(survey.Last, 1))
	index, err := p.Cluster.Resolve(ctx, concrete)
	if err == nil && !index.Missing() && survey.Stored() {
		// The server makes an index for any write, also for one that came just after it was deleted.
		concrete, err = survey.FreeName(ctx)
	}
	if err != nil {
		return nil, err
	}
	if err := p.Cluster.Create(ctx, survey.Name, concrete, declaration.Body(survey.Name)); err != nil {
		return nil, err
	}
	p.Sheet.Update(func(r *report.Result) { r.Created = append(r.Created, concrete) })
	if _, err := p.Cluster.Appeared(ctx, concrete); err != nil {
		return nil, err
	}
	return generation.Take(ctx, p.Cluster, p.Store, survey.Name)
}
