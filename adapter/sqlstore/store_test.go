package sqlstore

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/adapter/thread"
	"github.com/esthread/esthread/adapter/threadtest"
	"github.com/esthread/esthread/internal/storerule"
	"github.com/esthread/esthread/mapping"
)

// noise is text that PostgreSQL cannot compress to fit an index.
func noise(length int) string {
	random := rand.New(rand.NewPCG(1, uint64(length)))
	text := make([]byte, length)
	for i := range text {
		text[i] = byte('!' + random.IntN(90))
	}
	return string(text)
}

func TestBytesAreKept(t *testing.T) {
	onBoth(t, func(t *testing.T, database source) {
		store, channel := database.store(t), noise(maxNameLength)
		item := itemOf(noise(storerule.MaxIDLength-1)+"\x00", "o\x00wner", "a,b", "\x00")
		item.Name, item.Properties = "na\x00me", []byte(" {\"z\": 1E2,\n\"a\":\"\\u00E9\"} ")
		link := mapping.Link{Source: item.ID, Name: noise(5000), Target: item.ID}
		require.NoError(t, store.Put(t.Context(), []mapping.Item{item}, link))
		require.NoError(t, store.Subscribe(t.Context(), channel, item.ID))

		found, err := store.Channel(channel).Get(t.Context(), []string{item.ID})
		require.NoError(t, err)
		item.Version = found[0].Item.Version
		assert.Equal(t, item, found[0].Item)
		links, err := store.Links(t.Context(), item.ID)
		require.NoError(t, err)
		assert.Equal(t, []mapping.Link{link}, links)
	})
}

func TestABadItemIsRejectedAlone(t *testing.T) {
	onBoth(t, func(t *testing.T, database source) {
		store := database.store(t)
		with := func(properties string) *mapping.Item { return &mapping.Item{ID: "bad", Properties: []byte(properties)} }
		for reason, bad := range map[string]thread.Change{
			"no id":             {After: &mapping.Item{}},
			"limit is 2400":     {After: &mapping.Item{ID: noise(storerule.MaxIDLength + 1)}},
			"a JSON object":     {After: with(`[1]`)},
			"not a JSON object": {After: with(`{"a":1 /* x */}`)},
			"are not a JSON":    {After: with(`{} {}`)},
			"not UTF-8":         {After: with("{\"a\":\"\xff\"}")},
			"another id":        {Before: with(`{}`), After: &mapping.Item{ID: "other"}},
			"no item":           {},
			"twice":             {After: &mapping.Item{ID: "twice"}},
		} {
			results, err := store.Channel("fleet").Apply(t.Context(), thread.ApplyRequest{
				Changes: []thread.Change{{After: new(itemOf(reason, "fleet"))}, bad},
			})
			require.NoError(t, err)
			assert.Equal(t, results[0].Item.Version, get(t, store, reason).Version)
			assert.Equal(t, thread.Rejected, results[1].Outcome, reason)
			assert.Contains(t, results[1].Reason, reason)
		}
	})
}

func TestTheHostsEditsAreWholeOrNothing(t *testing.T) {
	onBoth(t, func(t *testing.T, database source) {
		store := database.store(t)
		put(t, store, itemOf("kept", "fleet"))
		fresh := []mapping.Item{itemOf("fresh", "fleet")}
		require.ErrorIs(t, store.Put(t.Context(), fresh, mapping.Link{Source: "fresh", Target: "missing"}), eserr.ErrItemNotFound)
		require.ErrorIs(t, store.Put(t.Context(), append(fresh, mapping.Item{})), eserr.ErrInvalid)
		require.ErrorIs(t, store.Delete(t.Context(), "kept", "missing"), eserr.ErrItemNotFound)
		ctx, cancel := context.WithCancel(t.Context())
		require.ErrorIs(t, store.change(ctx, func(c *change) error {
			defer cancel()
			return c.putItems(fresh, nil)
		}), context.Canceled)

		var ids []string
		for item, err := range store.All(t.Context()) {
			require.NoError(t, err)
			ids = append(ids, item.ID)
			put(t, store, item)
		}
		assert.Equal(t, []string{"kept"}, ids)
	})
}

