package adapter_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	metricnoop "go.opentelemetry.io/otel/metric/noop"
	"go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	"go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	tracenoop "go.opentelemetry.io/otel/trace/noop"

	"github.com/esthread/esthread/internal/testkit/sqlitetest"
)

// The providers are global, so this test runs before the parallel ones.
func TestOperationsGiveSpansAndMetrics(t *testing.T) {
	spans, metrics := tracetest.NewSpanRecorder(), metric.NewManualReader()
	otel.SetTracerProvider(trace.NewTracerProvider(trace.WithSpanProcessor(spans)))
	otel.SetMeterProvider(metric.NewMeterProvider(metric.WithReader(metrics)))
	defer otel.SetTracerProvider(tracenoop.NewTracerProvider())
	defer otel.SetMeterProvider(metricnoop.NewMeterProvider())

	w := newSerialWorld(t)
	w.Do(http.MethodPut, "/@ships", `{"mappings":{"properties":{"a":{"type":"long"}}}}`)
	fleet, id := w.fleet()
	w.Edit(id, `{"a":"a secret"}`)
	require.ErrorContains(t, fleet.Refresh().Is(counts{Failed: 1}).Err, "a secret")

	byName := map[string]trace.ReadOnlySpan{}
	for _, span := range spans.Ended() {
		byName[span.Name()] = span
		assert.NotContains(t, span.Status().Description, "secret")
	}
	publish, refresh := byName["esthread.publish"], byName["esthread.refresh"]
	assert.Subset(t, publish.Attributes(), []attribute.KeyValue{
		attribute.String("esthread.channel", "fleet"), attribute.String("esthread.state", "succeeded"), attribute.Int64("esthread.record.created", 1),
	})
	assert.Equal(t, "partial", refresh.Status().Description)
	assert.Equal(t, refresh.SpanContext().TraceID(), byName["esthread.sink.bulk"].SpanContext().TraceID())

	var collected metricdata.ResourceMetrics
	require.NoError(t, metrics.Collect(t.Context(), &collected))
	outcomes, timed := map[string]int64{}, 0
	for _, scope := range collected.ScopeMetrics {
		for _, m := range scope.Metrics {
			switch m.Name {
			case "esthread.operation.records":
				for _, point := range m.Data.(metricdata.Sum[int64]).DataPoints {
					outcome, _ := point.Attributes.Value("esthread.outcome")
					outcomes[outcome.AsString()] += point.Value
				}
			case "esthread.operation.duration":
				timed = len(m.Data.(metricdata.Histogram[float64]).DataPoints)
			}
		}
	}
	assert.Equal(t, map[string]int64{"created": 1, "failed": 1}, outcomes)
	assert.Equal(t, 2, timed)
}

func TestAFollowerGivesItsStatusAsMetrics(t *testing.T) {
	metrics := metric.NewManualReader()
	otel.SetMeterProvider(metric.NewMeterProvider(metric.WithReader(metrics)))
	defer otel.SetMeterProvider(metricnoop.NewMeterProvider())

	s := newSerialWorld(t).site(sqlitetest.Open(t), 3)
	live := s.followed()
	s.exec("UPDATE t SET n = 'many' WHERE id < 3")
	require.Error(t, live.Wait())

	var collected metricdata.ResourceMetrics
	require.NoError(t, metrics.Collect(t.Context(), &collected))
	gauges := map[string]float64{}
	for _, scope := range collected.ScopeMetrics {
		for _, m := range scope.Metrics {
			if name, found := strings.CutPrefix(m.Name, "esthread.follow."); found {
				gauges[name] = m.Data.(metricdata.Gauge[float64]).DataPoints[0].Value
			}
		}
	}
	assert.Equal(t, map[string]float64{"lag": 0, "waiting": 0, "failing": 2, "held_deletes": 0, "working": 1}, gauges)
}
