package hits

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-faster/jx"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/es/wire"
)

const getOperation = "get documents"

// Ref names a document to get.
type Ref struct {
	Index, ID, Routing string
	// Type is for an index that has several.
	Type string
	// NoSource asks only whether the document exists, and for its version.
	NoSource bool
	// Vectors asks for the vector fields too. Set it only for an index that can leave them out.
	Vectors bool
}

// Result answers a Ref. The document is known to be absent only if Found is false and Err is nil.
type Result struct {
	Doc
	Found bool
	// Err is this document's own failure, such as [eserr.ErrIndexNotFound].
	Err error
}

// Get fetches documents in real time, and answers in the order of refs. It retries the request, and
// documents whose shard was unavailable. It sizes its requests by bytes, and splits one that is too large.
func Get(ctx context.Context, client *wire.Client, refs []Ref) ([]Result, error) {
	g := getter{client: client, refs: refs, results: make([]Result, len(refs))}
	pending := make([]int, 0, len(refs))
	for i, ref := range refs {
		if ref.Index == "" || ref.ID == "" || !utf8.ValidString(ref.Index) || !utf8.ValidString(ref.ID) || !utf8.ValidString(ref.Routing) {
			g.fail(i, fmt.Errorf("%s: %w: the index and the id must be text, and not empty", ref.operation(), eserr.ErrInvalid))
			continue
		}
		pending = append(pending, i)
	}
	for len(pending) > 0 {
		count := g.fitting(pending)
		if err := g.get(ctx, pending[:count]); err != nil {
			return nil, err
		}
		pending = pending[count:]
	}
	return g.results, nil
}

// mostSources is the most that one request asks for, however small they are.
const mostSources = 5000

func (g getter) size() int { return cmp.Or(int(g.client.GetSize.Load()), FirstSize) }

// fitting says how many of the first positions go into one request.
func (g getter) fitting(pending []int) int {
	sources, size := 0, g.size()
	for count, i := range pending {
		if !g.refs[i].NoSource {
			sources++
		}
		if sources > size {
			return count
		}
	}
	return len(pending)
}

// learn sizes later requests by the reply to one. Few documents say nothing for many.
func (g getter) learn(asked []int, bytes int) {
	sources := 0
	for _, i := range asked {
		if !g.refs[i].NoSource {
			sources++
		}
	}
	if sources > 0 {
		g.client.GetSize.Store(int64(min(NextSize(mostSources, sources, bytes), max(g.size(), mostGrowth*sources), mostSources)))
	}
}

func (r Ref) operation() string { return fmt.Sprintf("get %q from %q", r.ID, r.Index) }

type getter struct {
	client  *wire.Client
	refs    []Ref
	results []Result
}

func (g getter) fail(i int, err error) {
	g.results[i] = Result{Doc: Doc{Index: g.refs[i].Index, ID: g.refs[i].ID, SeqNo: -1}, Err: err}
}

var errSomeUnavailable = fmt.Errorf("%s: %w: a shard is unavailable", getOperation, eserr.ErrIncomplete)

// get fills in the results at the pending positions.
func (g getter) get(ctx context.Context, pending []int) error {
	if len(pending) == 0 {
		return nil
	}
	err := g.client.Retry.Do(ctx, wire.Transient, func() error {
		if err := g.send(ctx, pending); err != nil {
			return err
		}
		pending = slices.DeleteFunc(pending, func(i int) bool { return !wire.Transient(g.results[i].Err) })
		if len(pending) > 0 {
			return errSomeUnavailable
		}
		return nil
	})
	switch {
	case ctx.Err() == nil && errors.Is(err, errSomeUnavailable):
		return nil
	case !errors.Is(err, eserr.ErrTooLarge) && !errors.Is(err, errUnreadable):
		return err
	case len(pending) == 1:
		g.fail(pending[0], fmt.Errorf("%s: %w", g.refs[pending[0]].operation(), err))
		return nil
	}
	half := len(pending) / 2
	if err := g.get(ctx, pending[:half]); err != nil {
		return err
	}
	return g.get(ctx, pending[half:])
}

