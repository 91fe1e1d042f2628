package source

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/es/hits"
	"github.com/esthread/esthread/internal/es/wire"
)

// pager is a search context on the server: a point in time or a scroll.
type pager interface {
	// fetch gives the next page, of about size hits. The first has the total.
	fetch(ctx context.Context, size int) (hits.Page, error)
	// repeatable reports whether fetch may be called again after failing in this way.
	repeatable(err error) bool
	keepAlive(ctx context.Context)
	release(ctx context.Context) error
}

// partitionRead walks a partition, and holds every page to account. It belongs to one goroutine.
type partitionRead struct {
	*Reader
	partition partition
	search    search
	operation string
	// exactlyOnce makes it an error to carry on where a document could come twice.
	exactlyOnce bool
	useScroll   bool
	server      wire.Server

	cursor    cursor
	restarted bool
	// passed counts the documents up to the cursor.
	delivered, passed int64

	// noting says that the shard is read in storage order, with its delivered hits in seen. Afterwards,
	// unmet counts those of them that lie ahead.
	noting bool
	seen   seen
	unmet  int64

	// size is the next page's, and sizeLimit the largest that may be asked for.
	size, sizeLimit int
	// sized says that the size needs no more samples: see [partitionRead.sizeBySamples].
	sized     bool
	lastBytes int
	docs      []hits.Doc

	pager pager
	// total is the number of matches in the pager's context, or -1 before its first page.
	total, fetched int64
}

func (r *Reader) newPartitionRead(request Request, p partition, from cursor) (*partitionRead, error) {
	s, err := request.parse()
	switch {
	case err != nil:
		return nil, err
	case p.Version == 0:
		return nil, invalid("the partition is empty; get one from Partitions or Changes")
	case from.Version != 0 && from.Partition != p.fingerprint():
		return nil, invalid("the cursor belongs to another partition than %s, or to an earlier index of that name", p)
	case len(s.sort) > 0 && p.Index != "":
		return nil, invalid("a sort cannot be kept across partitions, and %s is one of several", p)
	}
	size := cmp.Or(r.pageSize, s.size, defaultPageSize)
	read := &partitionRead{
		Reader: r, partition: p, search: s, operation: "read " + p.String(),
		useScroll: r.scroll || p.Slice != nil,
		cursor:    cursor{Version: formatVersion, Partition: p.fingerprint(), After: from.After},
		restarted: from.Version != 0 && from.After == nil,
		size:      min(size, hits.FirstSize), sizeLimit: size,
	}
	return read, nil
}

// bySeqNo reports whether hits come in the order of their sequence numbers, which outlives a context.
func (r *partitionRead) bySeqNo() bool {
	return r.partition.Shard != nil && !r.partition.NoSeqNo && (r.cursor.After != nil || !r.useScroll && !r.search.storageOrder && !r.noting)
}

// withoutCursors is for a caller that wants each document exactly once, and will not resume.
func (r *partitionRead) withoutCursors() {
	r.exactlyOnce = true
	// Changes are few and scattered, so storage order gains them nothing.
	r.noting = r.bySeqNo() && r.partition.Range == nil
}

// body is what all pages of a context ask for.
func (r *partitionRead) body(filters ...json.RawMessage) object {
	body := maps.Clone(r.search.rest)
	body["query"] = r.search.filtered(append(r.partition.filters(), filters...))
	if !r.partition.NoSeqNo {
		body["seq_no_primary_term"] = json.RawMessage("true")
	}
	if r.partition.Vectors && r.search.wantsSource {
		askForVectors(body)
	}
	return body
}

func (r *partitionRead) next(ctx context.Context) (Page, error) {
	started := time.Now()
	var err error
	if r.server, err = r.client.Server(ctx); err != nil {
		return Page{}, err
	}
	if r.server.Typed {
		r.useScroll, r.noting = true, false // It has no point in time.
	}
	var (
		page  hits.Page
		tries int
	)
	err = r.client.Retry.Do(ctx, r.transient, func() (err error) {
		for {
			if tries++; tries > 1 {
				r.telemetry.retries.Add(ctx, 1)
			}
			if page, err = r.fetch(ctx); err == nil || !r.adapt(ctx, err) {
				return err
			}
		}
	})
	if err != nil {
		return Page{}, r.explain(ctx, err)
	}
	r.telemetry.page(ctx, started, len(page.Docs), page.Bytes)
	return r.account(page)
}

func (r *partitionRead) fetch(ctx context.Context) (hits.Page, error) {
	if r.pager == nil {
		if err := r.open(ctx); err != nil {
			r.release(ctx)
			return hits.Page{}, err
		}
	}
	page, err := r.pager.fetch(ctx, r.size)
	if err == nil && r.total < 0 && r.noting && page.Aggregations != nil && !historyFits(page.Aggregations) {
		return hits.Page{}, errLongHistory
	}
	if err == nil && r.total < 0 {
		// Asked after the context is open, so that the answer holds for what is read.
		if err = r.confirm(ctx, r.partition); err != nil {
			r.release(ctx)
		}
	}
	return page, err
}

