package source_test

import (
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

	"github.com/esthread/esthread/internal/testkit/faultproxy"
)

func TestSpansAndMetrics(t *testing.T) {
	f := newFixture(t, 1, 5)
	spans, metrics := tracetest.NewSpanRecorder(), metric.NewManualReader()
	otel.SetTracerProvider(trace.NewTracerProvider(trace.WithSpanProcessor(spans)))
	otel.SetMeterProvider(metric.NewMeterProvider(metric.WithReader(metrics)))
	defer otel.SetTracerProvider(tracenoop.NewTracerProvider())
	defer otel.SetMeterProvider(metricnoop.NewMeterProvider())

	f.onPages(func(n int, c *faultproxy.Call) {
		if n == 2 {
			c.Swallow()
		}
	})
	f.readIDs(f.builder("").PageSize(2))
	_, err := f.read(f.builder(`{"query":{"term":{"n":"a secret"}}}`))
	require.ErrorContains(t, err, "a secret")

	ended := spans.Ended()
	require.Len(t, ended, 4)
	assert.Equal(t, "esthread.read.partition", ended[0].Name())
	assert.Contains(t, ended[0].Attributes(), attribute.String("db.collection.name", f.Index))
	assert.Equal(t, "esthread.read", ended[1].Name())
	assert.Equal(t, ended[1].SpanContext(), ended[0].Parent())
	assert.Empty(t, ended[1].Status().Description)
	assert.Equal(t, "HTTP 400 query_shard_exception", ended[3].Status().Description)

	var collected metricdata.ResourceMetrics
	require.NoError(t, metrics.Collect(t.Context(), &collected))
	values := map[string]int64{}
	for _, m := range collected.ScopeMetrics[0].Metrics {
		switch data := m.Data.(type) {
		case metricdata.Sum[int64]:
			values[m.Name] = data.DataPoints[0].Value
		case metricdata.Histogram[float64]:
			values[m.Name] = int64(data.DataPoints[0].Count) //nolint:gosec // A handful.
		}
	}
	assert.EqualValues(t, 5, values["esthread.read.documents"])
	assert.EqualValues(t, 1, values["esthread.read.retries"])
	assert.EqualValues(t, 3, values["esthread.read.page.duration"])
	assert.Greater(t, values["esthread.read.bytes"], int64(500))
}
