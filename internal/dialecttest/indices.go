package dialecttest

import (
	"bytes"
	"encoding/json"
	"net/http"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/esthread/esthread/internal/faultproxy"
	"github.com/esthread/esthread/mapping"
)

// traits is what an index would have on Elasticsearch, and cannot have on OpenSearch.
type traits struct {
	noSeqNo bool
	// hiddenVectors holds the fields that are left out of _source.
	hiddenVectors []string
}

const (
	noSeqNoSetting = "index.disable_sequence_numbers"
	// vectorStandIn takes the same documents as a dense_vector does.
	vectorStandIn = `{"type":"float","meta":{"stands_for":"dense_vector"}}`
)

var (
	stackOnlySetting = regexp.MustCompile(`number_of_shards|number_of_replicas|auto_expand_replicas|routing_partition_size`)
	vectorCapability = regexp.MustCompile(`"float":\{"type":"float"([^{}]*),"meta":\{"stands_for":\["dense_vector"\]\}`)
)

func (d *dialect) traitsOf(index string) traits {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.traits[index]
}

func (d *dialect) lacksSeqNo(expression string) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	for index, traits := range d.traits {
		for pattern := range strings.SplitSeq(expression, ",") {
			if matched, _ := path.Match(pattern, index); matched && traits.noSeqNo {
				return true
			}
		}
	}
	return false
}

func (d *dialect) createIndex(call *faultproxy.Call, index string) *faultproxy.Reply {
	settings := member(call.Body, "settings")
	if names := stackOnlySetting.FindAll(settings, -1); d.release.Serverless && names != nil {
		return illegal(call, "Settings %s are not available when running in serverless mode", names)
	}
	var made traits
	if value := member(settings, noSeqNoSetting); value != nil && d.release.atLeast(9, 4) {
		made.noSeqNo = bytes.Contains(value, []byte("true"))
		call.Body = with(call.Body, "settings", with(settings, noSeqNoSetting, nil))
	}
	fields, _ := mapping.ParseObject(member(call.Body, "mappings", "properties"))
	for _, field := range fields {
		if textOf(member(field.Value, "type")) != "dense_vector" {
			continue
		}
		call.Body = editAt(call.Body, func(json.RawMessage) json.RawMessage { return []byte(vectorStandIn) }, "mappings", "properties", field.Name)
		if d.release.atLeast(9, 2) {
			made.hiddenVectors = append(made.hiddenVectors, field.Name)
		}
	}
	reply := call.Forward()
	if reply.Status == http.StatusOK {
		d.mu.Lock()
		defer d.mu.Unlock()
		if delete(d.traits, index); made.noSeqNo || made.hiddenVectors != nil {
			d.traits[index] = made
		}
	}
	return reply
}

func (d *dialect) showVectors(reply *faultproxy.Reply) *faultproxy.Reply {
	reply.Body = bytes.ReplaceAll(reply.Body, []byte(vectorStandIn), []byte(`{"type":"dense_vector"}`))
	reply.Body = vectorCapability.ReplaceAll(reply.Body, []byte(`"dense_vector":{"type":"dense_vector"$1`))
	return reply
}

// describe answers a request for indices or their settings. It adds settings in their flat spelling only.
func (d *dialect) describe(call *faultproxy.Call) *faultproxy.Reply {
	reply := d.showVectors(call.Forward())
	indices, err := mapping.ParseObject(reply.Body)
	if err != nil || reply.Status != http.StatusOK {
		return reply
	}
	for i, index := range indices {
		settings := member(index.Value, "settings")
		if d.traitsOf(index.Name).noSeqNo {
			settings = with(settings, noSeqNoSetting, encode("true"))
		}
		if d.release.Serverless {
			for _, hidden := range []string{"uuid", "history.uuid", "number_of_shards", "number_of_replicas"} {
				settings = with(settings, "index."+hidden, nil)
				settings = editAt(settings, func(nested json.RawMessage) json.RawMessage { return with(nested, hidden, nil) }, "index")
			}
		}
		indices[i].Value = with(index.Value, "settings", settings)
		if call.Query.Get("include_defaults") == "true" {
			var excludesVectors json.RawMessage
			if d.release.atLeast(9, 2) && !d.release.Serverless {
				excludesVectors = encode("true")
			}
			defaults := with(member(index.Value, "defaults"), "index.mapping.exclude_source_vectors", excludesVectors)
			indices[i].Value = with(indices[i].Value, "defaults", defaults)
		}
	}
	reply.Body = indices.JSON()
	return reply
}

// mentionsTraits spares the usual reply, which may be large or not even JSON, from being parsed.
func (d *dialect) mentionsTraits(body []byte) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	for index := range d.traits {
		if bytes.Contains(body, encode(index)) {
			return true
		}
	}
	return false
}

// applyTraits edits the documents in the list at a path of a reply.
func (d *dialect) applyTraits(reply *faultproxy.Reply, withVectors bool, names ...string) *faultproxy.Reply {
	if d.mentionsTraits(reply.Body) {
		reply.Body = editAt(reply.Body, eachElement(func(document json.RawMessage) json.RawMessage {
			return d.asStored(document, withVectors)
		}), names...)
	}
	return reply
}

func (d *dialect) asStored(document json.RawMessage, withVectors bool) json.RawMessage {
	traits := d.traitsOf(textOf(member(document, "_index")))
	if traits.noSeqNo && member(document, "_seq_no") != nil {
		document = with(with(document, "_seq_no", encode(-2)), "_primary_term", encode(0))
	}
	for _, field := range traits.hiddenVectors {
		if !withVectors {
			document = with(document, "_source", with(member(document, "_source"), field, nil))
		}
	}
	return document
}

var bulkVerbs = []string{"index", "create", "update", "delete"}

func (d *dialect) bulk(call *faultproxy.Call) *faultproxy.Reply {
	if !d.mentionsTraits(call.Body) {
		return d.renameErrors(call.Forward())
	}
	for _, action := range bulkActions(call.Body) {
		if slices.ContainsFunc(bulkVerbs, func(verb string) bool {
			needsSeqNo := verb == "update" || member(action, verb, "if_seq_no") != nil
			return needsSeqNo && d.traitsOf(textOf(member(action, verb, "_index"))).noSeqNo
		}) {
			return illegal(call, "updates and if_seq_no need sequence numbers, which are disabled")
		}
	}
	reply := d.renameErrors(call.Forward())
	reply.Body = editAt(reply.Body, eachElement(func(item json.RawMessage) json.RawMessage {
		for _, verb := range bulkVerbs {
			item = editAt(item, func(result json.RawMessage) json.RawMessage { return d.asStored(result, true) }, verb)
		}
		return item
	}), "items")
	return reply
}