func (r *partitionRead) open(ctx context.Context) error {
	r.total, r.fetched = -1, 0
	var unread []json.RawMessage
	if after := r.cursor.After; after != nil {
		unread = append(unread, seqRange{After: *after, Through: math.MaxInt64}.filter())
	}
	if r.useScroll {
		if err := r.sizeBySamples(ctx, r.body(unread...)); err != nil {
			return err
		}
		r.pager = newScroll(r, r.body(unread...))
		return nil
	}
	pit, err := openPointInTime(ctx, r, r.body(unread...))
	if pit != nil {
		r.pager = pit
	}
	if err != nil || !r.exactlyOnce || r.cursor.After == nil {
		return err
	}
	// An update moves a document past the cursor, where it would be read again.
	unchanged, err := pit.count(ctx, r.body(seqRange{After: -1, Through: *r.cursor.After}.filter()))
	if err == nil && unchanged != r.passed {
		return r.changedSinceRead(max(r.passed-unchanged, unchanged-r.passed))
	}
	return err
}

// adapt changes course after a failure that another way of asking avoids, and reports whether to ask
// again at once. Each change can be made only so often.
func (r *partitionRead) adapt(ctx context.Context, err error) bool {
	canResize := r.size > 1 && (!r.useScroll || r.fetched == 0)
	switch {
	case errors.Is(err, eserr.ErrTooLarge) && canResize:
		r.size, r.sized = max(r.size/8, 1), true
	case errors.Is(err, eserr.ErrInvalid) && strings.Contains(err.Error(), "index.max_result_window") && canResize:
		r.size /= 2
		r.sizeLimit, r.sized = r.size, true
	case errors.Is(err, eserr.ErrForbidden) && !r.useScroll && r.delivered == 0:
		// Rights on an alias alone allow a scroll through it, but no point in time.
		r.logger.InfoContext(ctx, "a point in time is not allowed, so the read scrolls", "partition", r.partition.String())
		r.release(ctx)
		r.useScroll, r.noting = true, false
	case errors.Is(err, errLongHistory):
		r.release(ctx)
		r.stopNoting()
	case contextLost(err) && r.canReopen():
		used := r.fetched > 0
		r.release(ctx)
		if r.fetched = 0; r.noting && r.delivered > 0 {
			r.stopNoting()
		}
		return used
	default:
		return false
	}
	return true
}

func (r *partitionRead) canReopen() bool {
	return r.delivered == 0 || r.noting || r.bySeqNo() && !r.useScroll
}

func (r *partitionRead) transient(err error) bool {
	if contextLost(err) {
		return r.canReopen()
	}
	return wire.Transient(err) && (r.pager == nil || r.pager.repeatable(err))
}

// contextLost reports whether a search context has expired, or its node has left.
func contextLost(err error) bool {
	refusal, ok := errors.AsType[*eserr.ServerError](err)
	if ok && refusal.Type == "illegal_state_exception" {
		return strings.Contains(refusal.Reason, "node")
	}
	if ok && strings.Contains(refusal.Reason, "Search rejected due to missing shards") {
		return true // Elasticsearch says so of a point in time, though the shard has another copy.
	}
	return ok && slices.Contains([]string{
		"search_context_missing_exception", "search_context_missing_nodes_exception", "no_shard_available_action_exception",
		"node_not_connected_exception", "node_disconnected_exception", "node_closed_exception",
	}, refusal.Type)
}

func (r *partitionRead) explain(ctx context.Context, err error) error {
	switch {
	case r.fetched == 0 && (errors.Is(err, hits.ErrNoShard) || errors.Is(err, eserr.ErrInvalid) && r.pager == nil):
		// This is how the servers answer for a shard that its index no longer has.
		if change := r.confirm(ctx, r.partition); errors.Is(change, eserr.ErrIndexChanged) {
			return change
		}
	case contextLost(err) && !r.canReopen():
		return fmt.Errorf("%w: the server lost the search context (its keep-alive is %v), and a read in this order cannot carry on without it: %w",
			eserr.ErrIncomplete, r.keepAlive, err)
	case r.useScroll && r.fetched > 0 && wire.Transient(err) && !r.transient(err):
		return fmt.Errorf("%w: a scroll cannot repeat a lost page: %w", eserr.ErrIncomplete, err)
	}
	return err
}

// buffer has room for a page like the last. Each page gets its own, because its hits point into it.
func (r *partitionRead) buffer() []byte {
	return make([]byte, 0, min(r.lastBytes+r.lastBytes/8, 2*hits.TargetBytes)+2048)
}

// releaseGrace bounds how long a read that is over may go on tidying up.
const releaseGrace = 5 * time.Second

func (r *partitionRead) release(ctx context.Context) {
	if r.pager == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), releaseGrace)
	defer cancel()
	err := r.pager.release(ctx)
	if wire.Transient(err) {
		err = r.pager.release(ctx)
	}
	if refusal, ok := errors.AsType[*eserr.ServerError](err); err != nil && (!ok || refusal.Status != http.StatusNotFound) {
		r.logger.WarnContext(ctx, "a search context was not released, and stays until its keep-alive ends", "error", err)
	}
	r.pager = nil
}

// lingering outlives ctx by a moment. A request that opens a context needs it: only its reply has the
// id to release.
func lingering(ctx context.Context) (context.Context, context.CancelFunc) {
	const moment = time.Second
	late, cancel := context.WithCancel(context.WithoutCancel(ctx))
	if ctx.Err() != nil {
		cancel()
	}
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(moment, cancel) })
	return late, func() {
		stop()
		cancel()
	}
}
