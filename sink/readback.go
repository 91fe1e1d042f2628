package sink

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/esthread/esthread/internal/es/hits"
	"github.com/esthread/esthread/internal/value/digest"
)

// dataStreamPrefix begins the name of a data stream's backing index.
const dataStreamPrefix = ".ds-"

// explainConflicts turns into successes the conflicts that an item had with an earlier send of itself.
func (c *Client) explainConflicts(ctx context.Context, b *batch, conflicts []*entry) {
	var doubtful []*entry
	for _, e := range conflicts {
		switch {
		case e.ignoreExisting && (e.generatedID || !e.renamed()):
			e.succeed(Noop)
			continue
		case e.generatedID && e.renamed() && e.Action == Index && !strings.HasPrefix(e.Index, dataStreamPrefix):
			e.revise(Index, e.id) // It went as a create only for the sake of our id.
			continue
		case e.provisionalID && !e.renamed():
			e.succeed(Created)
			continue
		case e.generatedID && !e.renamed():
			e.succeed(Created) // Nobody else knows the id. Reading back only adds the sequence number.
		case !e.recognisable():
			continue
		}
		if c.config.ReadBack == ReadBackAlways || c.config.ReadBack == ReadBackResent && e.MaybeApplied {
			doubtful = append(doubtful, e)
		}
	}
	if len(doubtful) > 0 {
		c.readBack(ctx, b, doubtful)
	}
}

// readBack starts with a few documents and goes on by their size, which can be far from the items'.
func (c *Client) readBack(ctx context.Context, b *batch, doubtful []*entry) {
	ctx, cancel := context.WithTimeout(ctx, c.config.RequestTimeout)
	defer cancel()
	const first = 8
	var err error
	for count := first; len(doubtful) > 0; {
		some := doubtful[:min(count, len(doubtful))]
		refs := make([]hits.Ref, len(some))
		for i, e := range some {
			refs[i] = hits.Ref{Index: e.Index, ID: e.ID, Routing: e.routing, NoSource: e.Action == Delete || e.Outcome == Created}
		}
		var stored []hits.Result
		if err == nil {
			stored, err = hits.Get(ctx, c.wire, refs)
		}
		largest := 1
		for i, e := range some {
			found := hits.Result{Err: err}
			if err == nil {
				found = stored[i]
			}
			e.compare(b.lines[e.body:e.end], &found)
			largest = max(largest, len(found.Source))
		}
		doubtful, count = doubtful[len(some):], max(min(4*count, c.config.BatchBytes/largest), 1)
	}
}

// recognisable reports whether the stored document could show that the entry was applied.
func (e *entry) recognisable() bool {
	if e.versioned {
		return strings.Contains(e.Err.Error(), fmt.Sprintf("current version [%d]", e.version))
	}
	return !e.scripted
}

func (e *entry) compare(body []byte, stored *hits.Result) {
	switch {
	case e.Outcome == Created:
	case stored.Err != nil:
		e.Err = fmt.Errorf("%w (it may be with an earlier send of itself, and reading back failed: %s)", e.Err, stored.Err.Error())
		e.MaybeApplied = true
		return
	case !e.left(body, stored):
		return
	case e.MaybeApplied:
		e.succeed(e.likelyOutcome())
	default:
		e.succeed(AlreadyApplied)
	}
	if stored.Found && stored.PrimaryTerm > 0 {
		e.SeqNo, e.PrimaryTerm, e.Version = stored.SeqNo, stored.PrimaryTerm, e.version
	}
}

// left reports whether the stored document is as the entry would have left it.
func (e *entry) left(body []byte, stored *hits.Result) bool {
	switch {
	case e.Action == Delete || !stored.Found:
		return e.Action == Delete && !stored.Found
	case e.Action == Update:
		return holdsPatch(stored.Source, parseUpdate(body).Doc)
	}
	return digest.Equal(stored.Source, body)
}

// likelyOutcome stands for the answer that was lost. That of a versioned index cannot be known.
func (e *entry) likelyOutcome() Outcome {
	switch e.Action {
	case Create:
		return Created
	case Delete:
		return Deleted
	default:
		return Updated
	}
}

// holdsPatch reports whether merging patch into source, as a partial update does, changes nothing.
func holdsPatch(source, patch []byte) bool {
	var have, want map[string]json.RawMessage
	if json.Unmarshal(source, &have) != nil || json.Unmarshal(patch, &want) != nil || have == nil || want == nil {
		return source != nil && digest.Equal(source, patch)
	}
	for key, value := range want {
		if !holdsPatch(have[key], value) {
			return false
		}
	}
	return true
}
