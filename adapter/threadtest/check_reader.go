package threadtest

import (
	"bytes"
	"slices"
	"strings"

	"github.com/esthread/esthread/adapter/thread"
	"github.com/esthread/esthread/internal/conform"
	"github.com/esthread/esthread/mapping"
)

// awkwardNames trip case folding, padding, normalisation, patterns, paths and quoting.
var awkwardNames = []string{
	"a", "A", "a ", " a", "\u00e9", "e\u0301", "1", "01", "1.0", "%", "_", "a%2Fb", "a/b", "a+b", "a b", "a,b",
	"a?b#c&d=e", ".", "..", `'); DROP TABLE items; --`, `"{\}"`, "NULL", "line\nbreak", "日本語🚀",
	strings.Repeat("long", 250) + "1", strings.Repeat("long", 250) + "2",
}

const exactProperties = `{"big":9007199254740993,"huge":123456789012345678901234567890,"zeros":1.10,"vast":1e400,` +
	`"negative":-0,"nul":"a\u0000b","lone":"\ud800","markup":"<b>&</b>","null":null,"blank":"","list":[],"object":{},` +
	`"dotted.key":[{"":1.0}]}`

func (p *threadProbe) checkLookups() {
	first, second := p.item("first", 1), p.item("second", 2)
	p.put(first, second)
	p.get()
	got := p.get("second", "never", "first", "second")
	for i, want := range []thread.Status{thread.Found, thread.Deleted, thread.Found, thread.Found} {
		conform.Expect(got[i].Status == want, "answer %d of a Get is %q, want %q", i, statusNames[got[i].Status], statusNames[want])
	}
	p.expectSame("Get", got[0].Item, second)
	p.expectSame("Get", got[2].Item, first)

	first = p.item("first", 3)
	p.put(first)
	p.expectStored(first)
	p.delete("first")
	p.expectStatus("first", thread.Deleted)
	conform.Expect(p.get(append(numbered("never", batchSize), "second")...)[batchSize].Status == thread.Found,
		"a Get of %d ids does not find the last", batchSize+1)
}

func (p *threadProbe) checkListing() {
	ids := numbered("listed", 2*pageSize)
	p.putIDs(append([]string{"deleted"}, ids...)...)
	p.delete("deleted")
	for _, limit := range []int{1, pageSize, len(ids) - 1, len(ids), batchSize} {
		p.expectListed(limit, ids...)
	}
	for _, listed := range p.list(pageSize, nil) {
		got := p.read(listed.ID)
		p.expectSame("List", listed, got)
		conform.Expect(listed.Version == got.Version, "List gave the version %q and Get %q", listed.Version, got.Version)
	}
}

func (p *threadProbe) checkListingDuringWrites() {
	ids := numbered("listed", 4*pageSize)
	p.putIDs(ids...)
	var deleted string
	listed := idsOf(p.list(pageSize, func(sofar []mapping.Item) {
		if deleted != "" || len(sofar) < 2 {
			return
		}
		deleted = sofar[0].ID
		p.delete(deleted)
		p.put(p.item(sofar[1].ID, 1))
	}))
	slices.Sort(listed)
	conform.Expect(slices.Equal(listed, ids), "a listing during a delete and an edit gave %q, want each of %q once", listed, ids)
}

func (p *threadProbe) checkAwkwardIDs() {
	for i, id := range awkwardNames {
		p.put(p.item(id, i))
	}
	for i, id := range awkwardNames {
		p.expectStored(p.item(id, i))
	}
	p.expectListed(1, awkwardNames...)
}

func (p *threadProbe) checkExactValues() {
	item := p.item("exact", 0)
	item.Properties = []byte(exactProperties)
	p.put(item)
	p.expectExact("Get", p.read(item.ID), item)
	p.expectListed(pageSize, item.ID)
	p.expectExact("List", p.list(pageSize, nil)[0], item)
}

func (p *threadProbe) expectExact(call string, got, want mapping.Item) {
	p.expectSame(call, got, want)
	// Decoding turns a lone surrogate into U+FFFD on both sides, which would hide its loss.
	conform.Expect(bytes.Contains(bytes.ToLower(got.Properties), []byte(`\ud800`)), `%s lost the escape \ud800: %s`, call, got.Properties)
}

func (p *threadProbe) checkVersions() {
	var versions []string
	for step, value := range []int{1, 2, 1, 1} {
		if step == 3 {
			p.delete("versioned")
		}
		p.put(p.item("versioned", value))
		version := p.read("versioned").Version
		conform.Expect(version == p.read("versioned").Version, "the version changed without a write")
		versions = append(versions, version)
	}
	distinct := slices.Compact(slices.Sorted(slices.Values(versions)))
	conform.Expect(slices.Equal(distinct, []string{""}) || len(distinct) == len(versions) && distinct[0] != "",
		"a put, two edits, and a delete and put gave the versions %q, want all different or all empty", versions)
}

func (p *threadProbe) checkResultsAreCopies() {
	item := p.item("kept", 1)
	p.put(item)
	scribble(p.read(item.ID))
	p.expectStored(item)
	for _, listed := range p.list(pageSize, nil) {
		scribble(listed)
	}
	p.expectStored(item)
}

func scribble(item mapping.Item) {
	clear(item.Properties)
	clear(item.Shapes)
}

func (p *threadProbe) checkSubscriptions() {
	foreign := p.foreignItem("foreign", 1)
	p.put(foreign, p.foreignItem("hidden", 1), p.item("own", 1))
	p.expectStatus(foreign.ID, thread.Unsubscribed)
	p.expectListed(1, "own")

	p.subscribe(foreign.ID)
	p.expectStored(foreign)
	p.expectListed(1, "own", foreign.ID)

	p.unsubscribe(foreign.ID)
	p.expectStatus(foreign.ID, thread.Unsubscribed)
	p.expectListed(1, "own")
	p.delete(foreign.ID)
	p.expectStatus(foreign.ID, thread.Deleted)
}
