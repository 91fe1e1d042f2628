package threadtest

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"sync"
	"unicode/utf8"

	"github.com/esthread/esthread/adapter/thread"
	"github.com/esthread/esthread/internal/conform"
	"github.com/esthread/esthread/internal/storerule"
	"github.com/esthread/esthread/mapping"
)

const (
	pageSize = 3
	// batchSize is a little over the size of a channel's batches.
	batchSize = 1100
	// mostPages ends a listing that never would.
	mostPages = 2000
	workers   = 4
)

// threadProbe calls a host's thread, and checks what must hold of every reply.
type threadProbe struct {
	ctx    context.Context //nolint:containedctx // A probe lives for one call of CheckThread.
	host   Host
	writer thread.Thread
	linker thread.Linker
	feed   thread.Feed

	mutex sync.Mutex
	made  []string
}

// item makes one of the channel's own items, and notes it for cleaning up.
func (p *threadProbe) item(id string, value int) mapping.Item {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.made = append(p.made, id)
	return mapping.Item{
		ID: id, Shapes: []string{"sample"}, Name: "Sample",
		Owner:      p.host.Channel,
		Properties: fmt.Appendf(nil, `{"value":%d}`, value),
	}
}

func (p *threadProbe) foreignItem(id string, value int) mapping.Item {
	item := p.item(id, value)
	item.Owner = "not-" + p.host.Channel
	return item
}

func (p *threadProbe) cleanUp() {
	ids := slices.Compact(slices.Sorted(slices.Values(p.made)))
	p.made = nil
	for i, lookup := range p.get(ids...) {
		if lookup.Status != thread.Deleted {
			p.delete(ids[i])
		}
	}
}

func (p *threadProbe) put(items ...mapping.Item) {
	for _, item := range items {
		conform.Succeed(fmt.Sprintf("Host.Put of %.40q", item.ID), p.host.Put(p.ctx, clone(item)))
	}
}

func (p *threadProbe) putIDs(ids ...string) {
	for _, id := range ids {
		p.put(p.item(id, 0))
	}
}

func (p *threadProbe) delete(id string) { conform.Succeed("Host.Delete", p.host.Delete(p.ctx, id)) }
func (p *threadProbe) subscribe(id string) {
	conform.Succeed("Host.Subscribe", p.host.Subscribe(p.ctx, id))
}
func (p *threadProbe) unsubscribe(id string) {
	conform.Succeed("Host.Unsubscribe", p.host.Unsubscribe(p.ctx, id))
}

func (p *threadProbe) get(ids ...string) []thread.Lookup {
	lookups, err := p.host.Thread.Get(p.ctx, ids)
	answered("Get", len(ids), len(lookups), err)
	for i, lookup := range lookups {
		conform.Expect(lookup.Status != thread.Found || lookup.Item.ID == ids[i], "Get of %.40q gave %.40q", ids[i], lookup.Item.ID)
	}
	return lookups
}

var statusNames = map[thread.Status]string{thread.Found: "Found", thread.Deleted: "Deleted", thread.Unsubscribed: "Unsubscribed"}

func (p *threadProbe) expectStatus(id string, want thread.Status) mapping.Item {
	got := p.get(id)[0]
	conform.Expect(got.Status == want, "Get of %.40q is %q, want %q", id, statusNames[got.Status], statusNames[want])
	return got.Item
}

func (p *threadProbe) read(id string) mapping.Item { return p.expectStatus(id, thread.Found) }

func (p *threadProbe) expectStored(want mapping.Item) { p.expectSame("Get", p.read(want.ID), want) }

func (p *threadProbe) expectSame(call string, got, want mapping.Item) {
	conform.Expect(sameValues(got, want), "%s gave %.40q the properties %.300s, want %.300s", call, want.ID, got.Properties, want.Properties)
	if p.writer != nil {
		got.Properties, want.Properties, got.Version, want.Version = nil, nil, "", ""
		conform.Expect(storerule.SameContent(got, want), "%s gave %+v, want %+v", call, got, want)
	}
}

// sameValues lets a store change the order of keys, white space and escapes, but not a digit.
func sameValues(a, b mapping.Item) bool {
	decode := func(item mapping.Item) (tree any) {
		decoder := json.NewDecoder(bytes.NewReader(storerule.Properties(item)))
		decoder.UseNumber()
		conform.Succeed(fmt.Sprintf("the properties of %.40q", item.ID), decoder.Decode(&tree))
		return tree
	}
	return reflect.DeepEqual(decode(a), decode(b))
}

// pages follows a listing to its end. Between pages it calls between, if there is one.
func pages[T any](call string, limit int, read func(thread.PageRequest) ([]T, string, error), between func(sofar []T)) []T {
	var all []T
	request := thread.PageRequest{Limit: limit}
	for count := 1; ; count++ {
		page, next, err := read(request)
		conform.Succeed(call, err)
		conform.Expect(len(page) <= limit, "%s gave %d entries for a limit of %d", call, len(page), limit)
		conform.Expect(count < mostPages, "%s has not ended after %d pages", call, count)
		all = append(all, page...)
		if next == "" {
			return all
		}
		if between != nil {
			between(all)
		}
		conform.Expect(utf8.ValidString(next), "the cursor %q is not UTF-8", next)
		request.Cursor = next
	}
}

func (p *threadProbe) list(limit int, between func([]mapping.Item)) []mapping.Item {
	return pages("List", limit, func(request thread.PageRequest) ([]mapping.Item, string, error) {
		page, err := p.host.Thread.List(p.ctx, request)
		return page.Items, page.Next, err
	}, between)
}

func (p *threadProbe) expectListed(limit int, want ...string) {
	got := slices.Sorted(slices.Values(idsOf(p.list(limit, nil))))
	want = slices.Sorted(slices.Values(want))
	conform.Expect(slices.Equal(got, want), "List in pages of %d gave the %d ids %.20q, want the %d ids %.20q",
		limit, len(got), got[:min(len(got), 30)], len(want), want[:min(len(want), 30)])
}

func idsOf(items []mapping.Item) []string {
	ids := make([]string, len(items))
	for i, item := range items {
		ids[i] = item.ID
	}
	return ids
}

func numbered(prefix string, count int) []string {
	names := make([]string, count)
	for i := range names {
		names[i] = fmt.Sprintf("%s%04d", prefix, i)
	}
	return names
}
