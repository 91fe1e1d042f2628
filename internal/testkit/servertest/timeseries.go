package servertest

import (
	"net/http"
	"testing"
)

// MakeTimeSeries makes a time-series index with the dimension "host", or skips the test.
func MakeTimeSeries(t testing.TB, server Server, index string) {
	t.Helper()
	NeedElasticsearch(t, server, 8, 7)
	server.Do(t, http.MethodPut, "/"+index, `{"settings":{"index.mode":"time_series","index.routing_path":["host"]},
		"mappings":{"properties":{"@timestamp":{"type":"date"},"host":{"type":"keyword","time_series_dimension":true}}}}`)
}
