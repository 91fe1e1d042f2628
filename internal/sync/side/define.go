package side

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/elastic/go-elasticsearch/v8/esapi"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/es/wire"
	"github.com/esthread/esthread/mapping"
)

// Description is the server's of one concrete index.
type Description struct {
	Settings   json.RawMessage            `json:"settings"`
	Mappings   json.RawMessage            `json:"mappings"`
	Aliases    map[string]json.RawMessage `json:"aliases"`
	DataStream string                     `json:"data_stream,omitzero"`
}

func pathOf(name string) string { return "/" + wire.Names(name)[0] }

// Describe gives each concrete index behind a name.
func (c *Cluster) Describe(ctx context.Context, name string) (map[string]Description, error) {
	operation := fmt.Sprintf("read the definition of %q", name)
	return wire.CallChecked(ctx, c.client, operation, func() esapi.Request {
		return esapi.IndicesGetRequest{Index: wire.Names(name), FlatSettings: new(true)}
	}, func(reply map[string]Description) error { return wire.Expect(operation, "index", len(reply) > 0) })
}

// Make creates a concrete index unless it exists.
func (c *Cluster) Make(ctx context.Context, concrete string, body json.RawMessage) error {
	_, err := c.sink.EnsureIndex(ctx, concrete, body)
	return err
}

// MakeStream creates a data stream from its template.
func (c *Cluster) MakeStream(ctx context.Context, name string) error {
	request := wire.Raw{Method: http.MethodPut, Path: "/_data_stream" + pathOf(name)}
	err := c.change(ctx, fmt.Sprintf("create data stream %q", name), request)
	if refusal, ok := errors.AsType[*eserr.ServerError](err); ok && refusal.Type == "resource_already_exists_exception" {
		return nil
	}
	return err
}

// ExtendMapping adds to the mapping behind a name.
func (c *Cluster) ExtendMapping(ctx context.Context, name string, mappings json.RawMessage) error {
	request := wire.Raw{Method: http.MethodPut, Path: pathOf(name) + "/_mapping", Body: mappings}
	return c.change(ctx, fmt.Sprintf("extend the mapping of %q", name), request)
}

// Set gives a setting a value in JSON, of which null is the default.
func (c *Cluster) Set(ctx context.Context, concrete, setting string, value json.RawMessage) error {
	body := mapping.Object{{Name: setting, Value: value}}.JSON()
	request := wire.Raw{Method: http.MethodPut, Path: pathOf(concrete) + "/_settings", Body: body}
	return c.change(ctx, fmt.Sprintf("set %s of %q", setting, concrete), request)
}

// BlockWrites returns once every write that was under way has ended. Unlike the setting alone, it waits for them.
func (c *Cluster) BlockWrites(ctx context.Context, concrete string) error {
	request := wire.Raw{Method: http.MethodPut, Path: pathOf(concrete) + "/_block/write"}
	return c.change(ctx, fmt.Sprintf("block the writes to %q", concrete), request)
}

// Delete removes a concrete index, if it exists.
func (c *Cluster) Delete(ctx context.Context, concrete string) error {
	request := wire.Raw{Method: http.MethodDelete, Path: pathOf(concrete)}
	err := c.change(ctx, fmt.Sprintf("delete index %q", concrete), request)
	if errors.Is(err, eserr.ErrIndexNotFound) {
		return nil
	}
	return err
}

// change repeats a change of the cluster's state until every node has it.
func (c *Cluster) change(ctx context.Context, operation string, request wire.Raw) error {
	return c.client.Retry.Do(ctx, wire.Transient, func() error { return c.tryChange(ctx, operation, request) })
}

func (c *Cluster) tryChange(ctx context.Context, operation string, request wire.Raw) error {
	reply, err := c.client.Send(ctx, operation, request, nil)
	if err != nil {
		return err
	}
	var answer struct{ Acknowledged bool }
	_ = json.Unmarshal(reply.Body, &answer) // Any other reply acknowledges nothing.
	return wire.Expect(operation, "acknowledgement", answer.Acknowledged)
}
