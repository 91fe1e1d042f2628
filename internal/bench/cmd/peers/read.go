package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/elastic/go-elasticsearch/v8/esapi"
	"github.com/olivere/elastic/v7"

	"github.com/esthread/esthread/internal/bench/task"
)

func readOlivere(ctx context.Context, t task.Task) (task.Tally, error) {
	client, err := newOlivere(t)
	if err != nil {
		return task.Tally{}, err
	}
	return task.BySlice(func(slice int, tally *task.Tally) error {
		scroll := client.Scroll(t.Index).Size(task.PageSize).Sort("_doc", true).Slice(elastic.NewSliceQuery().Id(slice).Max(task.Shards))
		for {
			page, err := scroll.Do(ctx)
			if errors.Is(err, io.EOF) {
				return scroll.Clear(ctx)
			}
			if err != nil {
				return err
			}
			for _, hit := range page.Hits.Hits {
				tally.Add(hit.Id, hit.Source)
			}
		}
	})
}

type page struct {
	ScrollID string `json:"_scroll_id"`
	Hits     struct {
		Hits []struct {
			ID     string          `json:"_id"`
			Source json.RawMessage `json:"_source"`
		} `json:"hits"`
	} `json:"hits"`
}

func readEsapi(ctx context.Context, t task.Task) (task.Tally, error) {
	transport, err := newTransport(t)
	if err != nil {
		return task.Tally{}, err
	}
	return task.BySlice(func(slice int, tally *task.Tally) error {
		body := fmt.Sprintf(`{"size":%d,"sort":["_doc"],"slice":{"id":%d,"max":%d}}`, task.PageSize, slice, task.Shards)
		var request esapi.Request = esapi.SearchRequest{Index: []string{t.Index}, Scroll: time.Minute, Body: strings.NewReader(body)}
		for {
			next, err := fetch(ctx, transport, request)
			if err != nil {
				return err
			}
			for _, hit := range next.Hits.Hits {
				tally.Add(hit.ID, hit.Source)
			}
			id := strings.NewReader(fmt.Sprintf(`{"scroll_id":%q}`, next.ScrollID))
			if len(next.Hits.Hits) < task.PageSize {
				_, err := fetch(ctx, transport, esapi.ClearScrollRequest{Body: id})
				return err
			}
			request = esapi.ScrollRequest{Scroll: time.Minute, Body: id}
		}
	})
}

func fetch(ctx context.Context, transport esapi.Transport, request esapi.Request) (next page, err error) {
	response, err := request.Do(ctx, transport)
	if err != nil {
		return next, err
	}
	defer response.Body.Close()
	if response.IsError() {
		return next, errors.New(response.String())
	}
	err = json.NewDecoder(response.Body).Decode(&next)
	return next, err
}
