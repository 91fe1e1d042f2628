package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"sync"

	"github.com/esthread/esthread/internal/bench/task"
)

type reply struct {
	status int
	body   []byte
}

// stub serves what answer gives for each request, until it is closed.
func stub(answer func(request *http.Request, body []byte) (reply, error)) *httptest.Server {
	return httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		body := bytes.NewBuffer(make([]byte, 0, max(request.ContentLength, 0)+bytes.MinRead))
		var r reply
		_, err := body.ReadFrom(request.Body)
		if err == nil {
			r, err = answer(request, body.Bytes())
		}
		if err != nil {
			http.Error(w, err.Error(), http.StatusNotImplemented)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Content-Length", strconv.Itoa(len(r.body)))
		w.WriteHeader(r.status)
		_, _ = w.Write(r.body)
	}))
}

func (s server) forward(request *http.Request, body []byte) (reply, error) {
	onward, err := http.NewRequestWithContext(request.Context(), request.Method, request.URL.RequestURI(), bytes.NewReader(body))
	if err != nil {
		return reply{}, err
	}
	onward.Header.Set("Content-Type", "application/json")
	response, err := s.Perform(onward)
	if err != nil {
		return reply{}, err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	return reply{response.StatusCode, text}, err
}

// recording holds the server's replies to one contender. A scroll has many for one request.
type recording struct {
	mu      sync.Mutex
	replies map[string][]reply
}

func requestKey(request *http.Request, body []byte) string {
	return fmt.Sprintf("%s %s %s", request.Method, request.URL, body)
}

func (r *recording) record(s server) *httptest.Server {
	return stub(func(request *http.Request, body []byte) (reply, error) {
		answer, err := s.forward(request, body)
		key := requestKey(request, body)
		r.mu.Lock()
		defer r.mu.Unlock()
		r.replies[key] = append(r.replies[key], answer)
		return answer, err
	})
}

func (r *recording) replay() *httptest.Server {
	played := map[string]int{}
	return stub(func(request *http.Request, body []byte) (reply, error) {
		key := requestKey(request, body)
		r.mu.Lock()
		defer r.mu.Unlock()
		replies := r.replies[key]
		if len(replies) == 0 {
			return reply{}, fmt.Errorf("no reply was recorded for %s", key)
		}
		played[key]++
		return replies[min(played[key], len(replies))-1], nil
	})
}

func (b *bench) readReplayed(ctx context.Context, documents int) error {
	c, err := b.indexedCorpus(ctx, documents)
	if err != nil {
		return err
	}
	return inTurn(b, []string{ours, floor, olivere, esapi, ourCommand}, func(contender string) error {
		return b.measure(label{readingReplayed, contender}, func(t task.Task) (task.Usage, error) {
			through := func(stub *httptest.Server) (task.Usage, error) {
				defer stub.Close()
				t.URL = stub.URL
				return b.readWith(ctx, contender, c, t)
			}
			key := contender + c.index
			if b.recordings[key] == nil {
				b.recordings[key] = &recording{replies: map[string][]reply{}}
				if usage, err := through(b.recordings[key].record(b.server)); err != nil {
					return usage, err
				}
			}
			return through(b.recordings[key].replay())
		})
	})
}

// bulkReplay answers bulk requests, whose batches differ from run to run, by repeating the server's
// answer to the first item that it sees.
type bulkReplay struct {
	server server

	mu       sync.Mutex
	sample   map[string]json.RawMessage
	item     []byte
	received int
}

func (r *bulkReplay) answer(request *http.Request, body []byte) (reply, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.sample == nil {
		lines := bytes.SplitAfterN(body, []byte("\n"), 3)
		first, err := r.server.forward(request, slices.Concat(lines[:min(len(lines), 2)]...))
		if err != nil || first.status != http.StatusOK {
			return first, err
		}
		if err := json.Unmarshal(first.body, &r.sample); err != nil {
			return reply{}, err
		}
		r.item = bytes.Trim(r.sample["items"], "[]")
		delete(r.sample, "items")
	}
	items := bytes.Count(body, []byte("\n")) / 2
	r.received += items
	text := []byte("{")
	for name, value := range r.sample {
		text = fmt.Appendf(text, "%q:%s,", name, value)
	}
	if len(r.item) > 0 {
		text = fmt.Appendf(text, `"items":[%s],`, bytes.Join(slices.Repeat([][]byte{r.item}, items), []byte(",")))
	}
	return reply{http.StatusOK, append(bytes.TrimSuffix(text, []byte(",")), '}')}, nil
}

func (b *bench) writeReplayed(ctx context.Context, documents int) error {
	c, err := b.corpus(documents)
	if err != nil {
		return err
	}
	return inTurn(b, []string{ours, floor, docappender, esutil, olivere}, func(contender string) error {
		return b.measure(label{writingReplayed, contender}, func(t task.Task) (usage task.Usage, err error) {
			replay := &bulkReplay{server: b.server}
			err = b.inScratch(ctx,
				func() error { return b.server.create(ctx, t.Index) },
				func() (err error) {
					server := stub(replay.answer)
					defer server.Close()
					t.URL = server.URL
					usage, err = b.writeWith(ctx, contender, c, t)
					return err
				},
				func() error { return expect("documents sent", replay.received, c.size) })
			return usage, err
		})
	})
}
