package control_test

import (
	"fmt"
	"iter"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/adapter/estest"
	"github.com/esthread/esthread/control"
	stored "github.com/esthread/esthread/internal/entries/control"
	"github.com/esthread/esthread/internal/es/retry"
	"github.com/esthread/esthread/internal/testkit/servertest"
	"github.com/esthread/esthread/mapping"
)

type fixture struct {
	*servertest.Sandbox
	reader  *control.Index
	engines *stored.Index
}

func newFixture(t *testing.T) fixture {
	t.Helper()
	box := servertest.NewSandbox(t)
	reader, err := control.NewIndex(control.Config{Transport: box.Server, Index: box.Index, Retries: -1})
	require.NoError(t, err)
	engines, err := stored.Open(box.Server, box.Index, retry.Policy{})
	require.NoError(t, err)
	return fixture{box, reader, engines}
}

func (f fixture) store(all ...control.Entry) {
	f.Helper()
	var bulk strings.Builder
	for _, entry := range all {
		source, err := stored.Entry{
			Locator: entry.Locator, Channel: entry.Channel, ItemID: entry.ItemID, Shape: entry.Shape, Owner: entry.Owner, Pending: entry.Pending,
		}.Encode()
		require.NoError(f, err)
		fmt.Fprintf(&bulk, "{\"index\":{\"_id\":%q}}\n%s\n", stored.EntryID(entry.Locator), source)
	}
	servertest.Bulk(f, f.Server, f.Index+"/_bulk?filter_path=errors", bulk.String())
}

func collect(t *testing.T, stream iter.Seq2[control.Record, error]) (sound []control.Entry, damaged []string) {
	t.Helper()
	for record, err := range stream {
		require.NoError(t, err)
		if record.Err != nil {
			damaged = append(damaged, record.ID)
		} else {
			sound = append(sound, record.Entry)
		}
	}
	return sound, damaged
}

func entryFor(index, id, channel, itemID string) control.Entry {
	return control.Entry{Locator: mapping.Locator{Index: index, ID: id}, Channel: channel, ItemID: itemID, Shape: "starship", Owner: "yard", Pending: id == "1"}
}

func TestLookUps(t *testing.T) {
	longID := strings.Repeat("Long", 9000)
	all := []control.Entry{
		entryFor("ships", "1", "Fleet A", "X-wing"),
		entryFor("craft", "1", "Fleet A", "X-wing"),
		entryFor("ships", "2", "Fleet A", longID),
		entryFor("other", "1", "fleet a", "X-wing"),
		entryFor("other", "2", "fleet a", "x-wing"),
	}
	for name, body := range map[string]string{"our mapping": string(stored.IndexBody()), "dynamic mapping": ""} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.Do(http.MethodPut, f.Index, body)
			f.Do(http.MethodPut, f.Index+"/_settings", `{"refresh_interval":-1}`)
			f.store(all...)
			broken := mapping.Locator{Index: "ships", ID: "broken"}
			f.Do(http.MethodPut, f.Index+"/_doc/"+stored.EntryID(broken), `{"formatVersion":1}`)

			records, err := f.reader.Get(t.Context(), []mapping.Locator{all[1].Locator, {Index: "craft", ID: "2"}, broken})
			require.NoError(t, err)
			require.Equal(t, control.Record{Found: true, Entry: all[1], ID: stored.EntryID(all[1].Locator)}, records[0])
			require.False(t, records[1].Found)
			require.True(t, records[2].Found)
			require.ErrorIs(t, records[2].Err, eserr.ErrInvalid)

			f.Do(http.MethodPost, f.Index+"/_refresh", "")
			found, _ := collect(t, f.reader.OfItem(t.Context(), "X-wing"))
			require.ElementsMatch(t, []control.Entry{all[0], all[1], all[3]}, found)
			found, _ = collect(t, f.reader.OfItem(t.Context(), longID))
			require.Equal(t, all[2:3], found)
			found, damaged := collect(t, f.reader.OfChannel(t.Context(), "Fleet A"))
			require.ElementsMatch(t, all[:3], found)
			require.Equal(t, []string{stored.EntryID(broken)}, damaged)
			names, err := f.engines.Indices(t.Context(), "Fleet A")
			require.NoError(t, err)
			require.Equal(t, []string{"craft", "ships"}, names)
		})
	}
}

func TestManyEntries(t *testing.T) {
	f := newFixture(t)
	f.Do(http.MethodPut, f.Index, string(stored.IndexBody()))
	const count, indices = 3100, 1000
	var (
		all       []control.Entry
		documents []mapping.Locator
	)
	for i := range count {
		all = append(all, entryFor("index"+strconv.Itoa(i%indices), strconv.Itoa(i), "fleet", strconv.Itoa(i)))
		documents = append(documents, all[i].Locator)
	}
	f.store(all...)
	f.Do(http.MethodPost, f.Index+"/_refresh", "")

	found, _ := collect(t, f.reader.OfChannel(t.Context(), "fleet"))
	require.Equal(t, all, found)
	records, err := f.reader.Get(t.Context(), documents)
	require.NoError(t, err)
	require.True(t, slices.EqualFunc(all, records, func(entry control.Entry, record control.Record) bool { return entry == record.Entry }))
	names, err := f.engines.Indices(t.Context(), "fleet")
	require.NoError(t, err)
	require.Len(t, slices.Compact(names), indices)
}

func TestMissingOrEmptyIsNoEntriesButClosedIsAnError(t *testing.T) {
	document := []mapping.Locator{{Index: "ships", ID: "1"}}
	var f fixture
	for _, body := range []string{"missing", "", string(stored.IndexBody())} {
		if f = newFixture(t); body != "missing" {
			f.Do(http.MethodPut, f.Index, body)
		}
		records, err := f.reader.Get(t.Context(), document)
		require.NoError(t, err)
		require.Equal(t, []control.Record{{ID: stored.EntryID(document[0])}}, records)
		found, damaged := collect(t, f.reader.OfChannel(t.Context(), "fleet"))
		require.Zero(t, len(found)+len(damaged))
		names, err := f.engines.Indices(t.Context(), "fleet")
		require.NoError(t, err)
		require.Empty(t, names)
	}

	f.Do(http.MethodPost, f.Index+"/_close?wait_for_active_shards=0", "")
	_, err := f.reader.Get(t.Context(), document)
	require.ErrorIs(t, err, eserr.ErrIndexClosed)
	_, err = f.engines.Indices(t.Context(), "fleet")
	require.ErrorIs(t, err, eserr.ErrIndexClosed)
}

func TestSettings(t *testing.T) {
	server := estest.Start(t)
	_, err := control.NewIndex(control.Config{Transport: server})
	require.NoError(t, err)
	for _, config := range []control.Config{{}, {Transport: server, Index: "a*"}, {Transport: server, Index: "a,b"}} {
		_, err := control.NewIndex(config)
		require.ErrorIs(t, err, eserr.ErrInvalid)
	}
}
