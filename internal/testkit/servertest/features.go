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

// MakePipeline makes an ingest pipeline that lasts as long as the test, or skips the test.
func MakePipeline(t testing.TB, server Server, name, processors string) {
	t.Helper()
	NeedModule(t, server, "ingest-common")
	server.Do(t, http.MethodPut, "/_ingest/pipeline/"+name, `{"processors":[`+processors+`]}`)
	t.Cleanup(func() { server.Do(t, http.MethodDelete, "/_ingest/pipeline/"+name, "") })
}

// DeclareStream lets the first write to a name make a data stream, or skips the test.
func DeclareStream(t testing.TB, server Server, name string) {
	t.Helper()
	NeedModule(t, server, "data-streams")
	server.Do(t, http.MethodPut, "/_index_template/"+name,
		`{"index_patterns":["`+name+`"],"data_stream":{},"template":{"settings":{"number_of_replicas":0}}}`)
	t.Cleanup(func() {
		server.Do(t, http.MethodDelete, "/_data_stream/"+name, "")
		server.Do(t, http.MethodDelete, "/_index_template/"+name, "")
	})
}
