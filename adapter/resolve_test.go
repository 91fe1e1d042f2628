package adapter_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter"
	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/testkit/faultproxy"
	"github.com/esthread/esthread/internal/testkit/sqlitetest"
	"github.com/esthread/esthread/internal/testkit/testworld"
	"github.com/esthread/esthread/mapping"
	"github.com/esthread/esthread/verify"
)

func (w *world) resolve(c *channel, keep verify.Side, ids ...string) result {
	w.Helper()
	options := adapter.ResolveOptions{Keep: keep, Options: adapter.Options{Only: adapter.Items(ids...)}}
	return testworld.Logged(w, &options.Log, func() (adapter.Report, error) { return c.Resolve(w.Context(), options) })
}

func (w *world) conflicts(c *channel) (listed []string) {
	w.Helper()
	for conflict, err := range c.Conflicts(w.Context()) {
		require.NoError(w, err)
		listed = append(listed, fmt.Sprintf("%s %s %s open=%t", conflict.Property, conflict.Index, conflict.Thread, conflict.Open))
	}
	return listed
}

// settled demands that nothing is listed or differs, and that no run brings a conflict back.
func (w *world) settled(c *channel, records int64, links ...counts) {
	w.Helper()
	require.Empty(w, w.conflicts(c))
	c.Verify().Is(counts{InSync: records}, links...).Quietly()
	for _, run := range []result{c.Publish(), c.Soft(), c.Refresh()} {
		require.Equal(w, counts{Unchanged: records}, run.Counts)
	}
}

// depot has a copy of an item of another's, on which it cannot win a conflict by a publish.
func (w *world) depot() *channel {
	w.Helper()
	w.Add("x", "fleet", `{"a":1,"b":1}`, "starship")
	w.Subscribe("depot", "starship")
	depot := w.Channel("depot", "@copies:starship")
	depot.Refresh().Is(counts{Created: 1})
	return depot
}

func TestAConflictIsListedOnceAndSaysWhetherItIsOpen(t *testing.T) {
	w := newWorld(t)
	depot := w.depot()
	w.Put("@copies/x", `{"a":2,"b":2}`)
	w.Edit("x", `{"a":3,"b":3}`)
	depot.Publish()
	depot.Soft()
	assert.Equal(t, []string{"a 2 3 open=true", "b 2 3 open=true"}, w.conflicts(depot))

	w.Put("@copies/x", `{"a":3,"b":4}`)
	depot.Publish()
	assert.Equal(t, []string{"a 2 3 open=false", "b 4 3 open=true"}, w.conflicts(depot))
	depot.Refresh()
	assert.Equal(t, []string{"a 2 3 open=false", "b 4 3 open=false"}, w.conflicts(depot))

	listed, err := depot.ConflictsOf(t.Context(), "x")
	require.NoError(t, err)
	require.NoError(t, depot.ClearConflicts(t.Context(), listed[1].ID))
	assert.Equal(t, []string{"a 2 3 open=false"}, w.conflicts(depot))
}

func TestAResolveSettlesAPropertyEitherWayWhoeverHasWon(t *testing.T) {
	for name, meet := range map[string]func(*channel){
		"open":           func(c *channel) { c.Soft() },
		"the index won":  func(c *channel) { c.Soft(); c.Publish(adapter.PublishOptions{Overwrite: true}) },
		"the thread won": func(c *channel) { c.Publish(adapter.PublishOptions{DryRun: true}); c.Refresh() },
	} {
		for keep, want := range map[verify.Side]string{verify.Index: `{"a":9007199254740993,"b":1}`, verify.Thread: `{"b":1}`} {
			for _, own := range []bool{true, false} {
				t.Run(fmt.Sprint(name, ", keeping the ", keep, ", own ", own), func(t *testing.T) {
					w := newWorld(t)
					var c *channel
					id, path := "x", "@copies/x"
					if own {
						c, id = w.fleet()
						path = "@ships/1"
					} else {
						c = w.depot()
					}
					w.Put(path, `{"a":9007199254740993,"b":1}`)
					w.Edit(id, `{"b":1}`)
					meet(c)
					require.Len(t, w.conflicts(c), 1)
					done := w.resolve(c, keep, id)
					done.Quietly()
					assert.Equal(t, adapter.Resolve, done.Operation)
					assert.Zero(t, done.Conflicts)
					assert.JSONEq(t, want, w.Source(path))
					assert.JSONEq(t, want, w.Properties(id))
					assert.Equal(t, keep == verify.Index, strings.Contains(w.Properties(id), "9007199254740993"))
					w.settled(c, 1)
				})
			}
		}
	}
}

