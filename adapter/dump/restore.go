package dump

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/es/wire"
	"github.com/esthread/esthread/internal/files"
	"github.com/esthread/esthread/mapping"
	"github.com/esthread/esthread/sink"
)

// RestoreOptions holds the options of a restore.
type RestoreOptions struct {
	Options
	// Only, unless empty, names the dump's indices that are restored.
	Only []string
	// As is another name for the one index that is restored.
	As string
	// JoinAliases adds an alias even if it leads to other indices on this cluster. Without it, that alias is
	// left out with a warning, since searches through it would find documents twice.
	JoinAliases bool

	_ [0]func()
}

// Restore makes a dump's indices, none of which may exist. It reads the whole input first, and touches nothing
// if that is cut short or damaged. One that cannot seek passes through a temporary file.
//
// After a failure or a kill, the same call resumes. An index gets its aliases, pipelines and lifecycle only when
// all documents are there. If the server refuses some, the error matches [eserr.ErrPartial].
func Restore(ctx context.Context, input io.Reader, options RestoreOptions) (Report, error) {
	client, err := options.connect()
	if err != nil {
		return Report{}, err
	}
	var spool files.Spool
	defer spool.Close()
	first, again := twice(input, &spool)
	r := &restorer{options: options, client: client, targets: map[string]*target{}}
	if r.dump, err = scan(ctx, first, nil); err == nil {
		err = r.restore(ctx, again)
	}
	for _, t := range r.chosen {
		r.report.Indices = append(r.report.Indices, t.Index)
	}
	return r.report, err
}

// twice gives the input, and a way to read it again once that has been read to its end.
func twice(input io.Reader, spool *files.Spool) (first io.Reader, again func() (io.Reader, error)) {
	if seeker, ok := input.(io.Seeker); ok {
		if start, err := seeker.Seek(0, io.SeekCurrent); err == nil {
			return input, func() (io.Reader, error) {
				_, err := seeker.Seek(start, io.SeekStart)
				return input, err
			}
		}
	}
	return io.TeeReader(input, spool), func() (io.Reader, error) { return spool.Reader(), nil }
}

type restorer struct {
	options RestoreOptions
	client  *wire.Client
	dump    contents
	// chosen is in the dump's order, and targets has the same by their names in the dump.
	chosen  []*target
	targets map[string]*target

	// mu guards the report, the outage and the targets' counts, which the writer's results change.
	mu     sync.Mutex
	report Report
	outage error
}

func (r *restorer) restore(ctx context.Context, again func() (io.Reader, error)) error {
	if err := r.choose(); err != nil {
		return err
	}
	for _, step := range []func(context.Context, *target) error{r.inspect, r.create} {
		for _, t := range r.chosen {
			if err := step(ctx, t); err != nil {
				return err
			}
		}
	}
	input, err := again()
	if err == nil {
		err = r.load(ctx, input)
	}
	if err != nil {
		return err
	}
	for _, step := range []func(context.Context, *target) error{r.checkCount, r.applyLateSettings, r.compare} {
		for _, t := range r.chosen {
			if err := step(ctx, t); err != nil {
				return err
			}
		}
	}
	return r.publish(ctx)
}

func (r *restorer) choose() error {
	var names []string
	for _, index := range r.dump.Indices {
		if names = append(names, index.Name); len(r.options.Only) == 0 || slices.Contains(r.options.Only, index.Name) {
			t := &target{Index: Index{Name: cmp.Or(r.options.As, index.Name)}, dumped: index, expected: r.dump.counts[index.Name]}
			r.chosen, r.targets[index.Name] = append(r.chosen, t), t
		}
	}
	var err error
	for _, name := range r.options.Only {
		if r.targets[name] == nil {
			err = invalid("the dump has no index %q, only %q", name, names)
		}
	}
	if r.options.As != "" && len(r.chosen) > 1 {
		err = invalid("one name cannot serve the indices %q: choose one with Only (--only)", names)
	}
	for _, t := range r.chosen {
		if fault := mapping.CheckIndexName(t.Name); fault != nil {
			err = cmp.Or(err, invalid("the index %q: %w", t.Name, fault))
		}
	}
	if err != nil {
		r.chosen = nil
	}
	return err
}

// checkpointBatches is how many requests go by between two notes of how far an index has got.
const checkpointBatches = 50

func (r *restorer) load(ctx context.Context, input io.Reader) error {
	client, err := sink.NewClient(sink.Config{
		Transport: r.options.Transport, Retry: r.options.Retry, RequestTimeout: r.options.SilenceLimit, BatchItems: r.options.BatchSize,
	})
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	writer, err := client.NewWriter(ctx, sink.WriterConfig{OnResult: func(result sink.Result) { r.note(result, stop) }})
	if err != nil {
		return err
	}
	var done, total int64
	for _, t := range r.chosen {
		total += t.expected
	}
	every := int64(checkpointBatches * client.Config().BatchItems)
	second, err := scan(ctx, input, func(d document) error {
		t := r.targets[d.index]
		if t == nil {
			return nil
		}
		done, t.met = done+1, t.met+1
		if r.options.tell(done, total); t.met <= t.Resumed {
			return nil
		}
		item := sink.Item{Index: t.Name, ID: d.id, Routing: d.routing, Body: d.source, Tag: int64(slices.Index(r.chosen, t))}
		if err := writer.Add(ctx, item); err != nil || t.met%every != 0 && t.met != t.expected {
			return err
		}
		return r.checkpoint(ctx, writer, t)
	})
	if err == nil && second.ID != r.dump.ID {
		err = invalid("the file was replaced while it was being read")
	}
	_ = writer.Close(ctx) // Each failure has come as a result.
	return r.verdict(err)
}

func (r *restorer) note(result sink.Result, stop func()) {
	const mostFailures = 100
	r.mu.Lock()
	defer r.mu.Unlock()
	switch t := r.chosen[result.Tag]; {
	case result.Err == nil:
		t.Documents++
	case !result.BadItem:
		r.outage = cmp.Or(r.outage, result.Err)
		stop()
	default:
		if t.Failed++; len(r.report.Failures) < mostFailures {
			r.report.Failures = append(r.report.Failures, result.Err.Error())
		}
	}
}

// checkpoint stays before the first document that was refused, so that the next restore tries that again.
func (r *restorer) checkpoint(ctx context.Context, writer *sink.Writer, t *target) error {
	_ = writer.Flush(ctx) // Each failure has come as a result.
	r.mu.Lock()
	allStored := t.Documents == t.met
	r.mu.Unlock()
	if !allStored {
		return ctx.Err()
	}
	return r.mark(ctx, t, t.met)
}

func (r *restorer) verdict(err error) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.outage != nil && (err == nil || errors.Is(err, context.Canceled)) {
		err = r.outage
	}
	if err == nil && len(r.report.Failures) > 0 {
		return fmt.Errorf("%w, so no index has got its aliases; the first: %s", eserr.ErrPartial, r.report.Failures[0])
	}
	return err
}
