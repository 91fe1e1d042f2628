package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"

	"golang.org/x/sync/errgroup"

	"github.com/esthread/esthread/internal/bench/shop"
	"github.com/esthread/esthread/internal/bench/task"
)

type index struct {
	client *http.Client
	url    string
}

func newIndex(t task.Task) index {
	return index{&http.Client{Transport: t.Transport()}, t.URL + "/" + t.Index}
}

func (i index) create(ctx context.Context) error {
	return i.send(ctx, http.MethodPut, "", []byte(shop.Index))
}

func (i index) refresh(ctx context.Context) error {
	return i.send(ctx, http.MethodPost, "/_refresh", nil)
}

func (i index) send(ctx context.Context, method, path string, body []byte) error {
	request, err := http.NewRequestWithContext(ctx, method, i.url+path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := i.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode == http.StatusOK {
		return err
	}
	return fmt.Errorf("%s: %.500s", response.Status, reply)
}

// writer sends several bulk requests at once, so it must be given no id twice.
type writer struct {
	index   index
	sending errgroup.Group
	body    []byte
	count   int
}

func (i index) writer() *writer {
	w := &writer{index: i}
	w.sending.SetLimit(task.Workers)
	return w
}

// add deletes a document that has no source.
func (w *writer) add(ctx context.Context, id int64, source []byte) {
	if source == nil {
		w.body = fmt.Appendf(w.body, `{"delete":{"_id":"%d"}}`+"\n", id)
	} else {
		// json_agg puts line breaks between its elements.
		w.body = fmt.Appendf(w.body, `{"index":{"_id":"%d"}}`+"\n%s\n", id, bytes.ReplaceAll(source, []byte("\n"), nil))
	}
	if w.count++; w.count%task.PageSize == 0 {
		w.flush(ctx)
	}
}

func (w *writer) flush(ctx context.Context) {
	if body := w.body; len(body) > 0 {
		w.sending.Go(func() error { return w.index.send(ctx, http.MethodPost, "/_bulk?filter_path=errors", body) })
		w.body = nil
	}
}

func (w *writer) close(ctx context.Context) error {
	w.flush(ctx)
	return w.sending.Wait()
}
