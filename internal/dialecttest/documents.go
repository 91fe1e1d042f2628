package dialecttest

import (
	"bytes"
	"context"
	"encoding/json"
	"net/http"
	"regexp"
	"slices"

	"github.com/esthread/esthread/internal/es/wire"
	"github.com/esthread/esthread/internal/testkit/faultproxy"
	"github.com/esthread/esthread/mapping"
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

func (d *dialect) search(call *faultproxy.Call, at route) *faultproxy.Reply {
	context := searchContext{target: at.target}
	for _, id := range []json.RawMessage{member(call.Body, "pit", "id"), member(call.Body, "scroll_id")} {
		if id != nil {
			context = d.recall(id)
		}
	}
	if asked := member(call.Body, "_source", "exclude_vectors"); asked != nil {
		context.withVectors = string(asked) == "false"
	}
	if bytes.Contains(call.Body, []byte(`"_seq_no"`)) && d.lacksSeqNo(context.target) {
		return illegal(call, "Cannot query or sort on field [_seq_no]: sequence numbers are disabled")
	}
	reply := call.Forward()
	if call.Query.Has("scroll") || at.api == "_search/scroll" {
		d.remember(member(reply.Body, "_scroll_id"), context)
	}
	return d.editDocuments(reply, func(hit json.RawMessage) json.RawMessage {
		hit = d.asStored(hit, context.withVectors)
		if context.withVectors && d.traitsOf(textOf(member(hit, "_index"))).inference {
			hit = with(hit, "_source", with(member(hit, "_source"), "_inference_fields", []byte(`{"chunks":[{"embeddings":{"a":0.5}}]}`)))
		}
		return hit
	}, "hits", "hits")
}

func (d *dialect) get(call *faultproxy.Call) *faultproxy.Reply {
	withVectors := call.Query.Get(wire.VectorsParameter) == "false"
	call.Query.Del(wire.VectorsParameter)
	return d.editDocuments(call.Forward(), func(document json.RawMessage) json.RawMessage { return d.asStored(document, withVectors) }, "docs")
}

var bulkVerbs = []string{"index", "create", "update", "delete"}

func (d *dialect) bulk(call *faultproxy.Call) *faultproxy.Reply {
	if !d.mentionsTraits(call.Body) {
		return call.Forward()
	}
	for _, action := range bulkActions(call.Body) {
		if slices.ContainsFunc(bulkVerbs, func(verb string) bool {
			needsSeqNo := verb == "update" || member(action, verb, "if_seq_no") != nil
			return needsSeqNo && d.traitsOf(textOf(member(action, verb, "_index"))).noSeqNo
		}) {
			return illegal(call, "updates and if_seq_no need sequence numbers, which are disabled")
		}
	}
	return d.editDocuments(call.Forward(), func(item json.RawMessage) json.RawMessage {
		for _, verb := range bulkVerbs {
			item = editAt(item, func(result json.RawMessage) json.RawMessage { return d.asStored(result, true) }, verb)
		}
		return item
	}, "items")
}

var listOfDecimals = regexp.MustCompile(`":\[-?\d+\.\d`)

// editDocuments changes those in the list at a path. It spares the usual reply, which may be large or
// not even JSON, from being parsed.
func (d *dialect) editDocuments(reply *faultproxy.Reply, change func(json.RawMessage) json.RawMessage, names ...string) *faultproxy.Reply {
	if d.mentionsTraits(reply.Body) || listOfDecimals.Match(reply.Body) {
		reply.Body = editAt(reply.Body, eachElement(change), names...)
	}
	return reply
}

// asStored leaves a vector out, or gives it in the 32 bits that the server indexes.
func (d *dialect) asStored(document json.RawMessage, withVectors bool) json.RawMessage {
	index := textOf(member(document, "_index"))
	if d.traitsOf(index).noSeqNo && member(document, "_seq_no") != nil {
		document = with(with(document, "_seq_no", encode(-2)), "_primary_term", encode(0))
	}
	if !listOfDecimals.Match(member(document, "_source")) {
		return document
	}
	for _, field := range d.vectorFields(index) {
		document = editAt(document, func(vector json.RawMessage) json.RawMessage {
			var rounded []float32
			if !withVectors || json.Unmarshal(vector, &rounded) != nil {
				return nil
			}
			return encode(rounded)
		}, "_source", field)
	}
	return document
}

// vectorFields asks the real server, which maps a long list of numbers as a vector by itself. Only
// top-level fields count.
func (d *dialect) vectorFields(index string) (names []string) {
	request := wire.Raw{Method: http.MethodGet, Path: "/" + wire.Names(index)[0] + "/_mapping"}
	reply, _ := (&wire.Client{Transport: d.server}).Send(context.Background(), "find the vectors", request, nil)
	fields, _ := mapping.ParseObject(member(reply.Body, index, "mappings", "properties"))
	for _, field := range fields {
		if textOf(member(field.Value, "type")) == "dense_vector" {
			names = append(names, field.Name)
		}
	}
	return names
}
