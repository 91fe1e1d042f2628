package simulation

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/esthread/esthread/adapter/thread"
	"github.com/esthread/esthread/adapter/threadtest"
	"github.com/esthread/esthread/internal/testkit/memserver"
	"github.com/esthread/esthread/mapping"
	"github.com/esthread/esthread/verify"
)

// The faults. Each strikes one call of a run.
const (
	// crash fails the call and all later ones.
	crash = "crash"
	// lose fails the call, and mute carries it out and loses the answer.
	lose = "lose"
	mute = "mute"
	// tear carries out only the first change of a batch, and loses the answer.
	tear = "tear"
	// repeat carries it out twice, with the history's other steps in between, and gives the second answer.
	repeat = "repeat"
	// race lets the other steps happen just before the call, and pause does so after the lease has run out.
	race  = "race"
	pause = "pause"
)

var (
	faultKinds = []string{crash, lose, mute, tear, repeat, race, pause}
	errFault   = errors.New("a simulated fault")
)

// fault is written as crash=write:3, for the run's third call of that class.
type fault struct {
	kind, class string
	number      int
}

func parseFaults(step words) (faults []fault) {
	for _, kind := range faultKinds {
		if class, number, found := strings.Cut(step.value(kind), ":"); found {
			faults = append(faults, fault{kind, class, got(strconv.Atoi(number))})
		}
	}
	return faults
}

// The classes that each kind of call counts in.
var (
	readsServer  = []string{"call", "server"}
	writesServer = []string{"call", "server", "write", "data"}
	readsHost    = []string{"call"}
	writesThread = []string{"call", "write", "data"}
	writesLedger = []string{"call", "write"}
	writesLog    = []string{"call", "write", "log"}
	// recordsData is the first write to the ledger after one to a document or an item.
	recordsData = []string{"call", "write", "base"}
)

// gate is all that one run can reach: the server, the thread, the ledger and the log.
type gate struct {
	world     *world
	account   *account
	view      *threadtest.View
	ledger    *threadtest.Ledger
	faults    []fault
	meanwhile []string
	kill      context.CancelFunc

	// turn lets one call through at a time. Unlike a mutex, waiting for it lets simulated time pass.
	turn          chan struct{}
	calls         map[string]int
	crashed, torn bool
}

func (g *gate) pass(classes []string, what string, call func()) error {
	g.turn <- struct{}{}
	defer func() { <-g.turn }()
	if g.crashed {
		return errFault
	}
	for _, class := range classes {
		g.calls[class]++
	}
	kind := ""
	for _, f := range g.faults {
		if slices.Contains(classes, f.class) && g.calls[f.class] == f.number {
			kind = f.kind
		}
	}
	if g.world.trace != nil {
		fmt.Fprintf(g.world.trace, "    %d %s %s\n", g.calls["call"], strings.ToUpper(kind), what)
	}
	if kind == "" {
		call()
		return nil
	}
	g.world.oracle.tally[kind]++
	g.account.disturbed, g.account.unanswered = true, g.account.unanswered || kind != race
	// The library retries the server's calls, and not the host's.
	g.account.excused = g.account.excused || kind == crash || kind == pause || kind != race && !slices.Contains(classes, "server")
	return g.strike(kind, call)
}

func (g *gate) strike(kind string, call func()) error {
	switch kind {
	case crash:
		g.crashed = true
		g.kill()
		return errFault
	case lose:
		return errFault
	case mute, tear:
		g.torn = kind == tear
		call()
		g.torn = false
		return errFault
	case repeat:
		call()
	case pause:
		g.account.overtaken = true
		g.world.oracle.doubt(g.account.channel, g.account.before, g.world.now)
		g.world.outwaitLease()
	}
	steps := g.meanwhile
	g.meanwhile = nil
	for _, step := range steps {
		g.world.step(step)
	}
	call()
	return nil
}

// outwaitLease takes no real time. A history on a real server has no fault that leaves a lease behind.
func (w *world) outwaitLease() {
	if _, simulated := w.server.(*memserver.Server); simulated {
		time.Sleep(30 * time.Second)
	}
}

// through passes a call to the host, which fails only if the library breaks the interface's contract.
func through[T any](ctx context.Context, g *gate, classes []string, what string, call func(context.Context) (T, error)) (answer T, err error) {
	if err := ctx.Err(); err != nil {
		return answer, err
	}
	var refusal error
	if err := g.pass(classes, what, func() { answer, refusal = call(context.WithoutCancel(ctx)) }); err != nil {
		var none T
		return none, err
	}
	if refusal != nil && g.world.oracle != nil {
		g.world.oracle.fail("contract", "the host refused a call: %v", refusal)
	}
	return answer, refusal
}

func (g *gate) describe(name string, arguments any) string {
	if g.world.trace == nil {
		return ""
	}
	return fmt.Sprintf("%s %s", name, got(json.Marshal(arguments)))
}

