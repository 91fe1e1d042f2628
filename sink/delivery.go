package sink

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/cenkalti/backoff/v4"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/es/retry"
	"github.com/esthread/esthread/internal/es/wire"
)

// delivery takes one batch through as many requests as it needs.
type delivery struct {
	client  *Client
	batch   *batch
	pending []*entry
	// pauses start anew whenever an item gets through.
	pauses backoff.BackOff
	// sizeLimit shrinks while we look for the item or size that fails whole requests.
	sizeLimit int
	cutBefore bool
	// lastFailure is kept to explain an end of the context.
	lastFailure error
	outage      error
}

// deliver settles every entry of b. If it had to give up on the server, it returns the reason.
func (c *Client) deliver(ctx context.Context, b *batch, pauses backoff.BackOff) error {
	d := delivery{client: c, batch: b, pauses: pauses, sizeLimit: c.config.BatchBytes}
	d.pending = make([]*entry, len(b.entries))
	for i := range b.entries {
		d.pending[i] = &b.entries[i]
	}
	chosen := make([]*entry, 0, len(d.pending))
	for d.dropSettled() {
		if ctx.Err() != nil {
			d.giveUp(d.interruption(ctx))
			break
		}
		var size int
		chosen, size = d.choose(chosen[:0])
		if err := c.send(ctx, b, chosen, size); err != nil {
			d.requestFailed(ctx, chosen, size, err)
		} else {
			c.ceiling.accepted(size)
			d.requestAnswered(ctx, chosen)
		}
	}
	c.telemetry.countResults(ctx, b.entries)
	return d.outage
}

// abandon fails b without sending it.
func (c *Client) abandon(ctx context.Context, b *batch, reason error) {
	for i := range b.entries {
		if e := &b.entries[i]; !e.settled {
			e.fail(reason)
		}
	}
	c.telemetry.countResults(ctx, b.entries)
}

func (d *delivery) dropSettled() (anyLeft bool) {
	d.pending = slices.DeleteFunc(d.pending, func(e *entry) bool { return e.settled })
	return len(d.pending) > 0
}

// choose picks the entries of the next request. The server can put off one write and apply the
// next, so two writes of an id travel together only if the later makes the earlier irrelevant.
func (d *delivery) choose(chosen []*entry) (_ []*entry, size int) {
	limit := min(d.sizeLimit, d.client.ceiling.bytes())
	lastOfID := d.batch.lastOfID
	clear(lastOfID)
	for _, e := range d.pending {
		if len(chosen) > 0 && size+e.size() > limit {
			break
		}
		if !e.generatedID {
			if earlier, seen := lastOfID[e.id]; seen && (earlier == nil || !supersedes(e, earlier)) {
				lastOfID[e.id] = nil // All later writes of this id wait too.
				continue
			}
			lastOfID[e.id] = e
		}
		chosen = append(chosen, e)
		size += e.size()
	}
	return chosen, size
}

func supersedes(later, earlier *entry) bool {
	return later.replaces() && earlier.replaces() &&
		later.index == earlier.index && later.routing == earlier.routing && later.pipeline == earlier.pipeline
}

func (d *delivery) requestAnswered(ctx context.Context, chosen []*entry) {
	d.sizeLimit += min(d.sizeLimit, d.client.config.BatchBytes-d.sizeLimit)
	var putOff, conflicts []*entry
	for i, e := range chosen {
		e.take(&d.batch.answers[i])
		switch {
		case !e.settled:
			putOff = append(putOff, e)
		case e.generatedID && e.id != "" && refusesIDs(e.Err):
			e.revise(Create, "") // There the id follows from the content, so a repeat is still a conflict.
		case e.Err != nil && errors.Is(e.Err, eserr.ErrConflict):
			conflicts = append(conflicts, e)
		}
	}
	d.client.explainConflicts(ctx, d.batch, conflicts)
	if len(putOff) < len(chosen) {
		d.pauses.Reset()
	}
	if len(putOff) == 0 {
		return
	}
	d.lastFailure = putOff[0].Err
	settleSuperseded(chosen)
	failUnrepeatable(putOff)
	switch putOff = slices.DeleteFunc(putOff, func(e *entry) bool { return e.settled }); {
	case len(putOff) == 0:
	case d.pause(ctx):
		repeatOvertakers(chosen)
	default:
		for _, e := range putOff {
			e.fail(e.Err)
		}
	}
}