type editor interface {
	Put(ctx context.Context, items []mapping.Item, links ...mapping.Link) error
	Unlink(ctx context.Context, links ...mapping.Link) error
	Delete(ctx context.Context, ids ...string) error
	Subscribe(ctx context.Context, channel string, ids ...string) error
	Unsubscribe(ctx context.Context, channel string, ids ...string) error
	SubscribeShapes(ctx context.Context, channel string, shapes ...string) error
	UnsubscribeShapes(ctx context.Context, channel string, shapes ...string) error
}

type wholeView interface {
	thread.Thread
	thread.Linker
	thread.Feed
}

var modelIDs = []string{"a", "b", "c", "d"}

func randomEdit(ctx context.Context, store editor, step uint64) error {
	random := rand.New(rand.NewPCG(7, step))
	pick := func(names ...string) string { return names[random.IntN(len(names))] }
	id, channel, shape := pick(modelIDs...), pick("fleet", "crew"), pick("ship", "Ship", "ship,hull", "hull")
	link := mapping.Link{Source: id, Target: pick(modelIDs...)}
	item := itemOf(id, pick("fleet", "crew", "other"), shape, pick("hull", "wing"))
	item.Name = fmt.Sprint(step)
	return []func() error{
		func() error { return store.Put(ctx, []mapping.Item{item}) },
		func() error { return store.Put(ctx, []mapping.Item{item}, link) },
		func() error { return store.Put(ctx, nil, link) },
		func() error { return store.Unlink(ctx, link) },
		func() error { return store.Delete(ctx, id) },
		func() error { return store.Subscribe(ctx, channel, id) },
		func() error { return store.Unsubscribe(ctx, channel, id, link.Target) },
		func() error { return store.SubscribeShapes(ctx, channel, shape) },
		func() error { return store.UnsubscribeShapes(ctx, channel, shape, "hull") },
	}[random.IntN(9)]()
}

// observer keeps the answers that a view last gave, and checks that its feed names each that changes.
type observer struct {
	view    wholeView
	cursor  string
	answers map[string]string
}

func (o *observer) look(t *testing.T) map[string]string {
	t.Helper()
	var links []mapping.Link
	for pair := range len(modelIDs) * len(modelIDs) {
		links = append(links, mapping.Link{Source: modelIDs[pair/len(modelIDs)], Target: modelIDs[pair%len(modelIDs)]})
	}
	lookups, err := o.view.Get(t.Context(), modelIDs)
	require.NoError(t, err)
	statuses, err := o.view.GetLinks(t.Context(), links)
	require.NoError(t, err)
	answers := map[string]string{}
	for i, lookup := range lookups {
		answers[modelIDs[i]] = fmt.Sprint(lookup.Status, lookup.Item.Name, lookup.Item.Owner, strings.Join(lookup.Item.Shapes, " "))
	}
	for i, status := range statuses {
		answers[fmt.Sprint(links[i])] = fmt.Sprint(status)
	}
	for more := true; more; {
		page, err := o.view.Changes(t.Context(), thread.ChangesRequest{Cursor: o.cursor, Limit: 2})
		require.NoError(t, err)
		require.False(t, page.Expired)
		for _, changed := range page.Items {
			delete(o.answers, changed.ID)
		}
		for _, link := range page.Links {
			delete(o.answers, fmt.Sprint(link))
		}
		o.cursor, more = page.Cursor, page.More
	}
	require.Subset(t, answers, o.answers, "an answer changed, and the feed did not name it")
	o.answers = maps.Clone(answers)
	return answers
}

func TestRandomEditsEndAsInMemory(t *testing.T) {
	onBoth(t, func(t *testing.T, database source) {
		store, model := database.store(t), threadtest.NewStore()
		got := &observer{view: store.Channel("fleet"), answers: map[string]string{}}
		want := &observer{view: model.Channel("fleet"), answers: map[string]string{}}
		for step := range uint64(300) {
			require.Equal(t, want.look(t), got.look(t), "before step %d", step)
			require.Equal(t, fmt.Sprint(randomEdit(t.Context(), model, step)), fmt.Sprint(randomEdit(t.Context(), store, step)))
		}
	})
}
