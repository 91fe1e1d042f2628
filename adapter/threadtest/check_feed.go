package threadtest

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"github.com/esthread/esthread/adapter/thread"
	"github.com/esthread/esthread/internal/conform"
	"github.com/esthread/esthread/mapping"
)

// overtakeTime is how long a transaction is held open for another to pass it. A store that makes
// the other wait passes the check after this time.
const overtakeTime = 300 * time.Millisecond

// follower reads a feed and gathers what it names.
type follower struct {
	probe    *threadProbe
	cursor   string
	except   string
	versions map[string]string
	links    map[mapping.Link]bool
}

func (p *threadProbe) follow() *follower {
	f := &follower{probe: p, versions: map[string]string{}, links: map[mapping.Link]bool{}}
	f.catchUp()
	conform.Expect(len(f.versions)+len(f.links) == 0, "Changes with an empty cursor named changes, want only the position")
	return f
}

func (f *follower) catchUp() {
	for count, more := 1, true; more; count++ {
		page, err := f.probe.feed.Changes(f.probe.ctx, thread.ChangesRequest{Cursor: f.cursor, Limit: pageSize, Except: f.except})
		conform.Succeed("Changes", err)
		conform.Expect(!page.Expired, "Changes calls its own new cursor %q expired", f.cursor)
		conform.Expect(page.Cursor != "", "Changes gave no cursor")
		conform.Expect(utf8.ValidString(page.Cursor), "the cursor %q of Changes is not UTF-8", page.Cursor)
		size := len(page.Items) + len(page.Links)
		conform.Expect(size <= pageSize, "Changes gave %d entries for a limit of %d", size, pageSize)
		conform.Expect(count < mostPages, "Changes has not ended after %d pages", count)
		for _, changed := range page.Items {
			f.versions[changed.ID] = changed.Version
		}
		for _, link := range page.Links {
			f.links[link] = true
		}
		f.cursor, more = page.Cursor, page.More
	}
}

// expectNamed catches up, checks what the feed has named since the last call, and forgets it.
func (f *follower) expectNamed(after string, ids []string, links ...mapping.Link) {
	f.catchUp()
	for i, lookup := range f.probe.get(ids...) {
		version, named := f.versions[ids[i]]
		conform.Expect(named, "after %s the feed does not name %q, only %q", after, ids[i], slices.Sorted(maps.Keys(f.versions)))
		conform.Expect(version == "" || version == lookup.Item.Version,
			"after %s the feed last gave %q the version %q, and Get gives %q", after, ids[i], version, lookup.Item.Version)
	}
	for _, link := range links {
		conform.Expect(f.links[link], "after %s the feed does not name the link %q", after, link)
	}
	clear(f.versions)
	clear(f.links)
}

func (p *threadProbe) checkFeed() {
	f := p.follow()
	start := f.cursor
	ids := numbered("fed", 3*pageSize+1)
	p.putIDs(ids...)
	f.expectNamed("puts", ids)
	f.cursor = start
	f.expectNamed("going back to an earlier cursor", ids)
	p.put(p.item(ids[0], 1))
	f.expectNamed("an edit", ids[:1])
	p.delete(ids[0])
	f.expectNamed("a delete", ids[:1])
	if p.writer == nil {
		return
	}
	// One transaction that is larger than a page.
	changes := []thread.Change{{After: new(p.item(ids[0], 2))}, {Before: new(p.read(ids[1]))}}
	for _, id := range ids[2:] {
		changes = append(changes, thread.Change{Before: new(p.read(id)), After: new(p.item(id, 2))})
	}
	p.apply(changes...)
	f.expectNamed("Apply", ids)
}

