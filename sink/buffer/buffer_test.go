package buffer_test

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/testkit/faultproxy"
	"github.com/esthread/esthread/internal/testkit/servertest"
	"github.com/esthread/esthread/sink"
	"github.com/esthread/esthread/sink/buffer"
)

// stubServer stands in for the server where a test runs on a fake clock.
type stubServer struct {
	down, stalled atomic.Bool
	requests      atomic.Int64
}

func (s *stubServer) Perform(request *http.Request) (*http.Response, error) {
	s.requests.Add(1)
	if s.stalled.Load() {
		<-request.Context().Done()
		return nil, request.Context().Err()
	}
	body, err := io.ReadAll(request.Body)
	if s.down.Load() {
		return &http.Response{StatusCode: http.StatusServiceUnavailable}, nil
	}
	items := strings.Repeat(`,{"index":{"status":201,"result":"created"}}`, bytes.Count(body, []byte("\n"))/2)[1:]
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(`{"items":[` + items + `]}`))}, err
}

type rig struct {
	*buffer.Buffer
	t     *testing.T
	drops sync.Map
}

func start(ctx context.Context, t *testing.T, config sink.Config, settings buffer.Settings) *rig {
	t.Helper()
	config.Retries = -1
	client, err := sink.NewClient(config)
	require.NoError(t, err)
	r := &rig{t: t}
	r.Buffer, err = buffer.New(ctx, buffer.Config{Client: client, Settings: settings, OnDrop: func(item sink.Item, err error) { r.drops.Store(item.ID, err) }})
	require.NoError(t, err)
	t.Cleanup(func() {
		_ = r.Close(t.Context())
		s := r.Stats()
		assert.Equal(t, s.Added, s.Stored+s.Overflowed+s.Expired+s.Rejected+s.Abandoned)
		assert.Zero(t, s.Pending+s.Bytes)
	})
	return r
}

func doc(index, id, body string) sink.Item {
	return sink.Item{Index: index, ID: id, Body: json.RawMessage(body)}
}

// after adds entries, lets time pass, and returns the counts.
func (r *rig) after(wait time.Duration, ids ...string) buffer.Stats {
	for _, id := range ids {
		_ = r.Add(doc("i", id, `{}`))
		synctest.Wait()
	}
	time.Sleep(wait)
	synctest.Wait()
	return r.Stats()
}

func (r *rig) drop(id string) error {
	value, _ := r.drops.Load(id)
	err, _ := value.(error)
	return err
}

func TestFlushBySizeAndAge(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := start(t.Context(), t, sink.Config{Transport: new(stubServer)},
			buffer.Settings{Size: 2, FlushTimeout: 10 * time.Second, WorkerPeriod: 4 * time.Second, TTL: time.Second})
		assert.Zero(t, r.after(0, "a", "b").Stored)
		assert.EqualValues(t, 3, r.after(0, "c").Stored, "above the size")
		assert.EqualValues(t, 3, r.after(11*time.Second, "d").Stored, "due, but the worker has not looked")
		assert.EqualValues(t, 4, r.after(time.Second).Stored, "by the worker; the TTL counts only after a failure")
		r.after(11 * time.Second)
		assert.EqualValues(t, 5, r.after(0, "e").Stored, "by an add, long after the last flush")
	})
}

func TestEntriesWaitUntilTheirTTL(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := new(stubServer)
		server.down.Store(true)
		r := start(t.Context(), t, sink.Config{Transport: server}, buffer.Settings{Size: 1, WorkerPeriod: time.Second, TTL: 10 * time.Second})
		r.after(5*time.Second, "old", "old too", "old three", "old four")
		assert.EqualValues(t, 1+5, server.requests.Load(), "once by size, then once a period")
		assert.Zero(t, r.after(5*time.Second, "young").Expired)
		assert.EqualValues(t, 4, r.after(time.Second).Expired)
		require.ErrorIs(t, r.drop("old"), buffer.ErrExpired)
		require.ErrorContains(t, r.drop("old"), "503")

		server.down.Store(false)
		assert.Equal(t, buffer.Stats{Added: 5, Stored: 1, Expired: 4}, r.after(time.Second))
	})
}

func TestMemoryIsCappedWhileTheServerStalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := new(stubServer)
		server.stalled.Store(true)
		r := start(t.Context(), t, sink.Config{Transport: server}, buffer.Settings{MaxBytes: 1100})
		began := time.Now()
		assert.Equal(t, buffer.Stats{Added: 6, Pending: 4, Overflowed: 2, Bytes: 4 * 260}, r.after(0, "a", "b", "c", "d", "e", "f"))
		assert.EqualValues(t, 1, server.requests.Load(), "half of the cap is due")
		require.ErrorIs(t, r.drop("f"), buffer.ErrFull)

		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		require.ErrorIs(t, r.Close(ctx), context.DeadlineExceeded)
		assert.Equal(t, time.Second, time.Since(began))
		require.ErrorIs(t, r.drop("a"), sink.ErrClosed)
		require.ErrorIs(t, r.Add(doc("i", "late", `{}`)), sink.ErrClosed)
		require.ErrorIs(t, r.Flush(t.Context()), sink.ErrClosed)
		assert.EqualValues(t, 5, r.Stats().Abandoned)
	})
}

