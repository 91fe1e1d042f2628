// Package storetest checks an implementation of [commitlog.Store].
package storetest

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/conform"
	"github.com/esthread/esthread/sink"
	"github.com/esthread/esthread/sink/commitlog"
)

// Host is a store under test. Both fields are required.
type Host struct {
	// Store must be empty.
	Store commitlog.Store
	// DB is the database whose transactions the store appends in.
	DB *sql.DB

	_ [0]func()
}

// CheckStore tries a store against the contract of [commitlog.Store]. The error has a line for each check
// that failed, and is nil if all passed. The checks remove the records that they make.
func CheckStore(ctx context.Context, host Host) error {
	if host.Store == nil || host.DB == nil {
		return fmt.Errorf("%w: a Host needs Store and DB", eserr.ErrInvalid)
	}
	p := probe{ctx, host}
	empty := func() { conform.Expect(len(p.left()) == 0, "the store must be empty, but has records") }
	return conform.Run(empty, func() { p.remove(p.left()) }, []conform.Check{
		{Name: "exact records", Run: p.checkExactRecords},
		{Name: "transactions", Run: p.checkTransactions},
		{Name: "order and paging", Run: p.checkOrderAndPaging},
		{Name: "states", Run: p.checkStates},
		{Name: "id and number", Run: p.checkIDAndSeq},
		{Name: "concurrent removal", Run: p.checkConcurrentRemoval},
	})
}

const (
	log      = "devices"
	otherLog = "DEVICES"
	most     = 10_000
)

var epoch = time.UnixMilli(1_800_000_000_123)

type probe struct {
	ctx context.Context
	Host
}

func records(entities ...string) []commitlog.Record {
	made := make([]commitlog.Record, len(entities))
	for i, entity := range entities {
		at := epoch.Add(time.Duration(i) * time.Second)
		made[i] = commitlog.Record{
			Format: 1, ID: sink.NewID(), Log: log, Entity: entity, Body: fmt.Appendf(nil, `{"n":%d}`, i),
			State: commitlog.Waiting, Appended: at, Marked: at,
		}
	}
	return made
}

func (p probe) append(end func(*sql.Tx) error, records []commitlog.Record) {
	tx, err := p.DB.BeginTx(p.ctx, nil)
	conform.Succeed("BeginTx", err)
	defer func() { _ = tx.Rollback() }() // It matters only where Append has failed.
	conform.Succeed("Append", p.Store.Append(p.ctx, tx, records))
	conform.Succeed("ending the transaction", end(tx))
}

// commit appends records to an empty log, and returns them as they are stored.
func (p probe) commit(records []commitlog.Record) []commitlog.Record {
	p.append((*sql.Tx).Commit, records)
	stored := p.read(commitlog.Query{})
	same("the number of records", len(stored), len(records))
	return stored
}

func (p probe) read(query commitlog.Query) []commitlog.Record {
	query.Log, query.Limit = cmp.Or(query.Log, log), cmp.Or(query.Limit, most)
	read, err := p.Store.Read(p.ctx, query)
	conform.Succeed("Read", err)
	return read
}

func (p probe) left() []commitlog.Record {
	return slices.Concat(p.read(commitlog.Query{}), p.read(commitlog.Query{Log: otherLog}))
}

func (p probe) entities(after string, limit int) string {
	entities, err := p.Store.Entities(p.ctx, commitlog.EntityQuery{Log: log, After: after, Limit: limit})
	conform.Succeed("Entities", err)
	return strings.Join(entities, ",")
}

func (p probe) backlog() commitlog.Backlog {
	backlog, err := p.Store.Backlog(p.ctx, log)
	conform.Succeed("Backlog", err)
	return backlog
}

func (p probe) remove(records []commitlog.Record) []string {
	removed, err := p.Store.Remove(p.ctx, records)
	conform.Succeed("Remove", err)
	return removed
}

func (p probe) mark(records ...commitlog.Record) {
	conform.Succeed("Mark", p.Store.Mark(p.ctx, records))
}

func same[T any](what string, got, want T) {
	conform.Expect(reflect.DeepEqual(got, want), "%s: got %+v, want %+v", what, got, want)
}

// numbers gives each record's position in the list that it was made in.
func numbers(records []commitlog.Record) string {
	var text strings.Builder
	for _, record := range records {
		text.Write(record.Body)
	}
	return strings.NewReplacer(`{"n":`, "", "}", " ").Replace(text.String())
}

