package threadtest

import (
	"fmt"
	"slices"

	"github.com/esthread/esthread/adapter/thread"
	"github.com/esthread/esthread/internal/conform"
	"github.com/esthread/esthread/internal/storerule"
	"github.com/esthread/esthread/mapping"
)

func linkOf(source, target string) mapping.Link {
	return mapping.Link{Source: source, Name: "Contains", Target: target}
}

func (p *threadProbe) expectLinkChanges(remove bool, want thread.Outcome, links ...mapping.Link) {
	changes := make([]thread.LinkChange, len(links))
	for i, link := range links {
		changes[i] = thread.LinkChange{Link: link, Remove: remove}
	}
	results, err := p.linker.ApplyLinks(p.ctx, thread.ApplyLinksRequest{Changes: changes})
	answered("ApplyLinks", len(changes), len(results), err)
	for i, result := range results {
		expectOutcome(fmt.Sprintf("the change of link %.40q with Remove %t", links[i], remove), result, want)
	}
}

func (p *threadProbe) link(links ...mapping.Link) {
	p.expectLinkChanges(false, thread.Applied, links...)
}
func (p *threadProbe) unlink(links ...mapping.Link) {
	p.expectLinkChanges(true, thread.Applied, links...)
}

func (p *threadProbe) expectLinkStatus(want thread.Status, links ...mapping.Link) {
	statuses, err := p.linker.GetLinks(p.ctx, links)
	answered("GetLinks", len(links), len(statuses), err)
	for i, got := range statuses {
		conform.Expect(got == want, "GetLinks of %.40q is %q, want %q", links[i], statusNames[got], statusNames[want])
	}
}

func (p *threadProbe) expectLinksListed(between func([]mapping.Link), want ...mapping.Link) {
	got := pages("ListLinks", pageSize, func(request thread.PageRequest) ([]mapping.Link, string, error) {
		page, err := p.linker.ListLinks(p.ctx, request)
		return page.Links, page.Next, err
	}, between)
	slices.SortFunc(got, storerule.CompareLinks)
	want = slices.SortedFunc(slices.Values(want), storerule.CompareLinks)
	conform.Expect(slices.Equal(got, want), "ListLinks gave %.20q, want %.20q", got, want)
}

func (p *threadProbe) checkLinks() {
	p.putIDs("a", "ab", "b", "bb")
	version := p.read("a").Version
	// The first two read alike when their parts are joined.
	links := []mapping.Link{{Source: "a", Name: "b", Target: "b"}, {Source: "ab", Target: "b"}, linkOf("a", "a")}
	for _, name := range awkwardNames {
		links = append(links, mapping.Link{Source: "a", Name: name, Target: "bb"})
	}
	p.expectLinkStatus(thread.Deleted, links...)
	p.link(links...)
	p.link(links[0])
	p.expectLinkStatus(thread.Found, links...)
	p.expectLinkStatus(thread.Deleted, mapping.Link{Source: "b", Name: "b", Target: "a"})
	conform.Expect(p.read("a").Version == version, "adding a link changed the version of its source")

	p.put(p.item("a", 1))
	var removed []mapping.Link
	p.expectLinksListed(func(sofar []mapping.Link) {
		removed = slices.Clone(sofar[:min(1, len(sofar))])
		p.unlink(removed...)
	}, links...)
	p.expectLinkStatus(thread.Deleted, removed...)
	p.expectLinksListed(nil, slices.DeleteFunc(links, func(link mapping.Link) bool { return slices.Contains(removed, link) })...)
	p.link(removed...)
	p.expectLinkStatus(thread.Found, removed...)
}

func (p *threadProbe) checkLinksOfDeletedItems() {
	p.putIDs("hub", "from", "to")
	inward, outward, apart := linkOf("from", "hub"), linkOf("hub", "to"), linkOf("from", "to")
	p.link(inward, outward, apart)
	p.delete("hub")
	p.expectLinkStatus(thread.Deleted, inward, outward)
	p.unlink(inward, outward)
	p.expectLinkChanges(false, thread.Rejected, outward)
	p.putIDs("hub")
	p.expectLinksListed(nil, apart)
	if p.writer != nil {
		p.expectChange("a delete", new(p.read("to")), nil, thread.Applied)
		p.expectLinksListed(nil)
	}
}

func (p *threadProbe) checkUnseenLinks() {
	p.put(p.item("own", 0), p.foreignItem("foreign", 0))
	outward, inward := linkOf("own", "foreign"), linkOf("foreign", "own")
	p.expectLinkChanges(false, thread.Rejected, inward)
	p.subscribe("foreign")
	p.link(outward, inward)
	p.expectLinksListed(nil, outward, inward)

	p.unsubscribe("foreign")
	p.expectLinkChanges(true, thread.Rejected, inward)
	p.expectLinkStatus(thread.Unsubscribed, inward)
	p.expectLinkStatus(thread.Found, outward)
	p.expectLinksListed(nil, outward)
}
