// Package storetest checks an implementation of [commitlog.Store].
package storetest

import (
	"database/sql"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/sink"
	"github.com/esthread/esthread/sink/commitlog"
)

// Run runs every check as a subtest. For each, open returns an empty store, and the database whose
// transactions it appends in.
func Run(t *testing.T, open func(*testing.T) (commitlog.Store, *sql.DB)) {
	t.Helper()
	for _, check := range []struct {
		name string
		run  func(subject)
	}{
		{"records come back exactly", recordsComeBackExactly},
		{"only committed records are kept", onlyCommittedAreKept},
		{"order and paging", orderAndPaging},
		{"states", states},
		{"id and number must both match", idAndSeqMustMatch},
		{"one remover wins", oneRemoverWins},
	} {
		t.Run(check.name, func(t *testing.T) {
			store, db := open(t)
			check.run(subject{t, store, db})
		})
	}
}

const log = "devices"

var epoch = time.UnixMilli(1_800_000_000_123)

type subject struct {
	*testing.T

	store commitlog.Store
	db    *sql.DB
}

func records(entities ...string) []commitlog.Record {
	made := make([]commitlog.Record, len(entities))
	for i, entity := range entities {
		at := epoch.Add(time.Duration(i) * time.Second)
		made[i] = commitlog.Record{
			ID: sink.NewID(), Log: log, Entity: entity, Body: fmt.Appendf(nil, `{"n":%d}`, i),
			State: commitlog.Waiting, Appended: at, Marked: at,
		}
	}
	return made
}

func (s subject) append(end func(*sql.Tx) error, records []commitlog.Record) {
	tx, err := s.db.BeginTx(s.Context(), nil)
	require.NoError(s, err)
	require.NoError(s, s.store.Append(s.Context(), tx, records))
	require.NoError(s, end(tx))
}

// commit appends records, and returns all of the log's as they are stored.
func (s subject) commit(records []commitlog.Record) []commitlog.Record {
	s.append((*sql.Tx).Commit, records)
	return s.read(commitlog.Query{})
}

func (s subject) read(query commitlog.Query) []commitlog.Record {
	query.Log = log
	if query.Limit == 0 {
		query.Limit = 10_000
	}
	read, err := s.store.Read(s.Context(), query)
	require.NoError(s, err)
	return read
}

func (s subject) entities(after string, limit int) []string {
	entities, err := s.store.Entities(s.Context(), log, after, limit)
	require.NoError(s, err)
	return entities
}

func (s subject) backlog() commitlog.Backlog {
	backlog, err := s.store.Backlog(s.Context(), log)
	require.NoError(s, err)
	return backlog
}

func bodies(records []commitlog.Record) string {
	var text strings.Builder
	for _, record := range records {
		text.Write(record.Body)
	}
	return strings.NewReplacer(`{"n":`, "", "}", " ").Replace(text.String())
}

func recordsComeBackExactly(s subject) {
	want := records("007", "1e3", `'; DROP TABLE "x"; -- $1 ? \ <%_>`, "null", strings.Repeat("é", 256), "😀\n")
	want[0].Body = json.RawMessage("{ \"z\":1.10,\n\"a\":9007199254740993, \"s\":\"\\u0000\xff\" }")
	want[1].Body = nil
	s.commit(want)
	for _, record := range want {
		got := s.read(commitlog.Query{Entities: []string{record.Entity}})
		require.Len(s, got, 1, record.Entity)
		assert.Positive(s, got[0].Seq)
		assert.True(s, got[0].Appended.Equal(record.Appended) && got[0].Marked.Equal(record.Marked))
		got[0].Seq, got[0].Appended, got[0].Marked = 0, record.Appended, record.Marked
		assert.Equal(s, record, got[0])
	}
}

func onlyCommittedAreKept(s subject) {
	s.append((*sql.Tx).Rollback, records("a"))
	other := records("a")
	other[0].Log = strings.ToUpper(log)
	assert.Empty(s, s.commit(other))
	assert.Empty(s, s.commit(nil))
	assert.Empty(s, s.entities("", 10))
	assert.Zero(s, s.backlog())
}

func orderAndPaging(s subject) {
	all := s.commit(records("b", "é", "a", "B", "b", "a ", "b", "z"))
	assert.Equal(s, "3 2 5 0 4 6 7 1 ", bodies(all))
	assert.Equal(s, []string{"B", "a", "a ", "b"}, s.entities("", 4))
	assert.Equal(s, []string{"z", "é"}, s.entities("b", 4))
	assert.Equal(s, "4 6 7 ", bodies(s.read(commitlog.Query{AfterEntity: "b", AfterSeq: all[3].Seq, Limit: 3})))
	assert.Equal(s, "6 1 ", bodies(s.read(commitlog.Query{Entities: []string{"é", "a", "b", "none"}, AfterEntity: "b", AfterSeq: all[4].Seq})))
	assert.Empty(s, s.read(commitlog.Query{Entities: []string{}}))

	many := records(strings.Split(strings.Repeat("m", 1000), "")...)
	s.commit(many)
	stored := s.read(commitlog.Query{Entities: []string{"m"}})
	assert.Equal(s, bodies(many), bodies(stored))
	removed, err := s.store.Remove(s.Context(), stored)
	require.NoError(s, err)
	assert.Len(s, removed, len(many))
	assert.Equal(s, all, s.read(commitlog.Query{}))
}

func states(s subject) {
	all := s.commit(records("a", "b", "c", "d"))
	all[0].State, all[0].Reason, all[0].Marked = commitlog.Parked, "it's ü", epoch.Add(time.Hour)
	all[1].State = commitlog.Watched
	require.NoError(s, s.store.Mark(s.Context(), all[:2]))

	assert.Equal(s, []string{"b", "c", "d"}, s.entities("", 10))
	assert.Equal(s, "2 3 ", bodies(s.read(commitlog.Query{State: commitlog.Waiting})))
	parked := s.read(commitlog.Query{State: commitlog.Parked})
	require.Equal(s, "0 ", bodies(parked))
	assert.Equal(s, "it's ü", parked[0].Reason)
	assert.True(s, parked[0].Marked.Equal(all[0].Marked) && parked[0].Appended.Equal(epoch))
	backlog := s.backlog()
	assert.Equal(s, []int64{2, 1}, []int64{backlog.Waiting, backlog.Parked})
	assert.True(s, backlog.Oldest.Equal(all[2].Appended))
}

func idAndSeqMustMatch(s subject) {
	all := s.commit(records("a"))
	stale := all[0]
	stale.ID, stale.State = sink.NewID(), commitlog.Parked
	require.NoError(s, s.store.Mark(s.Context(), []commitlog.Record{stale}))
	removed, err := s.store.Remove(s.Context(), []commitlog.Record{stale})
	require.NoError(s, err)
	assert.Empty(s, removed)
	assert.Equal(s, all, s.read(commitlog.Query{}))
}

func oneRemoverWins(s subject) {
	all := s.commit(records("a", "b", "c"))
	removed := make([][]string, 4)
	var group sync.WaitGroup
	for i := range removed {
		group.Go(func() {
			var err error
			removed[i], err = s.store.Remove(s.Context(), all[:2])
			assert.NoError(s, err)
		})
	}
	group.Wait()
	assert.ElementsMatch(s, []string{all[0].ID, all[1].ID}, slices.Concat(removed...))
	require.NoError(s, s.store.Mark(s.Context(), all[:2]))
	assert.Equal(s, all[2:], s.read(commitlog.Query{}), "Mark brings nothing back")
}
