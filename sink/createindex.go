package sink

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"

	"github.com/elastic/go-elasticsearch/v8/esapi"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/es/wire"
)

// EnsureIndex creates an index unless an index, alias or data stream of that name exists. The body
// holds its settings and mappings, and may be nil; what exists is left as it is. It reports whether
// the server confirmed that this call made the index, which after a resend it may not.
func (c *Client) EnsureIndex(ctx context.Context, name string, body json.RawMessage) (created bool, err error) {
	operation := fmt.Sprintf("create index %q", name)
	if fault := indexFault(name, body); fault != "" {
		return false, fmt.Errorf("%s: %w: %s", operation, eserr.ErrInvalid, fault)
	}
	path := "/" + wire.Names(name)[0]
	// Asking first serves a user who may write to the index but not create one.
	err = c.call(ctx, operation, wire.Raw{Method: http.MethodHead, Path: path})
	if _, refused := errors.AsType[*eserr.ServerError](err); !refused || wire.Transient(err) {
		return false, err
	}

	if len(body) == 0 {
		body = nil
	}
	type acknowledgement struct {
		Index              string `json:"index"`
		ShardsAcknowledged bool   `json:"shards_acknowledged"`
	}
	reply, err := wire.CallChecked(ctx, c.wire, operation, func() esapi.Request {
		return wire.Raw{Method: http.MethodPut, Path: path, Body: body}
	}, func(reply acknowledgement) error { return wire.Expect(operation, "index", reply.Index != "") })
	if refused, ok := errors.AsType[*eserr.ServerError](err); ok && refused.Type == "resource_already_exists_exception" {
		return false, nil // A write waits for a primary that is still starting.
	}
	if err != nil {
		return false, err
	}
	if !reply.ShardsAcknowledged {
		return true, fmt.Errorf("%s: %w: it was made, but its shards did not start in time", operation, eserr.ErrIncomplete)
	}
	return true, nil
}

func (c *Client) createDataStream(ctx context.Context, name string) error {
	err := c.call(ctx, fmt.Sprintf("create data stream %q", name), wire.Raw{Method: http.MethodPut, Path: "/_data_stream/" + wire.Names(name)[0]})
	if refused, ok := errors.AsType[*eserr.ServerError](err); ok && refused.Type == "resource_already_exists_exception" {
		return nil
	}
	return err
}

// unknownPath matches the server's refusal of a path other than its root.
var unknownPath = regexp.MustCompile(` for uri \[/[^\]]`)

// checkAddress refuses a URL that leads into an index, where a request to make an index can store a
// document instead. It takes any other answer, since writing needs no right to ask.
func (c *Client) checkAddress(ctx context.Context) error {
	const operation = "reach the server"
	var reply wire.Reply
	unanswered := func(err error) bool { return !errors.As(err, new(*eserr.ServerError)) }
	err := c.wire.Retry.Do(ctx, func(err error) bool { return unanswered(err) && wire.Transient(err) }, func() (err error) {
		reply, err = c.wire.Send(ctx, operation, wire.Raw{Method: http.MethodGet, Path: "/"}, nil)
		return err
	})
	if err != nil && unanswered(err) {
		return err
	}
	var indices map[string]definition
	_ = json.Unmarshal(reply.Body, &indices) // The server's own page does not fit.
	inIndex := errors.Is(err, eserr.ErrIndexNotFound) || err != nil && unknownPath.MatchString(err.Error())
	for _, index := range indices {
		inIndex = inIndex || index.Mappings != nil
	}
	if inIndex {
		return fmt.Errorf("%s: %w: the URL ends in the name of an index, or a path below one; give the server's URL without it", operation, eserr.ErrInvalid)
	}
	return nil
}

func (c *Client) call(ctx context.Context, operation string, request wire.Raw) error {
	return c.wire.Retry.Do(ctx, wire.Transient, func() error {
		_, err := c.wire.Send(ctx, operation, request, nil)
		return err
	})
}

// indexFault refuses what a path would read as several indices or as an endpoint, since asking
// whether that exists can say yes. The server judges the rest of a name.
func indexFault(name string, body json.RawMessage) string {
	switch {
	case name == "" || name == "." || name == "..":
		return "that is no name for an index"
	case strings.ContainsAny(name, "*,") || strings.ContainsAny(name[:1], "_-+"):
		return "an index name cannot hold * or a comma, nor begin with _, - or +"
	case len(body) > 0:
		return (&Item{Body: body}).bodyFault()
	}
	return ""
}
