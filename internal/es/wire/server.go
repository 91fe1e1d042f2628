package wire

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/elastic/go-elasticsearch/v8/esapi"

	"github.com/esthread/esthread/adapter/eserr"
)

const (
	reachOperation = "reach the server"
	productHeader  = "X-Elastic-Product"
)

// VectorsParameter, set to false, makes a get return the vectors that it would leave out.
const VectorsParameter = "_source_exclude_vectors"

// Server says what is at the other end of a transport.
type Server struct {
	OpenSearch bool
	Serverless bool
	// HidesVectors says that an index can leave its vector fields out of _source unless they are
	// asked for, as from Elasticsearch 9.2.
	HidesVectors bool
	// Typed says that it is Elasticsearch 6.8, whose mappings have types. It can only be read, and by scroll.
	Typed bool
	// Cluster is the cluster's uuid, if the user may see it.
	Cluster string
}

// identityLife is how long an answer is trusted, since a cluster can be upgraded under a running host.
const identityLife = 5 * time.Minute

// Server asks the server what it is, unless it has done so lately.
func (c *Client) Server(ctx context.Context) (Server, error) {
	c.mu.Lock()
	known, fresh := c.server, time.Since(c.identified) < identityLife
	c.mu.Unlock()
	if fresh {
		return known, nil
	}
	server, err := c.identify(ctx)
	if err == nil {
		c.mu.Lock()
		c.server, c.identified = server, time.Now()
		c.mu.Unlock()
	}
	return server, err
}

// ask retries a request until it has an answer that passes the check, or a refusal.
func (c *Client) ask(ctx context.Context, request esapi.Request, check func(Reply) error) (reply Reply, err error) {
	err = c.Retry.Do(ctx, Transient, func() (err error) {
		if reply, err = c.Send(ctx, reachOperation, request, nil); err != nil {
			return err
		}
		return check(reply)
	})
	return reply, err
}

func (c *Client) identify(ctx context.Context) (Server, error) {
	reply, err := c.ask(ctx, esapi.InfoRequest{}, func(Reply) error { return nil })
	switch status := statusOf(err); {
	case err == nil:
		return describedBy(reply)
	case status == http.StatusForbidden:
		return c.identifyWithoutRights(ctx)
	case status == http.StatusMethodNotAllowed && reply.Header.Get(productHeader) != "":
		// From version 8 this page is a module, which a build can lack.
		return c.elasticsearchOfUnknownVersion(ctx)
	case status == http.StatusNotFound || status == http.StatusBadRequest:
		return Server{}, fmt.Errorf("%w (check the URL and its path)", err)
	}
	return Server{}, err
}

// statusOf is the status of a refusal, and zero for any other error.
func statusOf(err error) int {
	if refused, ok := errors.AsType[*eserr.ServerError](err); ok {
		return refused.Status
	}
	return 0
}

// unanswered reports a failure that says nothing of what the server is.
func unanswered(err error) bool { return err != nil && (statusOf(err) == 0 || Transient(err)) }

// identifyWithoutRights cannot go by the refusal, from which Elasticsearch strips its header. It asks
// what Elasticsearch tells any user, and OpenSearch does not know.
func (c *Client) identifyWithoutRights(ctx context.Context) (Server, error) {
	reply, err := c.ask(ctx, Raw{Method: http.MethodGet, Path: "/_security/_authenticate"}, func(reply Reply) error {
		return Expect(reachOperation, "realm", bytes.Contains(reply.Body, []byte(`"authentication_realm"`)))
	})
	switch {
	case unanswered(err):
		return Server{}, err
	case err != nil && reply.Header.Get(productHeader) == "":
		return Server{OpenSearch: true}, nil
	}
	return c.elasticsearchOfUnknownVersion(ctx)
}

// elasticsearchOfUnknownVersion tries a parameter out. The server refuses one that it does not know
// before it looks at the index or at the user's rights.
func (c *Client) elasticsearchOfUnknownVersion(ctx context.Context) (Server, error) {
	request := Raw{Method: http.MethodGet, Path: "/esthread-no-such-index/_doc/0", Query: url.Values{VectorsParameter: {"false"}}}
	_, err := c.ask(ctx, request, func(Reply) error { return Expect(reachOperation, "refusal", false) })
	switch statusOf(err) {
	case http.StatusBadRequest:
		return Server{}, nil
	case http.StatusForbidden, http.StatusNotFound:
		return Server{HidesVectors: true}, nil
	}
	return Server{}, err
}

func describedBy(reply Reply) (Server, error) {
	var info struct {
		Cluster string `json:"cluster_uuid"`
		Version struct {
			Number       string `json:"number"`
			Distribution string `json:"distribution"`
			BuildFlavor  string `json:"build_flavor"`
		} `json:"version"`
	}
	if json.Unmarshal(reply.Body, &info) != nil || info.Version.Number == "" {
		return Server{}, fmt.Errorf("%s: %w: what answers at this URL is neither Elasticsearch nor OpenSearch "+
			"(if the URL ends in the name of an index, leave that out)", reachOperation, eserr.ErrInvalid)
	}
	// OpenSearch can pose as Elasticsearch 7.10, but never sends the product header.
	if info.Version.Distribution == "opensearch" || info.Version.Number == "7.10.2" && reply.Header.Get(productHeader) == "" {
		return Server{OpenSearch: true, Cluster: info.Cluster}, nil
	}
	var major, minor int
	_, _ = fmt.Sscanf(info.Version.Number, "%d.%d", &major, &minor)
	serverless := info.Version.BuildFlavor == "serverless"
	if major > 0 && (major < 6 || major == 6 && minor < 8) {
		return Server{}, fmt.Errorf("%s: %w: it is Elasticsearch %s, and the oldest that can be read is 6.8", reachOperation, eserr.ErrInvalid, info.Version.Number)
	}
	return Server{
		Serverless: serverless, HidesVectors: serverless || major > 9 || major == 9 && minor >= 2, Typed: major == 6, Cluster: info.Cluster,
	}, nil
}
