// Floor makes the server do the same work as the others, and parses nothing.
package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"

	"golang.org/x/sync/errgroup"

	"github.com/esthread/esthread/internal/bench/task"
)

func main() {
	task.Main(map[string]func(context.Context, task.Task) (task.Tally, error){"read": read, "write": write})
}

func send(ctx context.Context, client *http.Client, method, url string, body []byte, reply *bytes.Buffer) error {
	request, err := http.NewRequestWithContext(ctx, method, url, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	reply.Reset()
	if _, err := reply.ReadFrom(response.Body); err != nil || response.StatusCode == http.StatusOK {
		return err
	}
	return fmt.Errorf("%s: %.500s", response.Status, reply)
}

// read counts hits by a text that no document holds.
func read(ctx context.Context, t task.Task) (task.Tally, error) {
	client := &http.Client{Transport: t.Transport()}
	return task.BySlice(func(slice int, tally *task.Tally) error {
		var reply bytes.Buffer
		url := t.URL + "/" + t.Index + "/_search?scroll=1m"
		body := fmt.Appendf(nil, `{"size":%d,"sort":["_doc"],"slice":{"id":%d,"max":%d}}`, task.PageSize, slice, task.Shards)
		for {
			if err := send(ctx, client, http.MethodPost, url, body, &reply); err != nil {
				return err
			}
			_, rest, _ := bytes.Cut(reply.Bytes(), []byte(`"_scroll_id":"`))
			id, _, _ := bytes.Cut(rest, []byte(`"`))
			hits := bytes.Count(rest, []byte(`_index"`))
			tally.Documents += int64(hits)
			url, body = t.URL+"/_search/scroll", fmt.Appendf(nil, `{"scroll_id":"%s","scroll":"1m"}`, id)
			if hits < task.PageSize {
				return send(ctx, client, http.MethodDelete, url, fmt.Appendf(nil, `{"scroll_id":"%s"}`, id), &reply)
			}
		}
	})
}

// write sends a file that is already in the form of a bulk request.
func write(ctx context.Context, t task.Task) (task.Tally, error) {
	client := &http.Client{Transport: t.Transport()}
	group, ctx := errgroup.WithContext(ctx)
	free := make(chan []byte, task.Workers+1)
	group.SetLimit(task.Workers)
	var body []byte
	flush := func() {
		full := body
		group.Go(func() error {
			defer func() { free <- full[:0] }()
			return send(ctx, client, http.MethodPost, t.URL+"/"+t.Index+"/_bulk?filter_path=errors", full, new(bytes.Buffer))
		})
		select {
		case body = <-free:
		default:
			body = nil
		}
	}
	var lines int64
	err := task.EachLine(t.File, func(line []byte) error {
		body = append(append(body, line...), '\n')
		if lines++; lines%(2*task.PageSize) == 0 {
			flush()
		}
		return nil
	})
	if len(body) > 0 {
		flush()
	}
	return task.Tally{Documents: lines / 2}, errors.Join(err, group.Wait())
}
