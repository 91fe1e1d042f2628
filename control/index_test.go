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
	"github.com/esthread/esthread/mapping"
)

func newIndex(t *testing.T, server *estest.Server) *control.Index {
	t.Helper()
	index, err := control.NewIndex(control.Config{Transport: server, Name: server.IndexName(t), Retries: -1})
	require.NoError(t, err)
	return index
}

func store(t *testing.T, server *estest.Server, index *control.Index, all ...control.Entry) {
	t.Helper()
	var bulk strings.Builder
	for _, entry := range all {
		source, err := entry.Encode()
		require.NoError(t, err)
		fmt.Fprintf(&bulk, "{\"index\":{\"_id\":%q}}\n%s\n", control.EntryID(entry.Locator), source)
	}
	require.Contains(t, string(server.Do(t, http.MethodPost, index.Name()+"/_bulk?filter_path=errors", bulk.String())), "false")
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
	return control.Entry{Locator: mapping.Locator{Index: index, ID: id}, Channel: channel, ItemID: itemID}
}

func TestLookUps(t *testing.T) {
	server := estest.Start(t)
	longID := strings.Repeat("Long", 9000)
	all := []control.Entry{
		entryFor("ships", "1", "Fleet A", "X-wing"),
		entryFor("craft", "1", "Fleet A", "X-wing"),
		entryFor("ships", "2", "Fleet A", longID),
		entryFor("other", "1", "fleet a", "X-wing"),
		entryFor("other", "2", "fleet a", "x-wing"),
	}
	for name, body := range map[string]string{"our mapping": string(control.IndexBody()), "dynamic mapping": ""} {
		t.Run(name, func(t *testing.T) {
			index := newIndex(t, server)
			server.Do(t, http.MethodPut, index.Name(), body)
			server.Do(t, http.MethodPut, index.Name()+"/_settings", `{"refresh_interval":-1}`)
			store(t, server, index, all...)
			broken := mapping.Locator{Index: "ships", ID: "broken"}
			server.Do(t, http.MethodPut, index.Name()+"/_doc/"+control.EntryID(broken), `{"formatVersion":1}`)

			records, err := index.Get(t.Context(), []mapping.Locator{all[1].Locator, {Index: "craft", ID: "2"}, broken})
			require.NoError(t, err)
			require.Equal(t, control.Record{Found: true, Entry: all[1], ID: control.EntryID(all[1].Locator), SeqNo: 1, PrimaryTerm: 1}, records[0])
			require.False(t, records[1].Found)
			require.True(t, records[2].Found)
			require.ErrorIs(t, records[2].Err, eserr.ErrInvalid)

			require.NoError(t, index.Refresh(t.Context()))
			found, _ := collect(t, index.OfItem(t.Context(), "X-wing"))
			require.ElementsMatch(t, []control.Entry{all[0], all[1], all[3]}, found)
			found, _ = collect(t, index.OfItem(t.Context(), longID))
			require.Equal(t, all[2:3], found)
			found, damaged := collect(t, index.OfChannel(t.Context(), "Fleet A"))
			require.ElementsMatch(t, all[:3], found)
			require.Equal(t, []string{control.EntryID(broken)}, damaged)
			names, err := index.Indices(t.Context(), "Fleet A")
			require.NoError(t, err)
			require.Equal(t, []string{"craft", "ships"}, names)
		})
	}
}

func TestManyEntries(t *testing.T) {
	server := estest.Start(t)
	index := newIndex(t, server)
	server.Do(t, http.MethodPut, index.Name(), string(control.IndexBody()))
	const count, indices = 3100, 1000
	var (
		all       []control.Entry
		documents []mapping.Locator
	)
	for i := range count {
		all = append(all, entryFor("index"+strconv.Itoa(i%indices), strconv.Itoa(i), "fleet", strconv.Itoa(i)))
		documents = append(documents, all[i].Locator)
	}
	store(t, server, index, all...)
	require.NoError(t, index.Refresh(t.Context()))

	found, _ := collect(t, index.OfChannel(t.Context(), "fleet"))
	require.Equal(t, all, found)
	records, err := index.Get(t.Context(), documents)
	require.NoError(t, err)
	require.True(t, slices.EqualFunc(all, records, func(entry control.Entry, record control.Record) bool { return entry == record.Entry }))
	names, err := index.Indices(t.Context(), "fleet")
	require.NoError(t, err)
	require.Len(t, slices.Compact(names), indices)
}

func TestMissingOrEmptyIsNoEntriesButClosedIsAnError(t *testing.T) {
	server := estest.Start(t)
	document := []mapping.Locator{{Index: "ships", ID: "1"}}
	var index *control.Index
	for _, body := range []string{"missing", "", string(control.IndexBody())} {
		if index = newIndex(t, server); body != "missing" {
			server.Do(t, http.MethodPut, index.Name(), body)
		}
		require.NoError(t, index.Refresh(t.Context()))
		records, err := index.Get(t.Context(), document)
		require.NoError(t, err)
		require.Equal(t, []control.Record{{ID: control.EntryID(document[0])}}, records)
		found, damaged := collect(t, index.OfChannel(t.Context(), "fleet"))
		require.Zero(t, len(found)+len(damaged))
		names, err := index.Indices(t.Context(), "fleet")
		require.NoError(t, err)
		require.Empty(t, names)
	}

	server.Do(t, http.MethodPost, index.Name()+"/_close?wait_for_active_shards=0", "")
	_, err := index.Get(t.Context(), document)
	require.ErrorIs(t, err, eserr.ErrIndexClosed)
	_, err = index.Indices(t.Context(), "fleet")
	require.ErrorIs(t, err, eserr.ErrIndexClosed)
}

func TestSettings(t *testing.T) {
	server := estest.Start(t)
	index, err := control.NewIndex(control.Config{Transport: server})
	require.NoError(t, err)
	require.Equal(t, "sbe_control_index", index.Name())
	for _, config := range []control.Config{{}, {Transport: server, Name: "a*"}, {Transport: server, Name: "a,b"}} {
		_, err := control.NewIndex(config)
		require.ErrorIs(t, err, eserr.ErrInvalid)
	}
}
