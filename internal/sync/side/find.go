package side

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/es/hits"
	"github.com/esthread/esthread/internal/lists"
	"github.com/esthread/esthread/internal/sync/ledger"
	"github.com/esthread/esthread/source"
)

const (
	mostRefsInARequest = 5000
	mostIndicesToProbe = 4
)

// Query asks for the documents of one identity.
type Query struct {
	Index *Index
	ID    string
	// Hints are places where it has been seen.
	Hints []ledger.Place
	// Unrouted says that it cannot be under a routing that the hints lack.
	Unrouted bool
}

// Found answers a query. No documents and no error is a direct "not found".
type Found struct {
	// Documents has more than one entry if the identity exists twice.
	Documents []Document
	// Hidden says that the document exists, but outside the filter of an alias.
	Hidden bool
	// Err is this document's own failure.
	Err error
}

// Is reports whether there is just this version of the document.
func (f Found) Is(place ledger.Place, token ledger.Token) bool {
	return len(f.Documents) == 1 && f.Documents[0].Place == place && f.Documents[0].Token == token
}

// Unusable says why the document cannot be worked with, if it cannot.
func (f Found) Unusable() error {
	if len(f.Documents) < 2 {
		return f.Err
	}
	first, second := f.Documents[0].Place, f.Documents[1].Place
	return fmt.Errorf("the id exists twice: in %q with routing %q, and in %q with routing %q",
		first.Index, first.Routing, second.Index, second.Routing)
}

// Detail says how much of a document to fetch.
type Detail bool

// The details.
const (
	WithSource Detail = true
	NoSource   Detail = false
)

type finder struct {
	*Cluster
	queries []Query
	detail  Detail
	found   []Found
	// answered says that a shard where the document could be has said yes or no.
	answered []bool
	tried    map[probe]bool
	probes   []probe
	// searched says of an alias of many indices whether it was refreshed, so that a search stands for a get in each.
	searched map[string]bool
}

type probe struct {
	query          int
	index, routing string
}

// Find fetches documents in real time. It looks where each was last seen and, if it is not there,
// wherever else a reindex or another routing could have put it.
func (c *Cluster) Find(ctx context.Context, queries []Query, detail Detail) ([]Found, error) {
	f := finder{
		Cluster: c, queries: queries, detail: detail,
		found: make([]Found, len(queries)), answered: make([]bool, len(queries)),
		tried: map[probe]bool{}, searched: map[string]bool{},
	}
	for _, step := range []func(context.Context) error{f.getAtHints, f.getEverywhere, f.searchByID} {
		if err := step(ctx); err != nil {
			return nil, err
		}
	}
	return f.found, nil
}

func (f *finder) absent(i int) bool { return len(f.found[i].Documents) == 0 && f.found[i].Err == nil }

func (f *finder) try(query int, index, routing string) {
	if p := (probe{query, index, routing}); !f.tried[p] {
		f.tried[p] = true
		f.probes = append(f.probes, p)
	}
}

func (f *finder) getAtHints(ctx context.Context) error {
	for i, query := range f.queries {
		for _, hint := range query.Hints {
			if query.Index.Covers(hint.Index) {
				f.try(i, hint.Index, hint.Routing)
			}
		}
	}
	return f.get(ctx)
}

func (f *finder) getEverywhere(ctx context.Context) error {
	for i, query := range f.queries {
		if !f.absent(i) {
			continue
		}
		target := query.Index.target
		_, decided := f.searched[query.Index.Name]
		if !decided && len(target.Indices) > mostIndicesToProbe && !query.Index.Partial() {
			refreshed, err := f.TryRefresh(ctx, query.Index.Name)
			if err != nil {
				return err
			}
			f.searched[query.Index.Name] = refreshed
		}
		if f.searched[query.Index.Name] {
			continue
		}
		for _, concrete := range target.Indices {
			f.try(i, concrete.Name, "")
			for _, hint := range query.Hints {
				f.try(i, concrete.Name, hint.Routing)
			}
		}
		if target.Routed && len(target.Indices) == 1 {
			f.try(i, query.Index.Name, "")
		}
	}
	return f.get(ctx)
}

func (f *finder) get(ctx context.Context) error {
	probes := f.probes
	f.probes = nil
	for chunk := range slices.Chunk(probes, mostRefsInARequest) {
		refs := make([]hits.Ref, len(chunk))
		for i, p := range chunk {
			query := f.queries[p.query]
			refs[i] = hits.Ref{
				Index: p.index, ID: query.ID, Routing: p.routing, Type: f.choice.mappingType,
				NoSource: f.detail == NoSource, Vectors: query.Index.leavesOutVectors(p.index),
			}
		}
		results, err := hits.Get(ctx, f.client, refs)
		for i := 0; err == nil && i < len(results); i++ {
			err = f.take(chunk[i].query, results[i])
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (f *finder) take(query int, result hits.Result) error {
	found := &f.found[query]
	_, refused := errors.AsType[*eserr.ServerError](result.Err)
	switch {
	case lacksRouting(result.Err):
		return nil
	case refused:
		return result.Err // The index or the user is at fault, so no answer of this run could be trusted.
	case result.Err != nil:
		found.Err = result.Err
	case result.Found:
		f.meter.Add(int64(len(result.Source)))
		index := f.queries[query].Index
		document := index.document(result.Index, result.Routing, result.SeqNo, result.PrimaryTerm, result.Source)
		if !slices.ContainsFunc(found.Documents, func(other Document) bool { return other.Place == document.Place }) {
			found.Documents = append(found.Documents, document)
		}
	}
	f.answered[query] = true
	return nil
}

// searchByID finds documents under a routing that we do not know, and those that an alias hides.
func (f *finder) searchByID(ctx context.Context) error {
	byIndex := map[*Index]map[string][]int{}
	for i, query := range f.queries {
		getsMayMiss := !f.answered[i] || query.Index.Sharded() && !query.Unrouted || f.searched[query.Index.Name]
		elsewhere := f.absent(i) && !query.Index.Missing() && getsMayMiss
		if !elsewhere && !query.Index.Partial() {
			continue
		}
		if byIndex[query.Index] == nil {
			byIndex[query.Index] = map[string][]int{}
		}
		byIndex[query.Index][query.ID] = append(byIndex[query.Index][query.ID], i)
		f.found[i].Hidden = len(f.found[i].Documents) > 0
	}
	for index, byID := range byIndex {
		err := f.searchIndex(ctx, index, byID)
		if err != nil {
			return err
		}
	}
	return f.get(ctx)
}

func (f *finder) searchIndex(ctx context.Context, index *Index, byID map[string][]int) error {
	ids, err := json.Marshal(lists.SortedKeys(byID))
	if err != nil {
		return err
	}
	request := f.search(index.Name, NoSource, fmt.Appendf(nil, `{"ids":{"values":%s}}`, ids))
	if count, err := f.Reader.Count(ctx, request); err != nil || count == 0 {
		return err
	}
	partitions, err := f.Reader.Partitions(ctx, request)
	if err != nil {
		return err
	}
	for _, partition := range partitions {
		for page, err := range f.Reader.Pages(ctx, request, partition, source.Cursor{}) {
			if err != nil {
				return err
			}
			for _, hit := range page.Hits {
				for _, query := range byID[hit.ID] {
					f.found[query].Hidden = false
					if f.absent(query) {
						f.try(query, hit.Index, hit.Routing)
					}
				}
			}
		}
	}
	return nil
}