func (g getter) send(ctx context.Context, pending []int) error {
	request := wire.Raw{Method: http.MethodPost, Path: "/_mget", Body: g.body(pending)}
	if slices.ContainsFunc(pending, func(i int) bool { return g.refs[i].Vectors && !g.refs[i].NoSource }) {
		// Unlike a search, a multi-get refuses exclude_vectors in its body.
		request.Query = url.Values{wire.VectorsParameter: {"false"}}
	}
	reply, err := g.client.SendWithin(ctx, getOperation, request, nil, ReplyLimit(len(pending)))
	if err == nil || errors.Is(err, eserr.ErrTooLarge) {
		g.learn(pending, len(reply.Body))
	}
	if err != nil {
		return err
	}
	answered := 0
	err = scan(getOperation, reply.Body, func() { answered = 0 }, func(s *scanner, key []byte) error {
		if string(key) != "docs" {
			return s.Skip()
		}
		return s.Array(func() error {
			if err := s.document(); err != nil {
				return err
			}
			if answered == len(pending) || s.current.ID != g.refs[pending[answered]].ID {
				return errors.New("an answer for a document that was not asked for")
			}
			answered++
			return g.record(pending[answered-1], s.current)
		})
	})
	if err == nil && answered < len(pending) {
		return wire.Malformed(getOperation, fmt.Errorf("%d answers for %d documents", answered, len(pending)))
	}
	return err
}

func (g getter) record(i int, e entry) error {
	switch {
	case e.failure != nil:
		var cause wire.Cause
		if err := json.Unmarshal(e.failure, &cause); err != nil {
			return err
		}
		refusal := cause.Err(g.refs[i].operation(), 0)
		if refusal.Type == "resource_not_found_exception" && strings.Contains(refusal.Reason, "time_series mode") {
			// No document there can have such an id.
			g.results[i] = Result{Doc: e.Doc}
			return nil
		}
		if refusal.Type == "null_pointer_exception" && refusal.Reason == "type must not be null" {
			// Elasticsearch 7 fails in the making of this very error.
			refusal.Type, refusal.Reason = "routing_missing_exception", "routing is required"
		}
		refusal.Status = statusOf(refusal.Type)
		g.fail(i, refusal)
	case !e.answered:
		return errors.New("an answer says neither found nor not found")
	case e.found && e.Source == nil && !g.refs[i].NoSource:
		g.fail(i, NoSource(e.Doc))
	default:
		if g.refs[i].Vectors {
			e.Source = WithoutInference(e.Source)
		}
		g.results[i] = Result{Doc: e.Doc, Found: e.found}
	}
	return nil
}

// statusOf supplies the status that a multi-get leaves out of a document's error.
func statusOf(errorType string) int {
	switch errorType {
	case "index_not_found_exception":
		return http.StatusNotFound
	case "security_exception", "cluster_block_exception":
		return http.StatusForbidden
	case "index_closed_exception", "illegal_argument_exception", "routing_missing_exception", "invalid_index_name_exception":
		return http.StatusBadRequest
	}
	return http.StatusServiceUnavailable
}

func (g getter) body(pending []int) []byte {
	var e jx.Encoder
	e.ObjStart()
	e.FieldStart("docs")
	e.ArrStart()
	for _, i := range pending {
		ref := g.refs[i]
		e.ObjStart()
		e.FieldStart("_index")
		e.Str(ref.Index)
		e.FieldStart("_id")
		e.Str(ref.ID)
		if ref.Type != "" {
			e.FieldStart("_type")
			e.Str(ref.Type)
		}
		if ref.Routing != "" {
			e.FieldStart("routing")
			e.Str(ref.Routing)
		}
		if ref.NoSource {
			e.FieldStart("_source")
			e.Bool(false)
			e.FieldStart("stored_fields") // Without a source, the routing is not sent unasked.
			e.RawStr(`["_routing"]`)
		}
		e.ObjEnd()
	}
	e.ArrEnd()
	e.ObjEnd()
	return e.Bytes()
}