// settleSuperseded keeps a retry from undoing a later write of the same request.
func settleSuperseded(chosen []*entry) {
	type document struct{ sentID, index, id string }
	written := map[document]bool{}
	for _, e := range slices.Backward(chosen) {
		switch answered := (document{e.id, e.Index, e.ID}); {
		case e.Outcome != Failed:
			written[answered] = true
		case !e.settled && written[answered] && e.replaces():
			e.succeed(Superseded)
		}
	}
}

// repeatOvertakers sends a write again behind an earlier one of its id that was put off. The answers
// named two places, as under a pipeline, so only the retry will show whether they are one document.
func repeatOvertakers(chosen []*entry) {
	putOff := map[string]error{}
	for _, e := range chosen {
		switch {
		case e.generatedID || e.id == "":
		case !e.settled:
			putOff[e.id] = e.Err
		case e.Outcome != Failed && putOff[e.id] != nil:
			e.Result = Result{Tag: e.Tag, Action: e.Action, Index: e.Index, ID: e.ID, Err: putOff[e.id], MaybeApplied: true}
			e.settled = false
		}
	}
}

// failUnrepeatable fails the scripts that may have run: a second run could count twice.
func failUnrepeatable(entries []*entry) {
	for _, e := range entries {
		if !e.settled && e.scripted && !e.conditional && e.MaybeApplied {
			e.fail(fmt.Errorf("%w (the script may have run, so it is not sent again)", e.Err))
		}
	}
}

func (d *delivery) requestFailed(ctx context.Context, chosen []*entry, size int, err error) {
	if ctx.Err() != nil {
		return
	}
	d.lastFailure = err
	for _, e := range chosen {
		e.Err = err
	}
	failUnrepeatable(chosen)
	_, broken := errors.AsType[*wire.TransportError](err)
	switch {
	case blamesContent(err):
		d.narrow(chosen, size, err)
	case !wire.Transient(err):
		d.giveUp(err)
	case broken && !dialFailed(err) && d.client.wire.Retry.Retries > 0:
		d.connectionCut(ctx, chosen, size, err)
	case !d.pause(ctx):
		d.giveUp(err)
	}
}

// blamesContent reports whether the request's size, or one of its items, had it refused whole.
func blamesContent(err error) bool {
	refused, ok := errors.AsType[*eserr.ServerError](err)
	return ok && (refused.Status == http.StatusRequestEntityTooLarge || refused.Status == http.StatusBadRequest && refused.Type != "")
}

// narrow halves a refused request until the item to blame stands alone.
func (d *delivery) narrow(chosen []*entry, size int, err error) {
	if len(chosen) > 1 {
		d.sizeLimit = size / 2
		if errors.Is(err, eserr.ErrTooLarge) {
			d.client.ceiling.refused(size)
		}
		return
	}
	if refused, ok := errors.AsType[*eserr.ServerError](err); ok {
		own := *refused
		own.Operation = fmt.Sprintf("%s (%d bytes)", chosen[0].describe(), size)
		err = &own
	}
	chosen[0].reject(err)
}

// connectionCut handles what may be an outage, or a server's way of refusing a large request. From
// the second cut on it halves the request, and only a lone item uses up the retries.
func (d *delivery) connectionCut(ctx context.Context, chosen []*entry, size int, err error) {
	if d.cutBefore && len(chosen) > 1 {
		d.sizeLimit = size / 2
		return
	}
	d.cutBefore = true
	if d.pause(ctx) {
		return
	}
	// Smaller items get one more try each, so an outage ends after a few.
	for _, e := range d.pending {
		if !e.settled && e.size() >= size {
			e.fail(fmt.Errorf("%w (the server is down, or closes the connection on a request of %d bytes)", err, size))
		}
	}
}

// pause waits before a retry, or until ctx ends. It reports false if the retries are used up.
func (d *delivery) pause(ctx context.Context) bool {
	delay := d.pauses.NextBackOff()
	if delay == backoff.Stop {
		return false
	}
	if d.client.wire.Retry.Tell(d.lastFailure, delay); !retry.Wait(ctx, delay) {
		return false
	}
	d.client.telemetry.retries.Add(ctx, 1)
	return true
}

func (d *delivery) giveUp(err error) {
	d.outage = err
	for _, e := range d.pending {
		if !e.settled {
			e.fail(err)
		}
	}
}

func (d *delivery) interruption(ctx context.Context) error {
	if d.lastFailure != nil {
		return fmt.Errorf("%s: %w, after: %s", bulkOperation, context.Cause(ctx), d.lastFailure.Error())
	}
	return fmt.Errorf("%s: %w", bulkOperation, context.Cause(ctx))
}
