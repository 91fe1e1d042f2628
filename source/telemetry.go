package source

import (
	"context"
	"errors"
	"strconv"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"

	"github.com/esthread/esthread/adapter/eserr"
)

const instrumentation = "github.com/esthread/esthread/source"

type telemetry struct {
	tracer                    trace.Tracer
	documents, bytes, retries metric.Int64Counter
	pageDuration              metric.Float64Histogram
}

func newTelemetry() telemetry {
	meter := otel.Meter(instrumentation)
	counter := func(name, unit, description string) metric.Int64Counter {
		instrument, err := meter.Int64Counter(name, metric.WithUnit(unit), metric.WithDescription(description))
		if err != nil {
			otel.Handle(err)
		}
		return instrument
	}
	pageDuration, err := meter.Float64Histogram("esthread.read.page.duration", metric.WithUnit("s"),
		metric.WithDescription("Time to fetch a page, retries included"),
		metric.WithExplicitBucketBoundaries(0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60))
	if err != nil {
		otel.Handle(err)
	}
	return telemetry{
		tracer:       otel.Tracer(instrumentation),
		documents:    counter("esthread.read.documents", "{document}", "Documents fetched"),
		bytes:        counter("esthread.read.bytes", "By", "Size of the pages fetched"),
		retries:      counter("esthread.read.retries", "{request}", "Pages that were asked for again"),
		pageDuration: pageDuration,
	}
}

// span starts a span, and gives the function that ends it.
func (t telemetry) span(ctx context.Context, name, index string, more ...attribute.KeyValue) (context.Context, func(error)) {
	ctx, span := t.tracer.Start(ctx, name, trace.WithAttributes(append(more, attribute.String("db.collection.name", index))...))
	return ctx, func(err error) {
		if err != nil {
			span.SetStatus(codes.Error, errorKind(err))
		}
		span.End()
	}
}

// errorKind stands in for an error's text, which can quote a query or a document.
func errorKind(err error) string {
	if refusal, ok := errors.AsType[*eserr.ServerError](err); ok {
		return "HTTP " + strconv.Itoa(refusal.Status) + " " + refusal.Type
	}
	for _, kind := range []error{
		context.Canceled, context.DeadlineExceeded,
		eserr.ErrIncomplete, eserr.ErrInvalid, eserr.ErrTooLarge, eserr.ErrIndexNotFound, eserr.ErrIndexClosed,
	} {
		if errors.Is(err, kind) {
			return kind.Error()
		}
	}
	return "failed"
}

func (t telemetry) page(ctx context.Context, started time.Time, documents, bytes int) {
	t.documents.Add(ctx, int64(documents))
	t.bytes.Add(ctx, int64(bytes))
	t.pageDuration.Record(ctx, time.Since(started).Seconds())
}