func (g *gate) Perform(request *http.Request) (*http.Response, error) {
	var body []byte
	if request.Body != nil {
		body = got(io.ReadAll(request.Body))
	}
	classes, target := readsServer, request.URL.RequestURI()
	if request.Method == http.MethodPut || request.URL.Path == "/_bulk" {
		classes = writesServer
	}
	what := request.Method + " " + request.URL.Path + " " + string(bytes.TrimSpace(body))
	return through(request.Context(), g, classes, what, func(context.Context) (*http.Response, error) {
		if lines := bytes.SplitAfter(body, []byte("\n")); g.torn && request.URL.Path == "/_bulk" {
			if body = lines[0]; !bytes.HasPrefix(body, []byte(`{"delete"`)) {
				body = slices.Concat(body, lines[1])
			}
		}
		status, reply := g.world.send(g.account, request.Method, target, body)
		return &http.Response{StatusCode: status, Header: g.world.header, Body: io.NopCloser(bytes.NewReader(reply))}, nil
	})
}

func (g *gate) Write(ctx context.Context, entries []verify.Entry) error {
	_, err := through(ctx, g, writesLog, g.describe("log", entries), func(context.Context) (struct{}, error) {
		g.account.logged = append(g.account.logged, entries...)
		return struct{}{}, nil
	})
	return err
}

func (g *gate) Load(ctx context.Context, keys []string) ([][]byte, error) {
	return through(ctx, g, readsHost, g.describe("load", keys), func(ctx context.Context) ([][]byte, error) { return g.ledger.Load(ctx, keys) })
}

func (g *gate) Scan(ctx context.Context, keys thread.Range) ([]thread.Entry, error) {
	return through(ctx, g, readsHost, g.describe("scan", keys), func(ctx context.Context) ([]thread.Entry, error) { return g.ledger.Scan(ctx, keys) })
}

func (g *gate) CompareAndSwap(ctx context.Context, swaps []thread.Swap) (bool, error) {
	var changes []string
	for _, swap := range swaps {
		if g.world.trace != nil && !bytes.Equal(swap.Old, swap.New) {
			changes = append(changes, fmt.Sprintf("%s=%q", swap.Key, swap.New))
		}
	}
	classes := writesLedger
	g.turn <- struct{}{} // The lease is renewed from another goroutine.
	if len(g.account.unrecorded) > 0 {
		classes = recordsData
	}
	<-g.turn
	return through(ctx, g, classes, "swap "+strings.Join(changes, " "), func(ctx context.Context) (bool, error) {
		g.account.unrecorded = nil
		return g.ledger.CompareAndSwap(ctx, swaps)
	})
}

// shown is an item as this host gives it out.
func (g *gate) shown(item *mapping.Item) {
	if g.world.setup.has("versionless") {
		item.Version = ""
	}
}

func (g *gate) List(ctx context.Context, request thread.PageRequest) (thread.Page, error) {
	page, err := through(ctx, g, readsHost, g.describe("list", request), func(ctx context.Context) (thread.Page, error) { return g.view.List(ctx, request) })
	for i := range page.Items {
		g.shown(&page.Items[i])
	}
	return page, err
}

func (g *gate) Get(ctx context.Context, ids []string) ([]thread.Lookup, error) {
	lookups, err := through(ctx, g, readsHost, g.describe("get", ids), func(ctx context.Context) ([]thread.Lookup, error) { return g.view.Get(ctx, ids) })
	for i := range lookups {
		g.shown(&lookups[i].Item)
	}
	return lookups, err
}

func (g *gate) Changes(ctx context.Context, request thread.ChangesRequest) (thread.ChangePage, error) {
	page, err := through(ctx, g, readsHost, g.describe("changes", request), func(ctx context.Context) (thread.ChangePage, error) { return g.view.Changes(ctx, request) })
	page.Trimmed = page.Expired && g.world.oracle == nil // A fork's thread has lost nothing but its feed.
	for i := range page.Items {
		if g.world.setup.has("versionless") {
			page.Items[i].Version = ""
		}
	}
	return page, err
}

func (g *gate) Apply(ctx context.Context, request thread.ApplyRequest) ([]thread.Result, error) {
	results, err := through(ctx, g, writesThread, g.describe("apply", request), func(context.Context) (results []thread.Result, err error) {
		if g.torn {
			request.Changes = request.Changes[:1]
		}
		g.world.changeThread(g.account, func(ctx context.Context) { results, err = g.view.Apply(ctx, request) })
		return results, err
	})
	for i := range results {
		g.shown(&results[i].Item)
	}
	return results, err
}

func (g *gate) ListLinks(ctx context.Context, request thread.PageRequest) (thread.LinkPage, error) {
	return through(ctx, g, readsHost, g.describe("list links", request), func(ctx context.Context) (thread.LinkPage, error) { return g.view.ListLinks(ctx, request) })
}

func (g *gate) GetLinks(ctx context.Context, links []mapping.Link) ([]thread.Status, error) {
	return through(ctx, g, readsHost, g.describe("get links", links), func(ctx context.Context) ([]thread.Status, error) { return g.view.GetLinks(ctx, links) })
}

func (g *gate) ApplyLinks(ctx context.Context, request thread.ApplyLinksRequest) ([]thread.Result, error) {
	return through(ctx, g, writesThread, g.describe("apply links", request), func(context.Context) (results []thread.Result, err error) {
		if g.torn {
			request.Changes = request.Changes[:1]
		}
		g.world.changeThread(g.account, func(ctx context.Context) { results, err = g.view.ApplyLinks(ctx, request) })
		return results, err
	})
}
