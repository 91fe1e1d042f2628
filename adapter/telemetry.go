package adapter

import (
	"context"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"

	state "github.com/esthread/esthread/internal/sync/ledger"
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
		ending := attribute.String("esthread.state", string(report.State))
		span.SetAttributes(ending, attribute.Bool("esthread.delta", report.FullReason == ""))
		if report.Error != "" {
			span.SetStatus(codes.Error, string(report.State))
		}
		common := metric.WithAttributes(labels...)
		t.duration.Record(ctx, report.Finished.Sub(report.Started).Seconds(), common, metric.WithAttributes(ending))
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

// countFresh adds a follower's round, which has no span.
func (t telemetry) countFresh(ctx context.Context, channel string, counts Counts) {
	for outcome, count := range counts.byOutcome() {
		if count > 0 {
			t.records.Add(ctx, count, metric.WithAttributes(
				attribute.String("esthread.operation", state.Follow), attribute.String("esthread.channel", channel),
				attribute.Bool("esthread.dry_run", false), attribute.String("esthread.kind", "record"), attribute.String("esthread.outcome", outcome)))
		}
	}
}

var statusGauges = []struct {
	name, unit, description string
	value                   func(Status) float64
}{
	{"lag", "s", "Age of the oldest change that is not indexed", func(s Status) float64 { return s.LagSeconds }},
	{"waiting", "{change}", "Changes that are not indexed", func(s Status) float64 { return float64(s.Waiting) }},
	{"failing", "{item}", "Items that cannot be indexed", func(s Status) float64 { return float64(s.Failing) }},
	{"held_deletes", "{record}", "Deletes that the guard holds", func(s Status) float64 { return float64(s.HeldDeletes) }},
	{"working", "", "1 while some replica follows with no outage", func(s Status) float64 {
		if s.Following && s.Outage == "" {
			return 1
		}
		return 0
	}},
}

// observeStatus gives the status as gauges until stop is called.
func (c *Channel) observeStatus() (stop func()) {
	meter := otel.Meter(instrumentation)
	gauges, instruments := make([]metric.Float64ObservableGauge, len(statusGauges)), make([]metric.Observable, len(statusGauges))
	for i, g := range statusGauges {
		gauge, err := meter.Float64ObservableGauge("esthread.follow."+g.name, metric.WithUnit(g.unit), metric.WithDescription(g.description))
		if err != nil {
			otel.Handle(err)
		}
		gauges[i], instruments[i] = gauge, gauge
	}
	registration, err := meter.RegisterCallback(func(ctx context.Context, observer metric.Observer) error {
		status, err := c.progress(ctx)
		for i := 0; err == nil && i < len(gauges); i++ {
			observer.ObserveFloat64(gauges[i], statusGauges[i].value(status), metric.WithAttributes(attribute.String("esthread.channel", status.Channel)))
		}
		return err
	}, instruments...)
	if err != nil {
		otel.Handle(err)
		return func() {}
	}
	return func() { _ = registration.Unregister() }
}

func (c Counts) byOutcome() map[string]int64 {
	return map[string]int64{
		"created": c.Created, "updated": c.Updated, "deleted": c.Deleted, "unchanged": c.Unchanged, "skipped": c.Skipped,
		"conflicts": c.Conflicts, "failed": c.Failed,
		"in_sync": c.InSync, "different": c.Different, "only_in_index": c.OnlyInIndex, "only_in_thread": c.OnlyInThread,
	}
}
