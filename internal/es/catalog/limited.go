package catalog

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"regexp"
	"strings"

	"github.com/elastic/go-elasticsearch/v8/esapi"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/es/wire"
)

// Capabilities is what a user who may only search can learn about a name.
type Capabilities struct {
	Indices []string `json:"indices"`
	// Fields is keyed by a field's path, then by each type that it has.
	Fields map[string]map[string]struct {
		Metadata bool `json:"metadata_field"`
	} `json:"fields"`
}

// FieldCaps lists the indices behind a name, and those of their fields that match a pattern.
func FieldCaps(ctx context.Context, client *wire.Client, name, fields string) (Capabilities, error) {
	caps, err := fieldCaps(ctx, client, name, fields, func(r capabilitiesReply) error {
		if len(r.Failures) > 0 {
			return r.Failures[0].Failure.Error.Err(lookUp(name), http.StatusServiceUnavailable)
		}
		return nil
	})
	return caps.Capabilities, err
}

type capabilitiesReply struct {
	Capabilities
	Failures []struct {
		Indices []string `json:"indices"`
		Failure struct {
			Error wire.Cause `json:"error"`
		} `json:"failure"`
	} `json:"failures"`
}

func fieldCaps(ctx context.Context, client *wire.Client, name, fields string, check func(capabilitiesReply) error) (capabilitiesReply, error) {
	return wire.CallChecked(ctx, client, lookUp(name), func() esapi.Request {
		return esapi.FieldCapsRequest{Index: wire.Names(name), Fields: []string{fields}}
	}, func(r capabilitiesReply) error {
		return cmp.Or(check(r), wire.Expect(lookUp(name), "fields", r.Fields != nil))
	})
}

var backingIndex = regexp.MustCompile(`^\.ds-(.+?)(-\d{4}\.\d\d\.\d\d)?-\d{6,}$`)

// StreamOf gives the data stream that an index backs, going by its name, or nothing.
func StreamOf(index string) string {
	if match := backingIndex.FindStringSubmatch(index); match != nil {
		return match[1]
	}
	return ""
}

func fromSearches(ctx context.Context, client *wire.Client, server wire.Server, name string) (Target, error) {
	caps, err := FieldCaps(ctx, client, name, "_id")
	if err != nil {
		return Target{}, err
	}
	// The list can leave out an index that is closed or has no shard available, which a search reports.
	if _, err := probe(ctx, client, name, noHits); err != nil {
		return Target{}, err
	}
	target := Target{Name: name, Kind: KindAlias, Limited: true}
	for _, indexName := range caps.Indices {
		index := Index{Name: indexName, DataStream: StreamOf(indexName), VectorsExcluded: server.HidesVectors}
		switch {
		case indexName == name:
			target.Kind = KindIndex
		case index.DataStream == name:
			target.Kind = KindDataStream
		case !covers(name, indexName) && (index.DataStream == "" || !covers(name, index.DataStream)):
			index.Via = []string{name}
		}
		if !server.Serverless {
			switch err := index.probeShards(ctx, client); {
			case errors.Is(err, eserr.ErrForbidden):
				index.Via = []string{name} // The user's rights are on an alias of it.
			case err != nil:
				return Target{}, err
			}
		}
		target.Indices = append(target.Indices, index)
	}
	if isPattern(name) {
		target.Kind = KindPattern
	}
	return target, nil
}

// covers reports whether an expression surely names an index itself, and not only an alias of it.
func covers(expression, index string) bool {
	if strings.Contains(expression, ",-") {
		return false
	}
	pattern := strings.NewReplacer(`\*`, ".*", ",", "|").Replace(regexp.QuoteMeta(expression))
	matched, _ := regexp.MatchString("^(?:"+pattern+")$", index)
	return matched
}

func (index *Index) probeShards(ctx context.Context, client *wire.Client) error {
	reply, err := probe(ctx, client, index.Name,
		`{"size":1,"track_total_hits":false,"_source":false,"seq_no_primary_term":true,"sort":[{"_seq_no":{"unmapped_type":"long"}}]}`)
	if errors.Is(err, eserr.ErrInvalid) {
		index.NoSeqNo = true
		reply, err = probe(ctx, client, index.Name, noHits)
	}
	for _, hit := range reply.Hits.Hits {
		index.NoSeqNo = hit.SeqNo == nil || *hit.SeqNo < 0
	}
	index.Shards = reply.Shards.Total
	return err
}

const noHits = `{"size":0,"track_total_hits":false}`

type probeReply struct {
	Shards wire.Shards `json:"_shards"`
	Hits   struct {
		Hits []struct {
			SeqNo *int64 `json:"_seq_no"`
		} `json:"hits"`
	} `json:"hits"`
}

func probe(ctx context.Context, client *wire.Client, name, body string) (probeReply, error) {
	return wire.CallChecked(ctx, client, lookUp(name), func() esapi.Request {
		return esapi.SearchRequest{Index: wire.Names(name), Body: strings.NewReader(body)}
	}, func(reply probeReply) error {
		return cmp.Or(wire.Expect(lookUp(name), "hits", reply.Hits.Hits != nil), reply.Shards.Check(lookUp(name)))
	})
}