func TestAResolveSettlesADeleteAgainstAnEdit(t *testing.T) {
	const edited = `{"a":2,"b":1}`
	for name, meet := range map[string]func(*channel){
		"at a publish": func(c *channel) { c.Publish() },
		"at a refresh": func(c *channel) { c.Soft() },
		"after both":   func(c *channel) { c.Publish(); c.Soft(); c.Publish() },
	} {
		for _, deleted := range []verify.Side{verify.Index, verify.Thread} {
			for _, keep := range []verify.Side{verify.Index, verify.Thread} {
				if name == "at a refresh" && deleted == verify.Index {
					continue // A soft refresh leaves that to a publish.
				}
				t.Run(fmt.Sprint(name, ", deleted in the ", deleted, ", keeping the ", keep), func(t *testing.T) {
					w := newWorld(t)
					fleet, id := w.fleet()
					if deleted == verify.Index {
						w.Remove("@ships/1")
						w.Edit(id, edited)
					} else {
						w.Drop(id)
						w.Put("@ships/1", edited)
					}
					meet(fleet)
					require.Len(t, w.conflicts(fleet), 1)
					w.resolve(fleet, keep, "1").Quietly()
					want := sources{}
					if keep != deleted {
						want["1"] = edited
					}
					assert.Equal(t, want, w.Documents("@ships"))
					w.settled(fleet, int64(len(want)))
				})
			}
		}
	}
}

func TestAResolveWritesNothingElse(t *testing.T) {
	w := newWorld(t)
	fleet, id := w.fleet()
	w.Put("@ships/1", `{"a":2,"b":5}`)
	w.Edit(id, `{"a":3,"b":1,"c":7}`)
	fleet.Soft()
	w.resolve(fleet, verify.Thread, id).Is(counts{Updated: 1})
	assert.Equal(t, `{"a":3,"b":5}`, w.Source("@ships/1"))
	assert.Equal(t, `{"a":3,"b":1,"c":7}`, w.Properties(id))

	fleet.Publish().Is(counts{Updated: 1})
	fleet.Soft().Is(counts{Updated: 1})
	assert.Equal(t, `{"a":3,"b":5,"c":7}`, w.Source("@ships/1"))
}

func TestAResolveOverwritesNoValueThatIsNotListed(t *testing.T) {
	w := newWorld(t)
	fleet, id := w.fleet()
	w.Put("@ships/1", `{"a":2,"b":1}`)
	w.Edit(id, `{"a":3,"b":1}`)
	fleet.Refresh()
	w.Edit(id, `{"a":4,"b":1}`)
	for range 2 {
		w.resolve(fleet, verify.Index, id).Is(counts{Failed: 1}).Says("edited since the conflict")
		assert.Equal(t, `{"a":4,"b":1}`, w.Properties(id))
		assert.Len(t, w.conflicts(fleet), 1)
		fleet.Soft()
	}
	w.resolve(fleet, verify.Thread, id).Says("keeps that later value")
	assert.Equal(t, `{"a":4,"b":1}`, w.Source("@ships/1"))
	w.settled(fleet, 1)
}

func TestTheChosenSideOfAnOpenConflictMayHaveGoneOn(t *testing.T) {
	w := newWorld(t)
	fleet, id := w.fleet()
	w.Put("@ships/1", `{"a":2,"b":1}`)
	w.Edit(id, `{"a":3,"b":1}`)
	fleet.Soft()
	w.Put("@ships/1", `{"a":7,"b":1}`)
	w.resolve(fleet, verify.Index, id).Is(counts{Updated: 1}).Quietly()
	assert.Equal(t, `{"a":7,"b":1}`, w.Properties(id))
	w.settled(fleet, 1)
}

func TestAResolveThatWasCutOffIsFinishedByTheNext(t *testing.T) {
	w := newWorld(t)
	fleet, id := w.fleet()
	w.Put("@ships/1", `{"a":2,"b":1}`)
	w.Edit(id, `{"a":3,"b":1}`)
	fleet.Publish()
	w.OnBulk(func(_ int, call *faultproxy.Call) { call.Answer(http.StatusServiceUnavailable, "") })
	assert.Equal(t, adapter.Failed, w.resolve(fleet, verify.Thread, id).State)
	require.Len(t, w.conflicts(fleet), 1)

	w.Proxy.SetHook(nil)
	done := w.resolve(fleet, verify.Thread, id)
	done.Quietly()
	assert.Equal(t, `{"a":3,"b":1}`, w.Source("@ships/1"))
	w.settled(fleet, 1)
}

