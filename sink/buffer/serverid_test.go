package buffer_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter/estest"
	"github.com/esthread/esthread/internal/testkit/servertest"
	"github.com/esthread/esthread/sink"
	"github.com/esthread/esthread/sink/buffer"
)

func TestServerMayChooseTheID(t *testing.T) {
	for name, makeIndex := range map[string]func(testing.TB, servertest.Server, string){
		"time series": servertest.MakeTimeSeries,
		"pipeline": func(t testing.TB, server servertest.Server, index string) {
			servertest.MakePipeline(t, server, index, `{"set":{"field":"_id","value":"{{host}}"}}`)
			server.Do(t, "PUT", "/"+index, `{"settings":{"default_pipeline":"`+index+`"}}`)
		},
	} {
		t.Run(name, func(t *testing.T) {
			server := estest.Start(t)
			index := server.IndexName(t)
			makeIndex(t, server, index)
			r := start(t.Context(), t, sink.Config{Transport: server, Refresh: true}, buffer.Settings{})
			for _, n := range []string{"1", "2", "3"} {
				item := doc(index, "", `{"@timestamp":"2026-01-01T00:00:00Z","host":"a","n":`+n+`}`)
				if n == "3" {
					item.Action = sink.Create
				}
				require.NoError(t, r.Add(item))
			}
			require.NoError(t, r.Close(t.Context()))
			assert.Equal(t, buffer.Stats{Added: 3, Stored: 2, Rejected: 1}, r.Stats())
			assert.Contains(t, string(server.Do(t, "GET", "/"+index+"/_search", "")), `"n":2`)
		})
	}
}
