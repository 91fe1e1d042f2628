package shared_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/esthread/esthread/adapter"
	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/adapter/thread"
	"github.com/esthread/esthread/internal/engine"
	"github.com/esthread/esthread/internal/engine/bridge"
	"github.com/esthread/esthread/internal/sync/plan"
	"github.com/esthread/esthread/internal/sync/run"
	"github.com/esthread/esthread/internal/testkit/servertest"
	"github.com/esthread/esthread/internal/testkit/testworld"
	"github.com/esthread/esthread/mapping"
)

var errKilled = errors.New("killed")

// mortalLedger ends its user at a commit, which may or may not have been made.
type mortalLedger struct {
	thread.Ledger
	commits int
	made    bool
}

func (l *mortalLedger) CompareAndSwap(ctx context.Context, swaps []thread.Swap) (bool, error) {
	if l.commits--; l.commits > 0 {
		return l.Ledger.CompareAndSwap(ctx, swaps)
	}
	if l.commits == 0 && l.made {
		_, _ = l.Ledger.CompareAndSwap(ctx, swaps)
	}
	return false, errKilled
}

type fleet struct {
	*testworld.World
	config engine.Config
	runs   int
}

// newFleet has an index of three shards with the documents 0 to 19.
func newFleet(t *testing.T) *fleet {
	t.Parallel()
	f := &fleet{World: testworld.New(t)}
	f.Do("PUT", f.Index, `{"settings":{"number_of_shards":3,"number_of_replicas":0},"mappings":{"properties":{"n":{"type":"long"}}}}`)
	f.bulk(0, 20, `{"index":{"_id":"%d"}}`+"\n"+`{"n":%[1]d}`)
	channel := f.Channel("fleet", f.Index+":ship", func(config *adapter.Config) { config.Transport, config.BatchSize = f.Server, 4 })
	f.config = bridge.Borrow[*adapter.Channel, adapter.Report]().Config(channel.Channel, nil)
	return f
}

func (f *fleet) bulk(from, to int, lines string) {
	var body strings.Builder
	for n := from; n < to; n++ {
		fmt.Fprintf(&body, lines+"\n", n)
	}
	servertest.Bulk(f, f.Server, f.Index+"/_bulk?refresh", body.String())
}

func (f *fleet) id(n int) string { return f.ID(fmt.Sprint(f.Index, "/", n)) }

func (f *fleet) alone(request engine.Request) engine.Result {
	e, err := run.Open(f.config)
	require.NoError(f, err)
	total, err := e.Run(f.Context(), request, run.Hooks{})
	require.NoError(f, err)
	return total
}

// shared runs the parts of each stage side by side. Each is killed again and again at a seeded commit,
// and half of its beats are lost. Every other step is taken twice.
func (f *fleet) shared(request engine.Request) (engine.Result, error) {
	f.runs++
	ctx, run := f.Context(), engine.Shared{Config: f.config, Run: fmt.Sprint("run", f.runs)}
	for range 2 {
		_, err := run.Begin(ctx, request)
		require.NoError(f, err)
	}
	holding, letGo := context.WithCancel(ctx)
	var holder sync.WaitGroup
	holder.Go(func() { _ = run.Hold(holding) })
	defer holder.Wait()
	defer letGo()
	for number := 0; ; number++ {
		first, _ := run.Turn(ctx, number)
		turn, verdict := run.Turn(ctx, number)
		require.Equal(f, first, turn)
		if turn.Parts == 0 {
			total, _, err := run.Account(ctx, "")
			require.NoError(f, errors.Join(err, run.End(ctx, request), run.End(ctx, request)))
			return total, verdict
		}
		var parts errgroup.Group
		for part := range turn.Parts {
			random := rand.New(rand.NewPCG(uint64(f.runs), uint64(100*number+part)))
			parts.Go(func() error { return killedPart(ctx, run, engine.Attempt{Turn: number, Part: part}, random) })
		}
		require.NoError(f, parts.Wait())
	}
}

