package adapter_test

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"net/http"
	"strings"
	"sync/atomic"

	"github.com/elastic/go-elasticsearch/v8/esapi"

	"github.com/esthread/esthread/adapter/thread"
)

// fuse kills a process as both of its servers see it: after so many steps, nothing more of it arrives. The
// last step is carried out, and its reply is lost.
type fuse struct {
	esapi.Transport
	thread.Ledger
	left  atomic.Int32
	bulks atomic.Int32
	// last names the step that it was killed at.
	last atomic.Value
	// lease is as the process last wrote it.
	lease atomic.Pointer[thread.Swap]
}

var everyStep = flag.Bool("every-step", false, "kill rebuilds and swaps at each of their steps, and not at every third")

func stride() int {
	if *everyStep {
		return 1
	}
	return 3
}

var errKilled = errors.New("killed")

func newFuse(w *world, steps int) *fuse {
	f := &fuse{Transport: w.Proxy, Ledger: w.Ledger}
	f.left.Store(int32(steps))
	return f
}

func (f *fuse) blown() bool { return f.left.Load() <= 0 }

func (f *fuse) step(name string) error {
	if f.left.Add(-1) > 0 {
		return nil
	}
	f.last.CompareAndSwap(nil, name)
	return errKilled
}

// Perform counts each change of an index as a whole, and the first two bulk requests.
func (f *fuse) Perform(request *http.Request) (*http.Response, error) {
	if f.blown() {
		return nil, errKilled
	}
	response, err := f.Transport.Perform(request)
	path := request.URL.Path
	changes := request.Method == http.MethodPut || path == "/_aliases" || request.Method == http.MethodDelete && !strings.HasPrefix(path, "/_")
	if err == nil && (changes || path == "/_bulk" && f.bulks.Add(1) <= 2) && f.step(request.Method+" "+path) != nil {
		return nil, errors.Join(errKilled, response.Body.Close())
	}
	return response, err
}

// CompareAndSwap counts each commit of what a run is about, as against its records.
func (f *fuse) CompareAndSwap(ctx context.Context, swaps []thread.Swap) (bool, error) {
	if f.blown() {
		return false, errKilled
	}
	swapped, err := f.Ledger.CompareAndSwap(ctx, swaps)
	for _, swap := range swaps {
		if swapped && strings.HasSuffix(swap.Key, "/lease") {
			f.lease.Store(&thread.Swap{Key: swap.Key, Old: swap.New})
		}
		isMark := !bytes.Equal(withoutFeed(swap.Old), withoutFeed(swap.New)) && strings.HasSuffix(swap.Key, "/checkpoint")
		if isMark || strings.Contains(swap.Key, "/g/") || strings.HasSuffix(swap.Key, "/copy") {
			return swapped, cmp.Or(err, f.step(swap.Key))
		}
	}
	return swapped, err
}

// endLease spares a test the wait for that of the killed process.
func (f *fuse) endLease() {
	_, _ = f.Ledger.CompareAndSwap(context.Background(), []thread.Swap{*f.lease.Load()})
}

// withoutFeed is the part of a checkpoint that only a run changes.
func withoutFeed(checkpoint []byte) []byte {
	var stored struct{ Indices json.RawMessage }
	_ = json.Unmarshal(bytes.TrimPrefix(checkpoint, []byte{1}), &stored)
	return stored.Indices
}
