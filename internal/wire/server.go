package wire

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/elastic/go-elasticsearch/v8/esapi"

	"github.com/esthread/esthread/adapter/eserr"
)

// Server says what is at the other end of a transport.
type Server struct {
	OpenSearch bool
	Serverless bool
	// Version is empty when the user may not ask for it.
	Version string
}

// Server asks the server what it is, once.
func (c *Client) Server(ctx context.Context) (Server, error) {
	c.mu.Lock()
	known := c.server
	c.mu.Unlock()
	if known != nil {
		return *known, nil
	}
	var server Server
	err := c.Retry.Do(ctx, Transient, func() (err error) {
		server, err = c.identify(ctx)
		return err
	})
	if err == nil {
		c.mu.Lock()
		c.server = &server
		c.mu.Unlock()
	}
	return server, err
}

func (c *Client) identify(ctx context.Context) (Server, error) {
	const operation = "reach the server"
	reply, err := c.Send(ctx, operation, esapi.InfoRequest{}, nil)
	if errors.Is(err, eserr.ErrForbidden) {
		return Server{OpenSearch: reply.Header.Get("X-Elastic-Product") == ""}, nil
	}
	if refused, ok := errors.AsType[*eserr.ServerError](err); ok &&
		(refused.Status == http.StatusNotFound || refused.Status == http.StatusBadRequest) {
		return Server{}, fmt.Errorf("%w (check the URL and its path)", err)
	}
	if err != nil {
		return Server{}, err
	}
	var info struct {
		Version struct {
			Number       string `json:"number"`
			Distribution string `json:"distribution"`
			BuildFlavor  string `json:"build_flavor"`
		} `json:"version"`
	}
	if json.Unmarshal(reply.Body, &info) != nil || info.Version.Number == "" {
		return Server{}, fmt.Errorf("%s: %w: what answers at this URL is neither Elasticsearch nor OpenSearch", operation, eserr.ErrInvalid)
	}
	return Server{
		// OpenSearch can pose as Elasticsearch 7.10, but never sends the product header.
		OpenSearch: info.Version.Distribution == "opensearch" ||
			info.Version.Number == "7.10.2" && reply.Header.Get("X-Elastic-Product") == "",
		Serverless: info.Version.BuildFlavor == "serverless",
		Version:    info.Version.Number,
	}, nil
}
