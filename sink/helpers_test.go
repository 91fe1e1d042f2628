package sink_test

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/internal/testkit/faultproxy"
	"github.com/esthread/esthread/internal/testkit/servertest"
	"github.com/esthread/esthread/sink"
)

// rig is a client that reaches an index of the real server through a proxy.
type rig struct {
	*servertest.Sandbox
	client *sink.Client
}

func newRig(t *testing.T, config sink.Config) *rig {
	t.Helper()
	t.Parallel()
	r := &rig{Sandbox: servertest.NewSandbox(t)}
	r.configure(config)
	return r
}

func (r *rig) configure(config sink.Config) {
	if config.Transport == nil {
		config.Transport = r.Proxy
	}
	r.client = newClient(r, config)
}

func newClient(t testing.TB, config sink.Config) *sink.Client {
	t.Helper()
	if config.RetryDelay == 0 {
		config.RetryDelay = time.Millisecond
	}
	client, err := sink.NewClient(config)
	require.NoError(t, err)
	return client
}

func (r *rig) doc(id, body string) sink.Item {
	return sink.Item{Index: r.Index, ID: id, Body: json.RawMessage(body)}
}

func (r *rig) act(action sink.Action, id, body string) sink.Item {
	item := r.doc(id, body)
	item.Action = action
	return item
}

func (r *rig) write(items ...sink.Item) []sink.Result {
	return r.client.Write(r.Context(), items...)
}

// sentIDs lists the ids of each bulk request.
func (r *rig) sentIDs() (requests []string) {
	for _, request := range r.Proxy.Requests() {
		if request.Is("POST", "_bulk") {
			var ids []string
			for _, item := range splitBulk(request.Body) {
				ids = append(ids, item.id)
			}
			requests = append(requests, strings.Join(ids, " "))
		}
	}
	return requests
}

type sentItem struct {
	id    string
	lines []byte
}

func splitBulk(body []byte) (items []sentItem) {
	lines := bytes.SplitAfter(body, []byte("\n"))
	for len(lines) > 1 {
		var action map[string]struct {
			ID string `json:"_id"`
		}
		if err := json.Unmarshal(lines[0], &action); err != nil {
			panic(err)
		}
		for name, target := range action {
			count := 2
			if name == "delete" {
				count = 1
			}
			items = append(items, sentItem{target.ID, bytes.Join(lines[:count], nil)})
			lines = lines[count:]
		}
	}
	return items
}

const queueFull = `{"index":{"status":429,"error":{"type":"es_rejected_execution_exception","reason":"queue is full"}}}`

// putOff answers 429 for the chosen items of a request, and has the server carry out the others.
func putOff(call *faultproxy.Call, chosen func(position int) bool) {
	items := splitBulk(call.Body)
	answers := make([]json.RawMessage, len(items))
	call.Body = nil
	for i, item := range items {
		if chosen(i) {
			answers[i] = json.RawMessage(queueFull)
		} else {
			call.Body = append(call.Body, item.lines...)
		}
	}
	var reply struct {
		Items []json.RawMessage `json:"items"`
	}
	if call.Body != nil && json.Unmarshal(call.Forward().Body, &reply) != nil {
		return
	}
	for i := range answers {
		if answers[i] == nil {
			answers[i], reply.Items = reply.Items[0], reply.Items[1:]
		}
	}
	reply.Items = answers
	body, _ := json.Marshal(reply)
	call.Answer(http.StatusOK, string(body))
}

func outcomes(results []sink.Result) string {
	names := make([]string, len(results))
	for i, result := range results {
		names[i] = result.Outcome.String()
	}
	return strings.Join(names, " ")
}

// collector keeps a writer's results.
type collector struct {
	mu      sync.Mutex
	results []sink.Result
}

func (c *collector) add(result sink.Result) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.results = append(c.results, result)
}

func (c *collector) all() []sink.Result {
	c.mu.Lock()
	defer c.mu.Unlock()
	return append([]sink.Result(nil), c.results...)
}

// transportFunc stands in for a server where a test runs on a fake clock.
type transportFunc func(*http.Request) (*http.Response, error)

func (f transportFunc) Perform(request *http.Request) (*http.Response, error) { return f(request) }

func respond(status int, body string) (*http.Response, error) {
	return &http.Response{StatusCode: status, Body: io.NopCloser(strings.NewReader(body))}, nil
}

const createdItem = `{"index":{"_index":"i","status":201,"result":"created","_version":1,"_seq_no":0,"_primary_term":1}}`

func createdReply(items int) string {
	return `{"items":[` + strings.Repeat(createdItem+",", items-1) + createdItem + `]}`
}

func acceptAll(request *http.Request) (*http.Response, error) {
	body, err := io.ReadAll(request.Body)
	if err != nil {
		return nil, err
	}
	return respond(http.StatusOK, createdReply(bytes.Count(body, []byte("\n"))/2))
}

func anyDoc(id string) sink.Item {
	return sink.Item{Index: "i", ID: id, Body: json.RawMessage(`{}`)}
}
