package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strconv"

	"github.com/esthread/esthread/adapter/thread"
	"github.com/esthread/esthread/mapping"
)

// restThread is the service as one channel sees it: the records whose system is that channel. It is
// all that the host writes to get a two-way channel.
type restThread struct {
	client  *http.Client
	address string
	channel string
}

func (t restThread) List(ctx context.Context, request thread.PageRequest) (page thread.Page, err error) {
	query := url.Values{"system": {t.channel}, "after": {request.Cursor}, "limit": {strconv.Itoa(request.Limit)}}
	records, err := call[[]record](ctx, t, http.MethodGet, "/records?"+query.Encode(), nil, nil)
	for _, record := range records {
		page.Items = append(page.Items, record.item())
	}
	if len(records) == request.Limit {
		page.Next = records[len(records)-1].ID
	}
	return page, err
}

func (t restThread) Get(ctx context.Context, ids []string) ([]thread.Lookup, error) {
	lookups := make([]thread.Lookup, len(ids))
	for i, id := range ids {
		found, err := call[record](ctx, t, http.MethodGet, recordPath(id), nil, nil)
		switch {
		case statusOf(err) == http.StatusGone:
			lookups[i].Status = thread.Deleted
		case err != nil:
			return nil, err
		case found.System != t.channel:
			lookups[i].Status = thread.Unsubscribed
		default:
			lookups[i] = thread.Lookup{Status: thread.Found, Item: found.item()}
		}
	}
	return lookups, nil
}

func (t restThread) Apply(ctx context.Context, request thread.ApplyRequest) ([]thread.Result, error) {
	results := make([]thread.Result, len(request.Changes))
	for i, change := range request.Changes {
		stored, err := t.send(ctx, change)
		switch {
		case statusOf(err) == http.StatusPreconditionFailed:
			results[i].Outcome = thread.Stale
		case statusOf(err) == http.StatusUnprocessableEntity:
			results[i] = thread.Result{Outcome: thread.Rejected, Reason: err.Error()}
		case err != nil:
			return nil, err
		default:
			results[i] = thread.Result{Outcome: thread.Applied, Item: stored.item()}
		}
	}
	return results, nil
}

func (t restThread) send(ctx context.Context, change thread.Change) (record, error) {
	condition := http.Header{"If-None-Match": {"*"}}
	if change.Before != nil {
		condition = http.Header{"If-Match": {change.Before.Version}}
	}
	if change.After == nil {
		return call[record](ctx, t, http.MethodDelete, recordPath(change.ID()), condition, nil)
	}
	return call[record](ctx, t, http.MethodPut, recordPath(change.ID()), condition, new(recordOf(*change.After)))
}

func (r record) item() mapping.Item {
	return mapping.Item{
		ID: r.ID, Shapes: r.Kinds, Name: r.Title, Properties: r.Data, Version: r.ETag,
		Owner: r.System, Locator: mapping.Locator{Index: r.Collection, ID: r.Key},
	}
}

func recordOf(item mapping.Item) record {
	return record{
		ID: item.ID, Kinds: item.Shapes, Title: item.Name, Data: item.Properties,
		System: item.Owner, Collection: item.Locator.Index, Key: item.Locator.ID,
	}
}

type statusError struct {
	status int
	text   []byte
}

func (e statusError) Error() string {
	return fmt.Sprintf("the service answered %d: %s", e.status, e.text)
}

func statusOf(err error) int {
	refusal, _ := errors.AsType[statusError](err)
	return refusal.status
}

func call[Reply any](ctx context.Context, t restThread, method, path string, header http.Header, body *record) (answer Reply, err error) {
	var content []byte
	if body != nil {
		if content, err = json.Marshal(body); err != nil {
			return answer, err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, t.address+path, bytes.NewReader(content))
	if err != nil {
		return answer, err
	}
	maps.Copy(request.Header, header)
	response, err := t.client.Do(request)
	if err != nil {
		return answer, err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		return answer, err
	}
	if response.StatusCode != http.StatusOK {
		return answer, statusError{response.StatusCode, bytes.TrimSpace(text)}
	}
	err = json.Unmarshal(text, &answer)
	return answer, err
}