func TestEndOfTheContextStopsTheBuffer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		r := start(ctx, t, sink.Config{Transport: new(stubServer)}, buffer.Settings{})
		r.after(0, "a")
		cancel()
		assert.EqualValues(t, 1, r.after(0).Abandoned)
		require.ErrorIs(t, r.drop("a"), context.Canceled)
	})
}

func TestLostRepliesAndBadItemsOnTheServer(t *testing.T) {
	box := servertest.NewSandbox(t)
	servertest.NeedModule(t, box.Server, "lang-painless")
	index, proxy := box.Index, box.Proxy
	proxy.SetHook((*faultproxy.Call).Swallow)
	box.Put(index+"/counter", `{"n":0}`)
	r := start(t.Context(), t, sink.Config{Transport: proxy, Refresh: true}, buffer.Settings{FlushTimeout: time.Hour, WorkerPeriod: time.Hour})

	script, patch := doc(index, "counter", `{"script":"ctx._source.n++"}`), doc(index, "a", `{"doc":{"m":3}}`)
	script.Action, patch.Action = sink.Update, sink.Update
	reused := doc(index, "", `{"n":7}`)
	for _, item := range []sink.Item{doc(index, "a", `{"n":1}`), reused, script, doc(index, "bad", `{"n":"x"}`), doc(index, "a", `{"n":2}`), patch} {
		require.NoError(t, r.Add(item))
	}
	copy(reused.Body, `{"n":8}`)
	require.ErrorIs(t, r.Add(doc(index, "broken", `{`)), eserr.ErrInvalid)
	require.Error(t, r.Flush(t.Context()))
	assert.Len(t, proxy.Requests(), 1, "later writes of an id wait behind its failure")
	proxy.SetHook(nil)
	require.NoError(t, r.Close(t.Context()))

	assert.Equal(t, buffer.Stats{Added: 7, Stored: 4, Rejected: 3}, r.Stats())
	require.ErrorContains(t, r.drop("bad"), "failed to parse")
	var sources []string
	for _, hit := range servertest.Search(t, box.Server, index+"/_search?sort=n", "") {
		sources = append(sources, string(hit.Source))
	}
	assert.Equal(t, []string{`{"n":1}`, `{"n":2,"m":3}`, `{"n":7}`}, sources)
}

func TestParseSettings(t *testing.T) {
	const file = `{"other": 1, "elasticIdpSessionsConfig": {"enabled": true, "elasticBufferSize": 500, "elasticBufferFlushTimeoutMs": "2000",
		"elasticBufferFlushWorkerPeriodMs": 250.0, "elasticBufferRecordTtlMs": 6e4}}`
	utf16 := "\xff\xfe" + strings.Join(strings.Split(file, ""), "\x00") + "\x00"
	for _, text := range []string{file, "\ufeff" + strings.ReplaceAll(file, "\n", "\r\n"), utf16} {
		settings, err := buffer.ParseSettings([]byte(text))
		require.NoError(t, err)
		assert.Equal(t, buffer.Settings{Size: 500, FlushTimeout: 2 * time.Second, WorkerPeriod: 250 * time.Millisecond, TTL: time.Minute}, settings)
	}
	section := func(members string) string { return `{"elasticIdpSessionsConfig":{` + members + `}}` }
	for text, reason := range map[string]string{
		"":                                  "not a JSON object",
		`{}`:                                `no object "elasticIdpSessionsConfig"`,
		section(`"elasticBufferSize":0`):    "elasticBufferSize is 0",
		section(`"elasticBufferSize":1.5`):  "whole number",
		section(`"elasticBufferSize":null`): "is null",
		section(`"elasticBufferRecordTtlMs":"5s"`): `elasticBufferRecordTtlMs is "5s"`,
		section(`"elasticBufferRecordTtlMs":1e30`): "whole number",
		section(`"elasticBufferRecordTTLMs":1000`): `"elasticBufferRecordTTLMs" is none of`,
	} {
		_, err := buffer.ParseSettings([]byte(text))
		require.ErrorIs(t, err, eserr.ErrInvalid)
		require.ErrorContains(t, err, reason)
	}
}

func TestNonsenseSettingsAreRefused(t *testing.T) {
	_, err := buffer.New(t.Context(), buffer.Config{})
	require.ErrorContains(t, err, "Client is required")
	client, err := sink.NewClient(sink.Config{Transport: new(stubServer)})
	require.NoError(t, err)
	_, err = buffer.New(t.Context(), buffer.Config{Client: client, Settings: buffer.Settings{TTL: -1}})
	require.ErrorContains(t, err, "TTL is negative")
}