// checkOrigins demands only what a feed must still name, since it may ignore origins.
func (p *threadProbe) checkOrigins() {
	create := func(origin string, ids ...string) {
		request := thread.ApplyRequest{Origin: origin}
		for _, id := range ids {
			request.Changes = append(request.Changes, thread.Change{After: new(p.item(id, 0))})
		}
		_, err := p.writer.Apply(p.ctx, request)
		conform.Succeed("Apply", err)
	}
	ours, everything := p.follow(), p.follow()
	ours.except = "run"
	p.putIDs("before")
	create("run", "first", "edited", "deleted")
	create("another run", "other")
	create("", "unnamed")
	create("run", "second")
	p.putIDs("between")
	create("run", "third")
	p.put(p.item("edited", 1))
	p.delete("deleted")
	others := []string{"before", "other", "unnamed", "between", "edited", "deleted"}
	ours.expectNamed("writes around those of the origin in Except", others)
	everything.expectNamed("writes with an origin that is not in Except", append(others, "first", "second", "third"))
}

func (p *threadProbe) checkFeedOfLinks() {
	p.putIDs("hub", "from", "to")
	links := []mapping.Link{linkOf("from", "to"), linkOf("from", "hub"), linkOf("hub", "to"), linkOf("hub", "hub")}
	f := p.follow()
	p.link(links...)
	f.expectNamed("adding links", nil, links...)
	p.unlink(links[0])
	f.expectNamed("removing a link", nil, links[0])
	p.delete("hub")
	f.expectNamed("deleting a linked item", []string{"hub"}, links[1:]...)
}

func (p *threadProbe) checkFeedOfSubscriptions() {
	const id = "passing"
	p.putIDs(id, "to")
	var links []mapping.Link
	if p.linker != nil {
		links = append(links, linkOf(id, "to"))
		p.link(links...)
	}
	f := p.follow()
	p.put(p.foreignItem(id, 0))
	f.expectNamed("a change of owner", []string{id}, links...)
	p.subscribe(id)
	f.expectNamed("starting a subscription", []string{id}, links...)
	p.unsubscribe(id)
	f.expectNamed("ending a subscription", []string{id}, links...)
}

func (p *threadProbe) checkForeignCursor() {
	page, err := p.feed.Changes(p.ctx, thread.ChangesRequest{Cursor: "a cursor of another store", Limit: pageSize})
	conform.Succeed("Changes", err)
	conform.Expect(page.Expired, "Changes does not call a cursor that it never gave expired")
}

func (p *threadProbe) putID(id string) string {
	p.putIDs(id)
	return id
}

func (p *threadProbe) checkFeedDuringWrites() {
	p.raceFeed(func(n int) string { return p.putID(fmt.Sprint("racing-", n)) })
}

// raceFeed reads the feed while several writers put items, which are numbered from 1.
func (p *threadProbe) raceFeed(put func(n int) (id string)) {
	const each = 15
	f := p.follow()
	ids := make([]string, workers*each)
	var finished atomic.Int32
	conform.Together(workers+1, func(worker int) {
		if worker < workers {
			defer finished.Add(1)
			for n := worker * each; n < (worker+1)*each; n++ {
				ids[n] = put(n + 1)
			}
			return
		}
		for finished.Load() < workers {
			f.catchUp()
			time.Sleep(time.Millisecond)
		}
	})
	f.expectNamed(fmt.Sprintf("%d writers at once", workers), ids)
}

func (p *threadProbe) checkLateCommit() {
	p.overtake(func() string { return p.putID("early") }, func(wait func()) string {
		conform.Succeed("Host.PutLate", p.host.PutLate(p.ctx, p.item("late", 0), wait))
		return "late"
	})
}

// overtake has one item put, and the feed read, while another's transaction is open.
func (p *threadProbe) overtake(put func() (id string), putLate func(wait func()) (id string)) {
	f, ids := p.follow(), make([]string, 2)
	begun, overtaken := make(chan struct{}), make(chan struct{})
	begin := sync.OnceFunc(func() { close(begun) })
	conform.Together(2, func(worker int) {
		if worker == 1 {
			defer close(overtaken)
			<-begun
			ids[worker] = put()
			f.catchUp()
			return
		}
		defer begin()
		waited := false
		ids[worker] = putLate(func() {
			waited = true
			begin()
			select {
			case <-overtaken:
			case <-time.After(overtakeTime):
			}
		})
		conform.Expect(waited, "PutLate did not call wait")
	})
	f.expectNamed("a transaction that began first and committed last", ids)
}
