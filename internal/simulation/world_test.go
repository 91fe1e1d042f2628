package simulation

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/elastic/go-elasticsearch/v8/esapi"

	"github.com/esthread/esthread/adapter"
	"github.com/esthread/esthread/adapter/thread"
	"github.com/esthread/esthread/adapter/threadtest"
	"github.com/esthread/esthread/internal/testkit/memserver"
	"github.com/esthread/esthread/mapping"
)

const lease = 20 * time.Second

// words is one step of a history. A word is a flag, or name=value.
type words []string

func (w words) has(flag string) bool { return slices.Contains(w, flag) }

func (w words) value(name string) string {
	for _, word := range w {
		if value, found := strings.CutPrefix(word, name+"="); found {
			return value
		}
	}
	return ""
}

func (w words) number(name string, otherwise int) int {
	if number, err := strconv.Atoi(w.value(name)); err == nil {
		return number
	}
	return otherwise
}

// world is a cluster, a thread and three channels: a and b, which sync both ways, and the mirror m.
type world struct {
	// header is that of the last reply.
	header http.Header
	// prefix begins the name of every index and shape.
	prefix   string
	setup    words
	channels []*channel
	server   esapi.Transport
	store    *threadtest.Store
	ledgers  map[string]*threadtest.Ledger
	// behind gives each alias's index, of which swaps is the number so far.
	behind    map[string]string
	swaps     int
	snapshots map[string]snapshot

	// now follows every write to the server and the store.
	now sides
	// oracle is nil in a fork.
	oracle  *oracle
	running []*account
	// calls has the number of each kind of call that the last run made.
	calls map[string]int
	trace io.Writer
}

// must is for the harness's own calls, which no fault touches.
func must(err error) {
	if err != nil {
		panic(err)
	}
}

func got[T any](value T, err error) T {
	must(err)
	return value
}

// newWorld takes a nil server for one in memory.
func newWorld(prefix string, setup words, server esapi.Transport) *world {
	if server == nil {
		server = memserver.New(setup.has("trailing"))
	}
	w := &world{prefix: prefix, setup: setup, server: server, store: threadtest.NewStore(), ledgers: map[string]*threadtest.Ledger{}, now: newSides()}
	everything := map[string]string{"x": "x", "y": "y", "z": "z"}
	fields := map[string]map[string]string{"ship": everything, "part": {"x": "fx", "y": "y"}, "note": everything}
	for _, name := range []string{"a", "b", "m"} {
		c := &channel{name: name, mirror: name == "m", shapes: map[string]shape{}, listed: map[string]bool{}}
		c.control, c.relations = prefix+name+"-control", prefix+name+"-relations"
		if setup.has("shared") {
			c.control, c.relations = prefix+"control", prefix+"relations"
		}
		for kind, its := range fields {
			index := prefix + name + "-" + kind
			if name == "b" && (kind == "note" || setup.has("blank")) {
				index = prefix + kind
			} else {
				c.listed[index] = true
			}
			c.shapes[index] = shape{prefix + kind, its}
		}
		if name == "a" && setup.has("second") {
			c.shapes[prefix+"a-ship2"], c.listed[prefix+"a-ship2"] = c.shapes[prefix+"a-ship"], true
		}
		w.channels, w.ledgers[name] = append(w.channels, c), threadtest.NewLedger()
	}
	w.oracle, w.behind, w.snapshots = newOracle(w.channels), map[string]string{}, map[string]snapshot{}
	for _, c := range w.channels {
		for _, index := range keysOf(c.shapes) {
			if w.aliased(index) || w.piped(index) {
				w.create(index)
			}
			if w.aliased(index) && setup.has("filtered") {
				c.filtered = index
			}
		}
	}
	return w
}

func (w *world) channel(name string) *channel {
	return w.channels[slices.IndexFunc(w.channels, func(c *channel) bool { return c.name == name })]
}

func (w *world) indexSettings() string {
	return fmt.Sprintf(`{"number_of_shards":%d,"number_of_replicas":0}`, w.setup.number("shards", 1))
}

// config is a channel's settings, but for what it reaches the sides through.
func (w *world) config(c *channel) adapter.Config {
	part := map[string]mapping.Property{"x": {Type: mapping.Keyword, Field: "fx"}, "y": {}}
	if c.shapes[c.indexFor(w.prefix+"part")].fields["z"] != "" {
		part["z"] = mapping.Property{Type: mapping.Integer}
	}
	config := adapter.Config{
		Name: c.name, ControlIndex: c.control, RelationsIndex: c.relations, Ledger: w.ledgers[c.name],
		Shapes:        mapping.Shapes{w.prefix + "part": {Properties: part}},
		IndexSettings: json.RawMessage(w.indexSettings()), BatchSize: w.setup.number("batch", 100),
		Lease: lease, RetryDelay: time.Millisecond, Logger: slog.New(slog.DiscardHandler),
	}
	for _, index := range keysOf(c.listed) {
		config.Indices = append(config.Indices, mapping.Binding{Index: index, Shape: c.shapes[index].name})
	}
	return config
}

