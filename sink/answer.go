package sink

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/es/wire"
)

// realign gives each entry its own answer. OpenSearch shuffles those of the items that an ingest
// pipeline dropped or failed. An answer with an id that a pipeline made stays where it is, if it can.
func realign(answers []answer, chosen []*entry) {
	var places []int
	strays := map[string][]int{}
	for i := range answers {
		if a := &answers[i]; a.mayBeShuffled() && string(a.id) != chosen[i].id {
			id := string(a.id)
			places, strays[id] = append(places, i), append(strays[id], i)
		}
	}
	if len(places) == 0 {
		return
	}
	shuffled, claimed := slices.Clone(answers), make([]bool, len(answers))
	var vacant []int
	for _, place := range places {
		id := chosen[place].id
		if own := strays[id]; len(own) > 0 {
			answers[place], claimed[own[0]], strays[id] = shuffled[own[0]], true, own[1:]
		} else {
			vacant = append(vacant, place)
		}
	}
	for i, from := range slices.DeleteFunc(places, func(place int) bool { return claimed[place] }) {
		answers[vacant[i]] = shuffled[from]
	}
}

// mayBeShuffled is false of a success or a conflict, which come from a shard and keep their place.
func (a *answer) mayBeShuffled() bool {
	return a.outcome == Noop || a.cause != nil && a.status != http.StatusConflict
}

// take settles the entry by the server's answer, unless that asks for a later try.
func (e *entry) take(a *answer) {
	e.Index, e.ID = cmp.Or(a.index, e.index), e.id
	if len(a.id) > 0 && string(a.id) != e.id {
		e.ID = string(a.id)
	}
	switch {
	case a.cause != nil:
		e.takeRefusal(a.cause.Err(e.describe(), a.status))
	case a.outcome == Failed:
		e.takeRefusal(wire.Cause{}.Err(e.describe(), a.status))
	case a.diverted:
		e.reject(fmt.Errorf("%s: %w: it went to the failure store %q", e.describe(), ErrDiscarded, a.index))
	case a.outcome == Noop && e.Action != Update:
		e.reject(fmt.Errorf("%s: %w: an ingest pipeline dropped it", e.describe(), ErrDiscarded))
	default:
		e.succeed(a.outcome)
		if a.primaryTerm > 0 && a.seqNo >= 0 {
			e.SeqNo, e.PrimaryTerm, e.Version = a.seqNo, a.primaryTerm, a.version
		}
	}
}

func (e *entry) takeRefusal(refused *eserr.ServerError) {
	switch refused.Status {
	case http.StatusTooManyRequests:
		e.Err = refused
	case http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		e.Err, e.MaybeApplied = refused, true
	default:
		e.fail(refused)
		e.BadItem = blamesItem(refused)
		e.MaybeApplied = e.MaybeApplied || refused.Status >= http.StatusInternalServerError && !e.BadItem
	}
}

// refusesIDs reports whether a time-series index wanted to choose the document's id.
func refusesIDs(err error) bool {
	return err != nil && strings.Contains(err.Error(), "_id must be unset or set to [")
}

// blamesItem tells a refusal of this document from one that any document would have met.
func blamesItem(refused *eserr.ServerError) bool {
	switch refused.Type {
	case "index_not_found_exception", "index_closed_exception", "validation_exception": // The last is the shard limit.
		return false
	case "fail_processor_exception", "ingest_processor_exception", "script_exception":
		return true
	}
	if strings.HasPrefix(refused.Reason, "no write index is defined") ||
		strings.HasPrefix(refused.Reason, "pipeline with id") && strings.Contains(refused.Reason, "does not exist") {
		return false
	}
	return refused.Status == http.StatusBadRequest || refused.Status == http.StatusNotFound || refused.Status == http.StatusConflict
}
