package source

import (
	"errors"
	"fmt"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/es/hits"
	"github.com/esthread/esthread/internal/es/wire"
)

// account checks a page against the total, and moves the cursor past it.
func (r *partitionRead) account(page hits.Page) (Page, error) {
	if r.total < 0 {
		if r.total = page.Total; r.total < 0 {
			return Page{}, wire.Malformed(r.operation, errors.New("it has no total"))
		}
	}
	r.fetched += int64(len(page.Docs))
	if r.fetched > r.total || len(page.Docs) == 0 && r.fetched < r.total {
		return Page{}, fmt.Errorf("%s: %w: the server counted %d documents and sent %d", r.operation, eserr.ErrIncomplete, r.total, r.fetched)
	}
	result := Page{Hits: make([]Hit, 0, len(page.Docs)), Restarted: r.restarted}
	bySeqNo, after := r.bySeqNo(), int64(-1)
	if r.cursor.After != nil {
		after = *r.cursor.After
	}
	for i := range page.Docs {
		doc := &page.Docs[i]
		if doc.Source == nil && r.search.wantsSource {
			return Page{}, fmt.Errorf("%s: %w", r.operation, hits.NoSource(*doc))
		}
		if bySeqNo && doc.SeqNo <= after {
			return Page{}, fmt.Errorf("%s: %w: document %q is out of order, with sequence number %d after %d",
				r.operation, eserr.ErrIncomplete, doc.ID, doc.SeqNo, after)
		}
		after = doc.SeqNo
		fresh, err := r.admit(doc)
		if err != nil {
			return Page{}, err
		}
		if r.partition.Vectors {
			doc.Source = hits.WithoutInference(doc.Source)
		}
		if !r.server.Typed {
			doc.Type = ""
		}
		if fresh {
			result.Hits = append(result.Hits, Hit{
				Index: doc.Index, Type: doc.Type, ID: doc.ID, Routing: doc.Routing, Source: doc.Source,
				SeqNo: doc.SeqNo, PrimaryTerm: doc.PrimaryTerm, Fields: doc.Fields, Highlight: doc.Highlight,
			})
		}
	}
	if bySeqNo {
		r.cursor.After = &after
		r.passed += int64(len(page.Docs))
	}
	r.cursor.Done = r.fetched == r.total
	r.delivered += int64(len(result.Hits))
	r.restarted, r.docs, r.lastBytes = false, page.Docs, page.Bytes
	r.size = min(hits.NextSize(r.size, len(page.Docs), page.Bytes), r.sizeLimit)
	result.Cursor = Cursor{data: r.cursor}
	return result, nil
}

// admit reports whether a document is yet to be delivered: see seen.go.
func (r *partitionRead) admit(doc *hits.Doc) (bool, error) {
	switch {
	case r.noting:
		if !r.seen.add(doc.SeqNo) {
			return false, fmt.Errorf("%s: %w: document %q is out of order: its sequence number %d has come before, or cannot be",
				r.operation, eserr.ErrIncomplete, doc.ID, doc.SeqNo)
		}
	case r.seen.has(doc.SeqNo):
		r.unmet--
		return false, nil
	case r.unmet > 0 && doc.SeqNo >= r.seen.end:
		// This may be the new version of one of those.
		return false, r.changedSinceRead(r.unmet)
	}
	return true, nil
}

// stopNoting turns to the order of sequence numbers, behind those that are all delivered.
func (r *partitionRead) stopNoting() {
	r.noting, r.passed = false, r.seen.firstMissing()
	if r.unmet = r.seen.count - r.passed; r.passed > 0 {
		r.cursor.After = new(r.passed - 1)
	}
}

func (r *partitionRead) changedSinceRead(documents int64) error {
	return fmt.Errorf("%s: %w: the server lost the search context, and %d of the %d documents read until then have changed, so some could come twice",
		r.operation, eserr.ErrIndexChanged, documents, r.delivered)
}