// fork is an unwatched copy of a world in memory. Its thread has new versions and cursors, so a run on it
// can lean on no token of the thread's.
func (w *world) fork(memory *memserver.Server) *world {
	ctx := context.Background()
	f := &world{prefix: w.prefix, setup: w.setup, channels: w.channels, behind: w.behind, server: memory.Clone(), store: threadtest.NewStore(), now: w.now.clone()}
	var items []mapping.Item
	for _, item := range w.now.items {
		items = append(items, item.Item)
	}
	must(f.store.Put(ctx, items, slices.Collect(maps.Keys(w.now.links))...))
	for s := range w.now.subscriptions {
		f.subscribe(s, true)
	}
	f.ledgers = map[string]*threadtest.Ledger{}
	for name, ledger := range w.ledgers {
		var swaps []thread.Swap
		for _, entry := range contents(ledger) {
			swaps = append(swaps, thread.Swap{Key: entry.Key, New: entry.Value})
		}
		f.ledgers[name] = threadtest.NewLedger()
		got(f.ledgers[name].CompareAndSwap(ctx, swaps))
	}
	return f
}

func contents(ledger *threadtest.Ledger) []thread.Entry {
	return got(ledger.Scan(context.Background(), thread.Range{Before: "\x7f", Limit: 1 << 20}))
}

// change makes one atomic change under the oracle's eyes. by is nil for a user.
func (w *world) change(by *account, do func()) {
	if w.oracle == nil {
		do()
		return
	}
	before := w.now.clone()
	do()
	if w.trace != nil {
		if changes := difference("before", before.lines(), "after", w.now.lines()); changes != "" {
			fmt.Fprintln(w.trace, changes[1:])
		}
	}
	w.oracle.changed(by, w.running, before, w.now)
}

func (w *world) changeThread(by *account, do func(context.Context)) {
	ctx := context.Background()
	w.change(by, func() {
		do(ctx)
		known := w.now.items
		w.now.items, w.now.links = map[string]item{}, map[mapping.Link]bool{}
		for stored, err := range w.store.All(ctx) {
			must(err)
			if w.now.items[stored.ID] = known[stored.ID]; known[stored.ID].Version != stored.Version {
				w.now.items[stored.ID] = item{stored, parseValues(stored.Properties)}
			}
			for _, link := range got(w.store.Links(ctx, stored.ID)) {
				w.now.links[link] = true
			}
		}
	})
}

func (w *world) subscribe(s subscription, on bool) {
	w.changeThread(nil, func(ctx context.Context) {
		start, end := w.store.Subscribe, w.store.Unsubscribe
		if strings.HasPrefix(s.to, w.prefix) {
			start, end = w.store.SubscribeShapes, w.store.UnsubscribeShapes
		}
		if w.now.subscriptions[s] = true; !on {
			start = end
			delete(w.now.subscriptions, s)
		}
		must(start(ctx, s.channel, s.to))
	})
}

// send gives a request to the server, and follows what it wrote.
func (w *world) send(by *account, method, target string, body []byte) (status int, reply []byte) {
	perform := func() {
		request := got(http.NewRequestWithContext(context.Background(), method, target, bytes.NewReader(body)))
		request.Header.Set("Content-Type", "application/json")
		response := got(w.server.Perform(request)) //nolint:bodyclose // It is closed on the next line.
		defer response.Body.Close()
		status, reply, w.header = response.StatusCode, got(io.ReadAll(response.Body)), response.Header
	}
	if !strings.HasPrefix(target, "/_bulk") {
		perform()
		return status, reply
	}
	w.change(by, func() {
		perform()
		var results struct {
			Items []map[string]struct {
				Status int
				Index  string `json:"_index"`
			}
		}
		must(json.Unmarshal(reply, &results))
		lines := bytes.Split(body, []byte("\n"))
		for _, result := range results.Items {
			var actions map[string]struct {
				ID string `json:"_id"`
			}
			must(json.Unmarshal(lines[0], &actions))
			for action, at := range actions {
				var source []byte
				if lines = lines[1:]; action != "delete" {
					source, lines = lines[0], lines[1:]
				}
				index := result[action].Index
				if result[action].Status < http.StatusMultipleChoices && index != w.prefix+"astray" && index == w.concrete(nameOf(index)) {
					w.now.store(mapping.Locator{Index: nameOf(index), ID: at.ID}, source)
				}
			}
		}
	})
	return status, reply
}

func (w *world) exists(index string) bool {
	status, _ := w.send(nil, http.MethodHead, "/"+index, nil)
	return status == http.StatusOK
}

// stored reads the cluster's side anew, where now only followed the replies.
func (w *world) stored() sides {
	s := w.now.clone()
	clear(s.documents)
	clear(s.relations)
	clear(s.control)
	for _, c := range w.channels {
		for _, index := range append(keysOf(c.shapes), c.control, c.relations) {
			w.send(nil, http.MethodPost, "/"+index+"/_refresh", nil)
			_, reply := w.send(nil, http.MethodPost, "/"+w.concrete(index)+"/_search", []byte(`{"size":1000}`))
			var found struct {
				Hits struct {
					Hits []struct {
						ID     string          `json:"_id"`
						Source json.RawMessage `json:"_source"`
					}
				}
			}
			must(json.Unmarshal(reply, &found))
			for _, hit := range found.Hits.Hits {
				s.store(mapping.Locator{Index: index, ID: hit.ID}, hit.Source)
			}
		}
	}
	return s
}
