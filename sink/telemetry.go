package sink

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

const instrumentation = "github.com/esthread/esthread/sink"

// telemetry reports to OpenTelemetry's global providers, which do nothing until the host sets them.
type telemetry struct {
	tracer                trace.Tracer
	items, bytes, retries metric.Int64Counter
	duration              metric.Float64Histogram
}

func newTelemetry() *telemetry {
	meter := otel.Meter(instrumentation)
	t := &telemetry{tracer: otel.Tracer(instrumentation)}
	var errs [4]error
	t.items, errs[0] = meter.Int64Counter("esthread.sink.items", metric.WithUnit("{item}"),
		metric.WithDescription("Items, by outcome."))
	t.bytes, errs[1] = meter.Int64Counter("esthread.sink.sent", metric.WithUnit("By"),
		metric.WithDescription("Bodies of bulk requests, retries included."))
	t.retries, errs[2] = meter.Int64Counter("esthread.sink.retries", metric.WithUnit("{retry}"),
		metric.WithDescription("Pauses before another try."))
	t.duration, errs[3] = meter.Float64Histogram("esthread.sink.request.duration", metric.WithUnit("s"),
		metric.WithDescription("Time of one bulk request."),
		metric.WithExplicitBucketBoundaries(0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60))
	if err := errors.Join(errs[:]...); err != nil {
		otel.Handle(err)
	}
	return t
}

func (t *telemetry) startRequest(ctx context.Context, items, size int) (context.Context, func(error)) {
	began := time.Now()
	ctx, span := t.tracer.Start(ctx, "esthread.sink.bulk", trace.WithSpanKind(trace.SpanKindClient), trace.WithAttributes(
		attribute.String("db.system.name", "elasticsearch"),
		attribute.String("db.operation.name", "bulk"),
		attribute.Int("db.operation.batch.size", items),
		attribute.Int("http.request.body.size", size),
	))
	return ctx, func(err error) {
		var failure []attribute.KeyValue
		if err != nil {
			// Only the kind of error: its text can quote a document.
			kind := "no_reply"
			if refused, ok := errors.AsType[*eserr.ServerError](err); ok {
				kind = strconv.Itoa(refused.Status)
			}
			failure = append(failure, attribute.String("error.type", kind))
			span.SetAttributes(failure...)
			span.SetStatus(codes.Error, kind)
		}
		t.bytes.Add(ctx, int64(size))
		t.duration.Record(ctx, time.Since(began).Seconds(), metric.WithAttributes(failure...))
		span.End()
	}
}

func (t *telemetry) countResults(ctx context.Context, entries []entry) {
	var counts [outcomes]int64
	for i := range entries {
		counts[entries[i].Outcome]++
	}
	for outcome := range Outcome(outcomes) {
		if counts[outcome] > 0 {
			t.items.Add(ctx, counts[outcome], metric.WithAttributes(attribute.String("outcome", outcome.String())))
		}
	}
}

func (t *telemetry) countDropped() {
	t.items.Add(context.Background(), 1, metric.WithAttributes(attribute.String("outcome", "dropped")))
}