func killedPart(ctx context.Context, run engine.Shared, attempt engine.Attempt, random *rand.Rand) (err error) {
	for err = errKilled; errors.Is(err, errKilled); {
		attempt.Number++
		mortal := run
		mortal.Config.Ledger = &mortalLedger{Ledger: run.Config.Ledger, commits: 2 + attempt.Number/2 + random.IntN(5), made: random.IntN(2) == 0}
		_, err = mortal.RunPart(ctx, attempt, func(beat engine.Beat) {
			if random.IntN(2) == 0 {
				attempt.Resume = beat.Sealed
			}
		})
	}
	return err
}

func (f *fleet) mustShare(request engine.Request) engine.Result {
	total, err := f.shared(request)
	require.NoError(f, err)
	return total
}

var (
	publish = engine.Request{Operation: plan.Publish}
	refresh = engine.Request{Operation: plan.Refresh}
	verify  = engine.Request{Operation: plan.Verify}
)

func TestKilledPartsLeaveBothSidesInStep(t *testing.T) {
	f := newFleet(t)
	f.mustShare(publish)
	assert.Equal(t, engine.Counts{InSync: 20}, f.mustShare(verify).Records, "a part that changes nothing counts exactly")

	var copies []mapping.Item
	var links []mapping.Link
	for n := range 6 {
		copies = append(copies, mapping.Item{
			ID: fmt.Sprint("c", n), Shapes: []string{f.Index + "-crew"}, Properties: json.RawMessage(`{"a":1}`), Owner: "fleet",
		})
		links = append(links, mapping.Link{Source: copies[n].ID, Name: "Flies", Target: f.id(n)})
	}
	require.NoError(t, f.Store.Put(t.Context(), copies, links...))
	f.Drop(f.id(10), f.id(11), f.id(12), f.id(13), f.id(14), f.id(15))
	dry := engine.Request{Operation: plan.Refresh, DryRun: true}
	want, got := f.alone(dry), f.mustShare(dry)
	assert.Equal(t, []engine.Counts{want.Records, want.Links}, []engine.Counts{got.Records, got.Links})

	assert.Empty(t, f.mustShare(refresh).FullReason)
	found := f.alone(verify)
	assert.Equal(t, []engine.Counts{{InSync: 20}, {InSync: 6}}, []engine.Counts{found.Records, found.Links})
	again := f.alone(refresh)
	assert.Equal(t, []engine.Counts{{Unchanged: 20}, {Unchanged: 6}}, []engine.Counts{again.Records, again.Links})

	left, err := f.config.Ledger.Scan(t.Context(), thread.Range{After: "esthread/fleet/s/", Before: "esthread/fleet/u", Limit: 1})
	require.NoError(t, err)
	assert.Empty(t, left)
}

func TestKilledPartsLoseNoFailureAndNoWaitingDelete(t *testing.T) {
	f := newFleet(t)
	f.alone(publish)
	for n := range 9 {
		f.Edit(f.id(n), `{"n":"not a number"}`)
	}
	total, err := f.shared(engine.Request{Operation: plan.Refresh, Full: true})
	require.ErrorIs(t, err, eserr.ErrPartial)
	assert.EqualValues(t, 9, total.Records.Failed)

	// Eleven of twenty is the fewest that the guard refuses.
	f.bulk(9, 20, `{"delete":{"_id":"%d"}}`)
	total, err = f.shared(publish)
	require.ErrorIs(t, err, eserr.ErrMassDelete)
	assert.EqualValues(t, 11, total.Records.Failed)
}

func TestPartsThatMeetAtOneLinkBothGetThrough(t *testing.T) {
	f := newFleet(t)
	relations := f.Index + "-relations"
	f.Do("PUT", relations, `{"settings":{"number_of_shards":3,"number_of_replicas":0}}`)
	var entries strings.Builder
	for n := range 24 {
		fmt.Fprintf(&entries, `{"index":{"_id":"%d"}}`+"\n"+`{"relationExternalName":"Escorts","sourceLocator":{"index":%q,"elasticsearchId":"0"},`+
			`"targetLocator":{"index":%[2]q,"elasticsearchId":"%d"}}`+"\n", n, f.Index, 1+n%2)
	}
	f.Do("POST", relations+"/_bulk?refresh", entries.String())
	f.mustShare(publish)
	assert.Equal(t, engine.Counts{InSync: 2}, f.alone(verify).Links)

	// An entry that the ledger had dropped in the race would survive its link.
	require.NoError(t, f.Store.Unlink(t.Context(), mapping.Link{Source: f.id(0), Name: "Escorts", Target: f.id(1)}))
	f.mustShare(refresh)
	assert.Contains(t, string(f.Do("GET", relations+"/_count", "")), `"count":12`)
}