func (p probe) checkExactRecords() {
	want := records("007", "1e3", `'; DROP TABLE "x"; -- $1 ? \ <%_>`, "null", strings.Repeat("é", 256), "😀\n")
	want[0].Body = json.RawMessage("{ \"z\":1.10,\n\"a\":9007199254740993, \"s\":\"\\u0000\xff\" }")
	want[1].Body, want[2].Format = nil, 7
	p.commit(want)
	for _, record := range want {
		read := p.read(commitlog.Query{Entities: []string{record.Entity}})
		conform.Expect(len(read) == 1, "the entity %q has %d records, and not one", record.Entity, len(read))
		got := read[0]
		conform.Expect(got.Seq > 0, "Seq is %d, and must be positive", got.Seq)
		conform.Expect(got.Appended.Equal(record.Appended) && got.Marked.Equal(record.Marked), "a record's times have changed")
		got.Seq, got.Appended, got.Marked = 0, record.Appended, record.Marked
		same("a record", got, record)
	}
}

func (p probe) checkTransactions() {
	p.append((*sql.Tx).Rollback, records("a"))
	same("records after a rollback", numbers(p.read(commitlog.Query{})), "")
	other := records("a")
	other[0].Log = otherLog
	p.append((*sql.Tx).Commit, other)
	p.commit(nil)
	same("the entities of an empty log", p.entities("", 10), "")
	same("the backlog of an empty log", p.backlog(), commitlog.Backlog{})
}

func (p probe) checkOrderAndPaging() {
	all := p.commit(records("b", "é", "a", "B", "b", "a ", "b", "z"))
	same("the order", numbers(all), "3 2 5 0 4 6 7 1 ")
	same("the first entities", p.entities("", 4), "B,a,a ,b")
	same("the last entities", p.entities("b", 4), "z,é")
	same("a page", numbers(p.read(commitlog.Query{AfterEntity: "b", AfterSeq: all[3].Seq, Limit: 3})), "4 6 7 ")
	some := commitlog.Query{Entities: []string{"é", "a", "b", "none"}, AfterEntity: "b", AfterSeq: all[4].Seq}
	same("a page of some entities", numbers(p.read(some)), "6 1 ")
	same("the records of no entities", numbers(p.read(commitlog.Query{Entities: []string{}})), "")

	bounded := numbers(p.read(commitlog.Query{MaxBytes: len(all[0].Body) + 1}))
	conform.Expect(bounded == numbers(all[:2]) || bounded == numbers(all), "a page must end with the record that reaches MaxBytes, or ignore it, but has %s", bounded)

	many := records(slices.Repeat([]string{"m"}, 1000)...)
	p.append((*sql.Tx).Commit, many)
	stored := p.read(commitlog.Query{Entities: []string{"m"}})
	conform.Expect(numbers(stored) == numbers(many), "a batch of %d did not come back whole and in order", len(many))
	same("the number removed", len(p.remove(stored)), len(many))
	same("the records that remain", p.read(commitlog.Query{}), all)
}

func (p probe) checkStates() {
	all := p.commit(records("a", "b", "c", "d"))
	all[0].State, all[0].Reason, all[0].Marked = commitlog.Parked, "it's ü", epoch.Add(time.Hour)
	all[1].State = commitlog.Watched
	p.mark(all[:2]...)

	same("the entities that are not parked", p.entities("", 10), "b,c,d")
	same("the waiting records", numbers(p.read(commitlog.Query{State: commitlog.Waiting})), "2 3 ")
	parked := p.read(commitlog.Query{State: commitlog.Parked})
	same("the parked records", numbers(parked), "0 ")
	same("the reason", parked[0].Reason, all[0].Reason)
	conform.Expect(parked[0].Marked.Equal(all[0].Marked) && parked[0].Appended.Equal(epoch), "Mark must store Marked, and leave Appended")
	backlog := p.backlog()
	same("the numbers waiting and parked", [2]int64{backlog.Waiting, backlog.Parked}, [2]int64{2, 1})
	conform.Expect(backlog.Oldest.Equal(all[2].Appended), "Oldest is %v, want %v", backlog.Oldest, all[2].Appended)
}

func (p probe) checkIDAndSeq() {
	all := p.commit(records("a"))
	stale := all[0]
	stale.ID, stale.State = sink.NewID(), commitlog.Parked
	p.mark(stale)
	conform.Expect(len(p.remove([]commitlog.Record{stale})) == 0, "Remove took a record with another ID")
	same("a record with another ID", p.read(commitlog.Query{}), all)
}

func (p probe) checkConcurrentRemoval() {
	all := p.commit(records("a", "b", "c"))
	removed := make([][]string, 4)
	conform.Together(len(removed), func(worker int) { removed[worker] = p.remove(all[:2]) })
	same("the ids that were removed", slices.Sorted(slices.Values(slices.Concat(removed...))), slices.Sorted(slices.Values([]string{all[0].ID, all[1].ID})))
	p.mark(all[:2]...)
	same("the records after marking removed ones", p.read(commitlog.Query{}), all[2:])
}
