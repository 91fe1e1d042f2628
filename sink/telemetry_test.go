package sink_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	metricnoop "go.opentelemetry.io/otel/metric/noop"
	"go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	"go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	tracenoop "go.opentelemetry.io/otel/trace/noop"

	"github.com/esthread/esthread/sink"
)

func TestTelemetry(t *testing.T) {
	spans, metrics := tracetest.NewSpanRecorder(), metric.NewManualReader()
	silence := func() {
		otel.SetTracerProvider(tracenoop.NewTracerProvider())
		otel.SetMeterProvider(metricnoop.NewMeterProvider())
	}
	silence() // The first providers also get the clients that other tests have made.
	defer silence()
	otel.SetTracerProvider(trace.NewTracerProvider(trace.WithSpanProcessor(spans)))
	otel.SetMeterProvider(metric.NewMeterProvider(metric.WithReader(metrics)))

	var tries, sent int64
	client := newClient(t, sink.Config{Transport: transportFunc(func(request *http.Request) (*http.Response, error) {
		sent += request.ContentLength
		if tries++; tries == 1 {
			return respond(429, `{"error":{"reason":"a value of the document"}}`)
		}
		return acceptAll(request)
	})})
	ctx, parent := otel.Tracer("host").Start(t.Context(), "host")
	defer parent.End()
	client.Write(ctx, anyDoc("a"), anyDoc("b"), sink.Item{})

	ended := spans.Ended()
	require.Len(t, ended, 2)
	assert.Equal(t, trace.Status{Code: codes.Error, Description: "429"}, ended[0].Status())
	assert.Equal(t, parent.SpanContext(), ended[1].Parent())
	assert.Contains(t, ended[1].Attributes(), attribute.Int("db.operation.batch.size", 2))

	var collected metricdata.ResourceMetrics
	require.NoError(t, metrics.Collect(ctx, &collected))
	values := map[string]int64{}
	for _, m := range collected.ScopeMetrics[0].Metrics {
		switch data := m.Data.(type) {
		case metricdata.Sum[int64]:
			for _, point := range data.DataPoints {
				values[m.Name+" "+point.Attributes.Encoded(attribute.DefaultEncoder())] = point.Value
			}
		case metricdata.Histogram[float64]:
			values[m.Name] = int64(len(data.DataPoints))
		}
	}
	assert.Equal(t, map[string]int64{
		"esthread.sink.items outcome=created": 2, "esthread.sink.items outcome=failed": 1,
		"esthread.sink.sent ": sent, "esthread.sink.retries ": 1, "esthread.sink.request.duration": 2,
	}, values)
}
