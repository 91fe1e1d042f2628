package estest_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter/estest"
	"github.com/esthread/esthread/internal/testkit/servertest"
)

func TestIndexNameDeletesWhatBeginsWithIt(t *testing.T) {
	server := estest.Start(t)
	kept := server.IndexName(t)
	server.Do(t, http.MethodPut, "/"+kept, "")
	var name string
	streams := servertest.HasModule(t, server, "data-streams")
	t.Run("a test", func(t *testing.T) {
		name = server.IndexName(t)
		server.Do(t, http.MethodPut, "/"+name+"/_doc/1", `{"a":1}`)
		server.Do(t, http.MethodPut, "/"+name+"-100%25", `{"settings":{"hidden":true}}`)
		server.Do(t, http.MethodPut, "/"+name+"-closed", "")
		server.Do(t, http.MethodPost, "/"+name+"-closed/_close", "")
		if streams {
			server.Do(t, http.MethodPut, "/_index_template/"+name, `{"index_patterns":["`+name+`-stream"],"data_stream":{}}`)
			server.Do(t, http.MethodPut, "/_data_stream/"+name+"-stream", "")
		}
	})
	if streams {
		server.Do(t, http.MethodDelete, "/_index_template/"+name, "")
	}
	require.JSONEq(t, `{"indices":[],"aliases":[],"data_streams":[]}`,
		string(server.Do(t, http.MethodGet, "/_resolve/index/"+name+"*?expand_wildcards=all", "")))
	server.Do(t, http.MethodHead, "/"+kept, "")
}
