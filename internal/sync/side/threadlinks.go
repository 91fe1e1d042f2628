package side

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/esthread/esthread/adapter/thread"
	"github.com/esthread/esthread/internal/lists"
	"github.com/esthread/esthread/internal/sync/ledger"
	"github.com/esthread/esthread/mapping"
)

// ListLinks gives a page of the links that the channel sees.
func (t *Thread) ListLinks(ctx context.Context, request thread.PageRequest) (thread.LinkPage, error) {
	page, err := t.config.Linker.ListLinks(ctx, request)
	if err != nil {
		return page, fmt.Errorf("list the thread's links: %w", ledger.FromHost(err))
	}
	return page, nil
}

// GetLinks looks up links.
func (t *Thread) GetLinks(ctx context.Context, links []mapping.Link) ([]thread.Status, error) {
	if len(links) == 0 {
		return nil, nil
	}
	statuses, err := t.config.Linker.GetLinks(ctx, links)
	unknown := func(status thread.Status) bool { return status < thread.Found || status > thread.Unsubscribed }
	if err == nil && slices.ContainsFunc(statuses, unknown) {
		err = errors.New("an answer has no status")
	}
	if err := answered("get links", len(links), len(statuses), err); err != nil {
		return nil, err
	}
	return statuses, nil
}

// LinkWrite adds or removes a link. Source and Target are what its ends were when they were read.
type LinkWrite struct {
	thread.LinkChange
	Source, Target thread.Status
}

// LinkWritten answers a link's write.
type LinkWritten struct {
	Fate Fate
	Err  error
}

// WriteLinks is [Thread.Write] for links.
func (t *Thread) WriteLinks(ctx context.Context, writes []LinkWrite, origin string) ([]LinkWritten, error) {
	if len(writes) == 0 {
		return nil, nil
	}
	changes := lists.Map(writes, func(write LinkWrite) thread.LinkChange { return write.LinkChange })
	results, err := t.config.Linker.ApplyLinks(ctx, thread.ApplyLinksRequest{Changes: changes, Origin: origin})
	if outage := answered("apply links", len(changes), len(results), err); outage != nil {
		return t.readBackLinks(ctx, writes, outage)
	}
	written := make([]LinkWritten, len(writes))
	var ends []string
	for i, result := range results {
		written[i].Fate = Applied
		if result.Outcome != thread.Applied {
			written[i] = LinkWritten{Fate: Refused, Err: fmt.Errorf("the thread rejected the link: %s", result.Reason)}
			ends = append(ends, writes[i].Link.Source, writes[i].Link.Target)
		}
	}
	now, err := t.Get(ctx, ends)
	if err != nil {
		return written, err
	}
	for i, write := range writes {
		// A link that is rejected because an end has gone since it was read has only lost a race.
		endMoved := now[write.Link.Source].Status != write.Source || now[write.Link.Target].Status != write.Target
		if written[i].Fate == Refused && endMoved {
			written[i] = LinkWritten{Fate: Raced}
		}
	}
	return written, nil
}

// readBackLinks returns the outage unless every write has landed in spite of it.
func (t *Thread) readBackLinks(
	ctx context.Context, writes []LinkWrite, outage error,
) (written []LinkWritten, err error) {
	statuses, _ := t.GetLinks(ctx, lists.Map(writes, func(write LinkWrite) mapping.Link { return write.Link }))
	for i, write := range writes {
		if statuses != nil && (statuses[i] == thread.Deleted) == write.Remove {
			written = append(written, LinkWritten{Fate: Applied})
		} else {
			written, err = append(written, LinkWritten{Fate: Lost, Err: outage}), outage
		}
	}
	return written, err
}
