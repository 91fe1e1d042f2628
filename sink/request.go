package sink

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptrace"
	"slices"
	"sync/atomic"
	"time"

	"github.com/elastic/go-elasticsearch/v8/esapi"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/es/wire"
	"github.com/esthread/esthread/internal/value/jsonscan"
)

const bulkOperation = "bulk write"

// replyFilter must keep status: an item with nothing left is removed, which shifts the others.
var replyFilter = []string{
	"items.*.status", "items.*.result", "items.*.error", "items.*.failure_store",
	"items.*._index", "items.*._id", "items.*._seq_no", "items.*._primary_term", "items.*._version",
}

// answer is the server's word on one item.
type answer struct {
	status                      int
	index                       string
	outcome                     Outcome
	seqNo, primaryTerm, version int64
	diverted                    bool
	cause                       *wire.Cause
	// id lies within the reply.
	id []byte
}

// send tries one request, and leaves an answer for each chosen entry in b.answers. It sets
// MaybeApplied on the entries if a send that has no answer may have been carried out.
func (c *Client) send(ctx context.Context, b *batch, chosen []*entry, size int) (err error) {
	ctx, finish := c.telemetry.startRequest(ctx, len(chosen), size)
	defer func() { finish(err) }()
	b.requests++
	b.bytes += int64(size)

	// A transport that retries by itself shows in the number of times that the request goes out.
	var sends atomic.Int32
	traced := httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{WroteHeaders: func() { sends.Add(1) }})
	deadline := time.Now().Add(c.config.RequestTimeout)
	limited, cancel := context.WithDeadline(traced, deadline)
	defer cancel()

	request := esapi.BulkRequest{Body: bytes.NewReader(b.bodyOf(chosen, size)), FilterPath: replyFilter}
	if c.config.Refresh {
		request.Refresh = "true"
	}
	reply, err := c.wire.Send(limited, bulkOperation, request, b.reply)
	switch {
	case err == nil:
		b.reply = reply.Body
		if b.answers, err = parseAnswers(reply.Body, b.answers[:0], len(chosen)); err != nil {
			err = wire.Malformed(bulkOperation, err)
		} else {
			realign(b.answers, chosen)
		}
	case ctx.Err() == nil && !time.Now().Before(deadline):
		// The clock is asked, since the watch for silence has the same limit and may be the first to end the try.
		err = fmt.Errorf("%s: %w: none came within %s", bulkOperation, eserr.ErrIncomplete, c.config.RequestTimeout)
	}
	b.lent = b.lent || err != nil
	if sends.Load() > 1 || err != nil && mayHaveRun(err, sends.Load()) {
		for _, e := range chosen {
			e.MaybeApplied = true
		}
	}
	return err
}

func mayHaveRun(err error, sends int32) bool {
	if refused, ok := errors.AsType[*eserr.ServerError](err); ok {
		return refused.Status >= http.StatusInternalServerError || refused.Status == http.StatusRequestTimeout
	}
	_, broken := errors.AsType[*wire.TransportError](err)
	neverConnected := broken && (dialFailed(err) || !wire.Transient(err))
	return sends > 0 || !neverConnected
}

func dialFailed(err error) bool {
	failure, ok := errors.AsType[*net.OpError](err)
	return ok && failure.Op == "dial"
}

// bodyOf copies only when the chosen entries are revised, or not neighbours.
func (b *batch) bodyOf(chosen []*entry, size int) []byte {
	span := b.lines[chosen[0].start:chosen[len(chosen)-1].end]
	if len(span) == size && !slices.ContainsFunc(chosen, func(e *entry) bool { return e.revised != nil }) {
		return span
	}
	body := make([]byte, 0, size)
	for _, e := range chosen {
		action := e.revised
		if action == nil {
			action = b.lines[e.start:e.body]
		}
		body = append(append(body, action...), b.lines[e.body:e.end]...)
	}
	return body
}

func parseAnswers(reply []byte, answers []answer, want int) ([]answer, error) {
	var lastIndex string
	d := jsonscan.NewCursor(reply)
	parseItem := func([]byte) error {
		answers = append(answers, answer{})
		a := &answers[len(answers)-1]
		if err := d.Object(func(key []byte) error { return a.parseField(&d, key, lastIndex) }); err != nil {
			return err
		}
		lastIndex = a.index
		if a.status == 0 || a.cause == nil && a.outcome == Failed && a.status < http.StatusMultipleChoices {
			return errors.New("an item lacks its status or result")
		}
		return nil
	}
	err := d.Object(func(key []byte) error {
		if string(key) != "items" {
			return d.Skip()
		}
		return d.Array(func() error {
			before := len(answers)
			if err := d.Object(parseItem); err != nil || len(answers) == before+1 {
				return err
			}
			return errors.New("an item does not have exactly one result")
		})
	})
	if err == nil {
		err = d.End()
	}
	if err == nil && len(answers) != want {
		err = fmt.Errorf("%d results for %d items", len(answers), want)
	}
	return answers, err
}

func (a *answer) parseField(d *jsonscan.Cursor, key []byte, likelyIndex string) (err error) {
	if d.Null() {
		return nil
	}
	var text []byte
	switch string(key) {
	case "status":
		var status int64
		status, err = d.Int64()
		a.status = int(status)
	case "_seq_no":
		a.seqNo, err = d.Int64()
	case "_primary_term":
		a.primaryTerm, err = d.Int64()
	case "_version":
		a.version, err = d.Int64()
	case "_index":
		text, err = d.Text()
		if a.index = likelyIndex; string(text) != likelyIndex {
			a.index = string(text)
		}
	case "_id":
		a.id, err = d.Text()
	case "result":
		text, err = d.Text()
		for outcome := Created; outcome <= Noop; outcome++ {
			if string(text) == outcome.String() {
				a.outcome = outcome
			}
		}
	case "failure_store":
		text, err = d.Text()
		a.diverted = string(text) == "used"
	case "error":
		if text, err = d.Raw(); err == nil {
			a.cause = new(wire.Cause)
			err = json.Unmarshal(text, a.cause)
		}
	default:
		err = d.Skip()
	}
	return err
}
