// Peers reads and writes with the other Go clients, each on its best settings: no gzip unless the task
// asks for it, no sniffing, a slice for each shard, sources left undecoded, and several writers.
package main

import (
	"context"
	"net/http"
	"net/url"

	"github.com/elastic/elastic-transport-go/v8/elastictransport"
	"github.com/olivere/elastic/v7"

	"github.com/esthread/esthread/internal/bench/task"
)

func main() {
	task.Main(map[string]func(context.Context, task.Task) (task.Tally, error){
		"olivere-read": readOlivere, "esapi-read": readEsapi,
		"olivere-write": writeOlivere, "esutil-write": writeEsutil, "docappender-write": writeDocappender,
	})
}

func newOlivere(t task.Task) (*elastic.Client, error) {
	return elastic.NewSimpleClient(elastic.SetURL(t.URL), elastic.SetHttpClient(&http.Client{Transport: t.Transport()}))
}

// newTransport is the official client without its product check, which refuses OpenSearch.
func newTransport(t task.Task) (*elastictransport.Client, error) {
	address, err := url.Parse(t.URL)
	if err != nil {
		return nil, err
	}
	//nolint:staticcheck // It is how the official client makes its own.
	return elastictransport.New(elastictransport.Config{URLs: []*url.URL{address}, Transport: t.Transport(), DisableRetry: true})
}
