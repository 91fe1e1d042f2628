package memserver

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
)

// view is what a search sees of some shards of an index.
type view struct {
	name, uuid string
	shards     int
	documents  []*document
}

func (x *index) view(preference string, filter json.RawMessage) view {
	seen := view{name: x.name, uuid: x.uuid}
	preference, _, _ = strings.Cut(preference, "|") // The rest chooses among replicas.
	for number, s := range x.shards {
		if preference == "" || preference == "_shards:"+strconv.Itoa(number) {
			seen.shards++
			seen.documents = append(seen.documents, s.searchable...)
		}
	}
	if filter != nil {
		seen.documents = seen.matching(decode[query](filter))
	}
	return seen
}

type search struct {
	Query query `json:"query"`
	Size  *int  `json:"size"`
	// Sort is by _doc or by _seq_no. Within a shard, both are the order of writing.
	Sort       json.RawMessage `json:"sort"`
	After      []int64         `json:"search_after"`
	Source     *bool           `json:"_source"`
	Version    bool            `json:"seq_no_primary_term"`
	TrackTotal *bool           `json:"track_total_hits"`
	View       struct {
		ID        string `json:"id"`
		KeepAlive string `json:"keep_alive"`
	} `json:"pit"`
	Aggregations map[string]aggregation `json:"aggs"`
}

// aggregation is a histogram of _seq_no, or else one page of a field's terms.
type aggregation struct {
	Histogram *struct {
		Field    string
		Interval int64
		Minimum  int `json:"min_doc_count"`
	}
	Composite struct {
		Size    int
		Sources [1]struct {
			Value struct{ Terms struct{ Field string } }
		}
	}
}

func (a aggregation) buckets(documents []*document) (buckets []string) {
	numbers, terms := map[int64]int{}, map[string]int{}
	for _, d := range documents {
		if a.Histogram != nil {
			numbers[d.seqNo-d.seqNo%a.Histogram.Interval]++
		} else if value, has := d.texts[a.Composite.Sources[0].Value.Terms.Field]; has {
			terms[value]++
		}
	}
	for _, key := range slices.Sorted(maps.Keys(numbers)) {
		buckets = append(buckets, fmt.Sprintf(`{"key":%d.0,"doc_count":%d}`, key, numbers[key]))
	}
	for _, key := range slices.Sorted(maps.Keys(terms)) {
		buckets = append(buckets, fmt.Sprintf(`{"key":{"value":%q},"doc_count":%d}`, key, terms[key]))
	}
	return buckets
}

func (s *Server) searchView(request search) reply {
	seen, open := s.views[request.View.ID]
	if !open {
		return refuse(http.StatusNotFound, "search_context_missing_exception", request.View.ID)
	}
	if x := s.indices[seen.name]; x == nil || x.uuid != seen.uuid {
		return refuse(http.StatusNotFound, indexNotFound, seen.name)
	}
	return seen.search(request)
}

func (v view) matching(q query) []*document {
	return slices.DeleteFunc(slices.Clone(v.documents), func(d *document) bool { return !q.matches(d) })
}

func (v view) search(request search) reply {
	matches, size := v.matching(request.Query), 10
	if request.Size != nil {
		size = *request.Size
	}
	if bytes.Contains(request.Sort, []byte(`"desc"`)) {
		slices.Reverse(matches)
	}
	var hits []string
	for _, d := range matches {
		if len(hits) < size && (request.After == nil || d.seqNo > request.After[0]) {
			hits = append(hits, fmt.Sprintf(`{"_index":%q,"_id":%q%s,"sort":[%d]}`, v.name, d.id, d.members(request.Version, request.Source), d.seqNo))
		}
	}
	var total, aggregations string
	if request.TrackTotal == nil || *request.TrackTotal {
		total = fmt.Sprintf(`"total":{"value":%d,"relation":"eq"},`, len(matches))
	}
	for name, aggregation := range request.Aggregations {
		aggregations = fmt.Sprintf(`,"aggregations":{%q:{"buckets":[%s]}}`, name, strings.Join(aggregation.buckets(matches), ","))
	}
	return ok(`{"timed_out":false,%s,"hits":{%s"hits":[%s]}%s}`, tally(v.shards), total, strings.Join(hits, ","), aggregations)
}

// query has at most one member set, and with none matches everything.
type query struct {
	All    *struct{}                  `json:"match_all"`
	None   *struct{}                  `json:"match_none"`
	IDs    *struct{ Values []string } `json:"ids"`
	Exists *struct{ Field string }    `json:"exists"`
	Terms  map[string][]string        `json:"terms"`
	// Term is of _index, and a view has only one.
	Term *struct {
		Index string `json:"_index"`
	} `json:"term"`
	Range *struct {
		SeqNo struct{ GT, GTE, LT, LTE *int64 } `json:"_seq_no"`
	} `json:"range"`
	Bool *struct {
		Must, Filter, Should queries
		MustNot              queries `json:"must_not"`
		Minimum              int     `json:"minimum_should_match"`
	} `json:"bool"`
}

// queries is written as a list, or as one query alone.
type queries []query

func (q *queries) UnmarshalJSON(text []byte) error {
	if text[0] != '[' {
		text = slices.Concat([]byte("["), text, []byte("]"))
	}
	*q = decode[[]query](text)
	return nil
}

func (q queries) count(d *document) (matching int) {
	for _, one := range q {
		if one.matches(d) {
			matching++
		}
	}
	return matching
}

func (q query) matches(d *document) bool {
	for path, wanted := range q.Terms {
		value, has := d.texts[path]
		return has && slices.Contains(wanted, value)
	}
	switch {
	case q.IDs != nil:
		return slices.Contains(q.IDs.Values, d.id)
	case q.Exists != nil:
		_, has := d.texts[q.Exists.Field]
		return has
	case q.Range != nil:
		r := q.Range.SeqNo
		return (r.GT == nil || d.seqNo > *r.GT) && (r.GTE == nil || d.seqNo >= *r.GTE) &&
			(r.LT == nil || d.seqNo < *r.LT) && (r.LTE == nil || d.seqNo <= *r.LTE)
	case q.Bool != nil:
		b := q.Bool
		return b.Must.count(d) == len(b.Must) && b.Filter.count(d) == len(b.Filter) && b.MustNot.count(d) == 0 && b.Should.count(d) >= b.Minimum
	}
	return q.None == nil
}
