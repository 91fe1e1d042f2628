package source

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/elastic/go-elasticsearch/v8/esapi"

	"github.com/esthread/esthread/internal/es/wire"
	"github.com/esthread/esthread/internal/lists"
)

// Request says which documents to read.
type Request struct {
	// Indices holds indices, aliases, data streams and wildcards. At least one is required.
	Indices []string
	// Body is the JSON of a search, such as {"query":…,"_source":…,"sort":…}. Empty means every
	// document. Its "size" is the size of a page, not a limit on the read.
	Body json.RawMessage
	// Routing limits the read to the shards that these values lead to.
	Routing []string
	// Types limits a read of Elasticsearch 6.8 to these mapping types. See [IndexInfo].
	Types []string

	_ [0]func()
}

func (r Request) expression() string { return strings.Join(r.Indices, ",") }

// object is a JSON object whose values stay as the caller wrote them.
type object map[string]json.RawMessage

func (o object) encode() []byte {
	encoded, _ := json.Marshal(o) // The values were parsed as JSON, or made here.
	return encoded
}

func quote(text string) json.RawMessage {
	quoted, _ := json.Marshal(text)
	return quoted
}

func list(values ...json.RawMessage) json.RawMessage {
	encoded, _ := json.Marshal(values)
	return encoded
}

// search is a request's body, taken apart.
type search struct {
	query json.RawMessage
	sort  []json.RawMessage
	// storageOrder says that the caller sorts by _doc, which asks for speed and not for an order.
	storageOrder bool
	size         int
	wantsSource  bool
	// rest passes to the server untouched.
	rest object
}

func refusal(key string) string {
	switch key {
	case "from", "search_after", "pit":
		return "the read does its own paging"
	case "slice":
		return "slices come from EnableSlicing and Group"
	case "aggs", "aggregations", "suggest":
		return "a read gives only hits"
	case "collapse", "rescore", "knn", "rank", "retriever", "terminate_after":
		return "it picks some of the matches, so the read could not be checked against their total"
	}
	return ""
}

func (r Request) parse() (search, error) {
	s := search{rest: object{}}
	if body := bytes.TrimSpace(r.Body); len(body) > 0 {
		if body[0] != '{' {
			return search{}, invalid("the search's body is not a JSON object")
		}
		if err := json.Unmarshal(body, &s.rest); err != nil {
			return search{}, invalid("the search's body is not JSON: %v", err)
		}
	}
	maps.DeleteFunc(s.rest, func(_ string, value json.RawMessage) bool { return string(value) == "null" })
	if string(s.rest["from"]) == "0" {
		delete(s.rest, "from")
	}
	for _, key := range slices.Sorted(maps.Keys(s.rest)) {
		if reason := refusal(key); reason != "" {
			return search{}, invalid("the search cannot have %q: %s", key, reason)
		}
	}
	if size, given := s.rest["size"]; given && (json.Unmarshal(size, &s.size) != nil || s.size < 1) {
		return search{}, invalid(`the search's "size" is the size of a page, and must be a whole number from 1, not %s`, size)
	}
	if sort, given := s.rest["sort"]; given && json.Unmarshal(sort, &s.sort) != nil {
		s.sort = []json.RawMessage{sort}
	}
	if len(s.sort) == 1 {
		switch string(list(s.sort[0])) {
		case `["_doc"]`, `[{"_doc":"asc"}]`, `[{"_doc":{"order":"asc"}}]`:
			s.sort, s.storageOrder = nil, true
		}
	}
	stored, listsStored := s.rest["stored_fields"]
	if bytes.Contains(stored, []byte(`"_none_"`)) {
		return search{}, invalid(`the search cannot have "stored_fields":"_none_": hits would lack their ids`)
	}
	_, scripted := s.rest["script_fields"]
	source, given := s.rest["_source"]
	s.wantsSource = string(source) != "false" && (given || !listsStored && !scripted)
	s.query = s.rest["query"]
	if len(r.Types) > 0 {
		s.query = s.filtered([]json.RawMessage{fmt.Appendf(nil, `{"terms":{"_type":%s}}`, list(lists.Map(r.Types, quote)...))})
	}
	for _, key := range []string{"query", "sort", "size"} {
		delete(s.rest, key)
	}
	return s, nil
}

// filtered is the caller's query, narrowed by ours.
func (s search) filtered(filters []json.RawMessage) json.RawMessage {
	query := s.query
	if query == nil {
		query = json.RawMessage(`{"match_all":{}}`)
	}
	if len(filters) == 0 {
		return query
	}
	return fmt.Appendf(nil, `{"bool":{"must":[%s],"filter":%s}}`, query, list(filters...))
}

// askForVectors keeps the caller's source filter, and adds the vectors that the server leaves out.
func askForVectors(body object) {
	filter := object{}
	if source, given := body["_source"]; given && string(source) != "true" && json.Unmarshal(source, &filter) != nil {
		return
	}
	if _, chosen := filter["exclude_vectors"]; !chosen {
		filter["exclude_vectors"] = json.RawMessage("false")
	}
	body["_source"] = filter.encode()
}

// Count gives the number of documents that match a request's query now.
func (r *Reader) Count(ctx context.Context, request Request) (int64, error) {
	s, err := request.check()
	if err != nil {
		return 0, err
	}
	if wire.FitsPath(request.expression()) {
		reply, err := r.count(ctx, request.expression(), request.Routing, "", s.filtered(nil))
		return reply.Count, err
	}
	target, err := r.resolve(ctx, request.expression())
	if err != nil {
		return 0, err
	}
	var total int64
	for _, p := range byIndex(target, request.Routing) {
		reply, err := r.count(ctx, p.target(), request.Routing, "", s.filtered(p.filters()))
		if err != nil {
			return 0, err
		}
		total += reply.Count
	}
	return total, nil
}

type countReply struct {
	Count  int64        `json:"count"`
	Shards *wire.Shards `json:"_shards"`
}

func (r *Reader) count(ctx context.Context, expression string, routing []string, preference string, query json.RawMessage) (countReply, error) {
	operation := fmt.Sprintf("count %q", expression)
	body := object{"query": query}.encode()
	return wire.CallChecked(ctx, r.client, operation, func() esapi.Request {
		return esapi.CountRequest{Index: wire.Names(expression), Routing: routing, Preference: preference, Body: bytes.NewReader(body)}
	}, func(reply countReply) error {
		if reply.Shards == nil {
			return wire.Malformed(operation, errNoTally)
		}
		return reply.Shards.Check(operation)
	})
}
