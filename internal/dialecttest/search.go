package dialecttest

import (
	"bytes"
	"encoding/json"
	"net/http"
	"slices"
	"strings"

	"github.com/esthread/esthread/internal/faultproxy"
)

// searchContext is what a point in time or a scroll was opened with.
type searchContext struct {
	target      string
	withVectors bool
}

func (d *dialect) remember(id json.RawMessage, context searchContext) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.contexts[textOf(id)] = context
}

func (d *dialect) recall(id json.RawMessage) searchContext {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.contexts[textOf(id)]
}

func (d *dialect) openPointInTime(call *faultproxy.Call, target string) *faultproxy.Reply {
	if name := unknownParameter(call.Query, "keep_alive", "preference", "routing", "ignore_unavailable", "expand_wildcards"); name != "" {
		return illegal(call, "request [%s] contains unrecognized parameter: [%s]", call.Path, name)
	}
	if d.translate {
		call.Path = strings.TrimSuffix(call.Path, "_pit") + "_search/point_in_time"
		call.Query.Set("allow_partial_pit_creation", "false")
	}
	reply := call.Forward()
	if reply.Status != http.StatusOK {
		return reply
	}
	id := member(reply.Body, "id")
	if d.translate {
		id = member(reply.Body, "pit_id")
	}
	d.remember(id, searchContext{target: target})
	shards := member(reply.Body, "_shards")
	if reply.Body = with(nil, "id", id); d.release.atLeast(8, 16) {
		reply.Body = with(reply.Body, "_shards", shards)
	}
	return reply
}

func (d *dialect) closePointInTime(call *faultproxy.Call) *faultproxy.Reply {
	id := member(call.Body, "id")
	if textOf(id) == "" {
		return illegal(call, "search context id is missing")
	}
	if !d.translate {
		return call.Forward()
	}
	call.Path, call.Body = "/_search/point_in_time", with(nil, "pit_id", list([]json.RawMessage{id}))
	if reply := call.Forward(); reply.Status != http.StatusOK {
		return reply
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if _, open := d.contexts[textOf(id)]; !open {
		return call.Answer(http.StatusNotFound, `{"succeeded":true,"num_freed":0}`)
	}
	delete(d.contexts, textOf(id))
	return call.Answer(http.StatusOK, `{"succeeded":true,"num_freed":1}`)
}

// shardDoc stands in for _shard_doc, which OpenSearch 2 lacks and OpenSearch 3 lets tie across indices.
// A client that echoes a hit's sort values untouched cannot tell three of them from one.
var shardDoc = []json.RawMessage{
	[]byte(`"_doc"`), []byte(`{"_index":{"unmapped_type":"keyword"}}`), []byte(`{"_id":{"unmapped_type":"keyword"}}`),
}

func (d *dialect) search(call *faultproxy.Call, at route) *faultproxy.Reply {
	context, pit := searchContext{target: at.target}, member(call.Body, "pit", "id")
	if pit != nil {
		context = d.recall(pit)
	}
	if scroll := member(call.Body, "scroll_id"); scroll != nil {
		context = d.recall(scroll)
	}
	if asked := member(call.Body, "_source", "exclude_vectors"); asked != nil {
		if !d.release.atLeast(8, 19) {
			return refuse(call, http.StatusBadRequest, "parsing_exception", "Unknown key for a VALUE_BOOLEAN in [exclude_vectors].")
		}
		context.withVectors = string(asked) == "false"
		call.Body = with(call.Body, "_source", with(member(call.Body, "_source"), "exclude_vectors", nil))
	}
	if bytes.Contains(call.Body, []byte(`"_seq_no"`)) && d.lacksSeqNo(context.target) {
		return illegal(call, "Cannot query or sort on field [_seq_no]: sequence numbers are disabled")
	}
	sort := elements(member(call.Body, "sort"))
	if d.translate && pit != nil && len(sort) > 0 {
		// Elasticsearch adds this tiebreaker to any sort in a point in time.
		sort = slices.DeleteFunc(sort, func(key json.RawMessage) bool { return string(key) == `"_shard_doc"` })
		tiebreakers := slices.DeleteFunc(slices.Clone(shardDoc), func(key json.RawMessage) bool {
			return slices.ContainsFunc(sort, func(other json.RawMessage) bool { return bytes.Equal(key, other) })
		})
		call.Body = with(call.Body, "sort", list(append(sort, tiebreakers...)))
	}
	reply := call.Forward()
	if call.Query.Has("scroll") || at.api == "_search/scroll" {
		d.remember(member(reply.Body, "_scroll_id"), context)
	}
	return d.applyTraits(reply, context.withVectors, "hits", "hits")
}

func (d *dialect) multiGet(call *faultproxy.Call) *faultproxy.Reply {
	// The specification allows this, but the server's parser of these entries knows only includes and excludes.
	for _, entry := range elements(member(call.Body, "docs")) {
		if member(entry, "_source", "exclude_vectors") != nil {
			return refuse(call, http.StatusBadRequest, "parse_exception", "source definition may not contain [exclude_vectors]")
		}
	}
	if call.Query.Has(vectorsParameter) && !d.release.atLeast(9, 2) {
		return illegal(call, "request [%s] contains unrecognized parameter: [%s]", call.Path, vectorsParameter)
	}
	withVectors := call.Query.Get(vectorsParameter) == "false"
	call.Query.Del(vectorsParameter)
	return d.applyTraits(call.Forward(), withVectors, "docs")
}

const vectorsParameter = "_source_exclude_vectors"