func TestTheLogHasWhatAResolveOverwrites(t *testing.T) {
	w := newWorld(t)
	fleet, id := w.fleet(withShapes(t, `{"starship":{"properties":{"crew":{"field":"a"}}}}`))
	w.Put("@ships/1", `{"a":2,"b":1}`)
	w.Edit(id, `{"crew":3}`)
	fleet.Refresh()
	entries := w.resolve(fleet, verify.Index, id).Is(counts{Updated: 1}).Entries
	require.Len(t, entries, 2)
	assert.Equal(t, adapter.Resolve, entries[0].Operation)
	assert.Equal(t, `{"a":3,"b":1}`, string(entries[0].Document))
	assert.Equal(t, "3", string(entries[1].Differences[0].Thread))
	assert.Equal(t, `{"a":2,"b":1}`, w.Source("@ships/1"))
}

func TestAResolveBringsBackWhatWasDeletedAfterARestore(t *testing.T) {
	w := newWorld(t)
	_, link := w.linkedFleet()
	w.LoseThread()
	fleet := w.Channel("fleet", "@ships:starship, @planets:planet")
	fleet.Refresh().Is(counts{Deleted: 3, Conflicts: 3}, counts{Deleted: 1, Conflicts: 1})

	w.resolve(fleet, verify.Index, link.Target, w.ID("@ships/1")).Is(counts{Created: 2})
	w.resolve(fleet, verify.Index, link.Source).Is(counts{Created: 1}, counts{Created: 1})
	assert.Equal(t, []mapping.Link{link}, w.links(link.Source))
	w.settled(fleet, 3, counts{InSync: 1})
}

func TestADocumentsIDNamesAConflictOnlyIfOneItemHasIt(t *testing.T) {
	w := newWorld(t)
	w.Put("@ships/1", `{"a":1}`)
	w.Put("@planets/1", `{"a":1}`)
	fleet := w.Channel("fleet", "@ships, @planets")
	fleet.Publish()
	for _, path := range []string{"@ships/1", "@planets/1"} {
		w.Put(path, `{"a":2}`)
		w.Edit(w.ID(path), `{"a":3}`)
	}
	fleet.Soft()
	for id, want := range map[string]error{"1": eserr.ErrInvalid, "2": eserr.ErrItemNotFound} {
		_, err := fleet.Resolve(t.Context(), adapter.ResolveOptions{Keep: verify.Index, Options: adapter.Options{Only: adapter.Items(id)}})
		require.ErrorIs(t, err, want)
	}
	w.resolve(w.Channel("fleet", "@planets"), verify.Index, w.ID("@ships/1")).Is(counts{Failed: 1}).Says("do not reach it")
	w.resolve(fleet, verify.Index, w.ID("@ships/1")).Is(counts{Updated: 1})
	w.resolve(fleet, verify.Thread, "1").Is(counts{Updated: 1})
	w.settled(fleet, 2)
}

func TestAResetCanEndTheSubscriptions(t *testing.T) {
	w := newWorld(t)
	w.KeepIn(sqlitetest.Open(t))
	w.depot()
	w.Add("y", "fleet", `{}`, "planet")
	require.NoError(t, w.Store.Subscribe(t.Context(), "depot", "y"))
	depot := w.Channel("depot", "@copies:starship, @worlds:planet")
	depot.Refresh().Is(counts{Created: 1, Unchanged: 1})

	all := adapter.ResetOptions{All: true, Unsubscribe: true, DryRun: true}
	depot.Reset(all).Is(counts{Deleted: 2})
	depot.Verify().Is(counts{InSync: 2})
	all.DryRun = false
	depot.Reset(all).Is(counts{Deleted: 2})
	depot.Refresh().Is(counts{})
	assert.Equal(t, 2, w.ItemCount())
	_, err := depot.Channel.Reset(t.Context(), adapter.ResetOptions{Unsubscribe: true})
	require.ErrorIs(t, err, eserr.ErrInvalid)
}
