package dialecttest

import (
	"bytes"
	"encoding/json"
	"net/http"
	"path"
	"regexp"
	"strings"

	"github.com/esthread/esthread/internal/testkit/faultproxy"
	"github.com/esthread/esthread/mapping"
)

// traits is what an index would have on version 9, and cannot have on the server behind.
type traits struct {
	noSeqNo bool
	// inference says that it has a semantic_text field.
	inference bool
}

const noSeqNoSetting = "index.disable_sequence_numbers"

var stackOnlySetting = regexp.MustCompile(`number_of_shards|number_of_replicas|auto_expand_replicas|routing_partition_size`)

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
	if value := member(settings, noSeqNoSetting); value != nil && d.release.reaches("9.4") {
		made.noSeqNo = bytes.Contains(value, []byte("true"))
		call.Body = with(call.Body, "settings", with(settings, noSeqNoSetting, nil))
	}
	made.inference = bytes.Contains(call.Body, []byte(`"semantic_text"`))
	call.Body = bytes.ReplaceAll(call.Body, []byte(`"semantic_text"`), []byte(`"text"`))
	reply := call.Forward()
	if reply.Status == http.StatusOK {
		d.mu.Lock()
		defer d.mu.Unlock()
		if delete(d.traits, index); made != (traits{}) {
			d.traits[index] = made
		}
	}
	return reply
}

// describe answers a request for indices or their settings. It adds settings in their flat spelling only.
func (d *dialect) describe(call *faultproxy.Call, at route) *faultproxy.Reply {
	reply := call.Forward()
	indices, err := mapping.ParseObject(reply.Body)
	if err != nil || reply.Status != http.StatusOK {
		return reply
	}
	for i, index := range indices {
		settings := member(index.Value, "settings")
		if d.traitsOf(index.Name).noSeqNo && !d.release.Serverless {
			settings = with(settings, noSeqNoSetting, encode("true"))
		}
		if d.release.Serverless {
			for _, hidden := range []string{"uuid", "history.uuid", "number_of_shards", "number_of_replicas"} {
				settings = with(settings, "index."+hidden, nil)
				settings = editAt(settings, func(nested json.RawMessage) json.RawMessage { return with(nested, hidden, nil) }, "index")
			}
		}
		indices[i].Value = with(index.Value, "settings", settings)
		if d.release == V92 && strings.HasPrefix(at.api, "_settings/") && member(index.Value, "defaults") != nil {
			// It derives them from the named settings alone, and so as for an old and plain index.
			indices[i].Value = with(indices[i].Value, "defaults",
				[]byte(`{"index.mapping.exclude_source_vectors":"false","index.mapping.source.mode":"STORED"}`))
		}
	}
	reply.Body = indices.JSON()
	return reply
}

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
