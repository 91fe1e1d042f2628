package adapter

import (
	"context"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"
)

const instrumentation = "github.com/esthread/esthread/adapter"

type telemetry struct {
	tracer   trace.Tracer
	records  metric.Int64Counter
	duration metric.Float64Histogram
}

func newTelemetry() telemetry {
	meter := otel.Meter(instrumentation)
	records, err := meter.Int64Counter("esthread.operation.records", metric.WithUnit("{record}"),
		metric.WithDescription("Records and links dealt with, by outcome"))
	if err != nil {
		otel.Handle(err)
	}
	duration, err := meter.Float64Histogram("esthread.operation.duration", metric.WithUnit("s"),
		metric.WithDescription("Time that an operation took"),
		metric.WithExplicitBucketBoundaries(0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 30, 60, 300, 1800, 7200))
	if err != nil {
		otel.Handle(err)
	}
	return telemetry{tracer: otel.Tracer(instrumentation), records: records, duration: duration}
}

// start begins an operation's span. It records no error text, which can quote a document.
func (t telemetry) start(ctx context.Context, begun Report) (context.Context, func(Report)) {
	labels := []attribute.KeyValue{
		attribute.String("esthread.operation", string(begun.Operation)),
		attribute.String("esthread.channel", begun.Channel),
		attribute.Bool("esthread.dry_run", begun.DryRun),
	}
	ctx, span := t.tracer.Start(ctx, "esthread."+string(begun.Operation), trace.WithAttributes(labels...))
	return ctx, func(report Report) {
		defer span.End()
		state := attribute.String("esthread.state", string(report.State))
		span.SetAttributes(state, attribute.Bool("esthread.delta", report.FullReason == ""))
		if report.Error != "" {
			span.SetStatus(codes.Error, string(report.State))
		}
		common := metric.WithAttributes(labels...)
		t.duration.Record(ctx, report.Finished.Sub(report.Started).Seconds(), common, metric.WithAttributes(state))
		for kind, counts := range map[string]Counts{"record": report.Counts, "link": report.Links} {
			for outcome, count := range counts.byOutcome() {
				if count > 0 {
					span.SetAttributes(attribute.Int64("esthread."+kind+"."+outcome, count))
					t.records.Add(ctx, count, common, metric.WithAttributes(attribute.String("esthread.kind", kind), attribute.String("esthread.outcome", outcome)))
				}
			}
		}
	}
}

func (c Counts) byOutcome() map[string]int64 {
	return map[string]int64{
		"created": c.Created, "updated": c.Updated, "deleted": c.Deleted, "unchanged": c.Unchanged, "skipped": c.Skipped,
		"conflicts": c.Conflicts, "failed": c.Failed,
		"in_sync": c.InSync, "different": c.Different, "only_in_index": c.OnlyInIndex, "only_in_thread": c.OnlyInThread,
	}
}