func TestALaterAttemptShutsOutAnEarlierOne(t *testing.T) {
	f := newFleet(t)
	ctx, run := t.Context(), engine.Shared{Config: f.config, Run: "run"}
	_, err := run.Begin(ctx, publish)
	require.NoError(t, err)
	var attempt engine.Attempt
	for ; ; attempt.Turn++ {
		turn, err := run.Turn(ctx, attempt.Turn)
		require.NoError(t, err)
		if turn.Stage == plan.SweepIndex {
			break
		}
		_, err = run.RunPart(ctx, engine.Attempt{Turn: attempt.Turn, Number: 1}, func(engine.Beat) {})
		require.NoError(t, err)
	}
	var later engine.Beat
	attempt.Number = 1
	_, err = run.RunPart(ctx, attempt, func(engine.Beat) {
		later, err = run.RunPart(ctx, engine.Attempt{Turn: attempt.Turn, Number: 2}, func(engine.Beat) {})
		require.NoError(t, err)
	})
	require.ErrorContains(t, err, "a later attempt has taken over")
	assert.Equal(t, engine.Counts{Created: int64(f.ItemCount())}, later.Records)

	for name, alter := range map[string]func(*engine.Config){
		"other indices": func(config *engine.Config) { config.Indices = nil },
		"a mirror":      func(config *engine.Config) { config.Thread = nil },
		"no links":      func(config *engine.Config) { config.Linker = nil },
		"no feed":       func(config *engine.Config) { config.Feed = nil },
	} {
		other := run
		alter(&other.Config)
		_, err = other.Turn(ctx, attempt.Turn+1)
		require.ErrorContains(t, err, "settings of the channel are not those", name)
	}

	key := "esthread/fleet/s/" + run.Run
	heads, err := f.config.Ledger.Load(ctx, []string{key})
	require.NoError(t, err)
	newer := strings.Replace(string(heads[0]), `"Format":1`, `"Format":2`, 1)
	_, err = f.config.Ledger.CompareAndSwap(ctx, []thread.Swap{{Key: key, Old: heads[0], New: []byte(newer)}})
	require.NoError(t, err)
	_, err = run.Turn(ctx, attempt.Turn+1)
	require.ErrorIs(t, err, eserr.ErrNewerFormat)
}

func TestALaterRunRemovesWhatAnAbandonedOneLeft(t *testing.T) {
	f := newFleet(t)
	ctx, ledger := t.Context(), f.config.Ledger
	for _, name := range []string{"old", "recent"} {
		run := engine.Shared{Config: f.config, Run: name}
		_, err := run.Begin(ctx, verify)
		require.NoError(t, errors.Join(err, run.Note(ctx, "a", "text")))
	}
	const head = "esthread/fleet/s/old"
	values, err := ledger.Load(ctx, []string{head})
	require.NoError(t, err)
	aged := regexp.MustCompile(`"Touched":"\d+`).ReplaceAll(values[0], []byte(`"Touched":"2000`))
	_, err = ledger.CompareAndSwap(ctx, []thread.Swap{{Key: head, Old: values[0], New: aged}})
	require.NoError(t, err)

	_, err = engine.Shared{Config: f.config, Run: "new"}.Begin(ctx, verify)
	require.NoError(t, err)
	left, err := ledger.Scan(ctx, thread.Range{After: "esthread/fleet/", Before: "esthread/fleet/~", Limit: 10})
	require.NoError(t, err)
	var keys []string
	for _, entry := range left {
		keys = append(keys, strings.TrimPrefix(entry.Key, "esthread/fleet/"))
	}
	assert.Equal(t, []string{"s/new", "s/recent", "t/recent/note/a"}, keys)
}
