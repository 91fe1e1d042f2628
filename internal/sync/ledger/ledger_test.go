package ledger

import (
	"context"
	"encoding/hex"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/adapter/thread"
	"github.com/esthread/esthread/adapter/threadtest"
	"github.com/esthread/esthread/mapping"
)

var fullRecord = Record{
	Locator: mapping.Locator{Index: "ships", ID: "x/é"}, Role: Copy, Standing: InSync, ItemID: "x", Shape: "ship", Own: true, Name: 1,
	Present: true, Place: Place{Index: "ships-2", Generation: 2, Routing: "r"}, Twins: []Place{{Index: "ships-1", Generation: 3}},
	Base:          &Base{Declaration: 4, Properties: []Agreed{{Key: 5, Value: 6}}, DocumentRest: 7, ItemRest: 8},
	DocumentToken: Token{SeqNo: 300, Term: 1}, ItemToken: "v7", Marked: true, Doomed: true, Run: "run",
	Link: mapping.Link{Source: "a", Name: "n", Target: "b"},
}

const fullRecordHex = "01" + "3f0201" + "057368697073" + "04782fc3a9" + "0178" + "0473686970" + "027637" + "0372756e" + "0161" + "016e" + "0162" +
	"0000000000000001" + "d804" + "02" + "0773686970732d32" + "0000000000000002" + "0172" +
	"01" + "0773686970732d31" + "0000000000000003" + "00" +
	"0000000000000004" + "01" + "0000000000000005" + "0000000000000006" + "0000000000000007" + "0000000000000008"

func TestRecordFormat(t *testing.T) {
	assert.Equal(t, fullRecordHex, hex.EncodeToString(encodeRecord(fullRecord)))
	raw, err := hex.DecodeString(fullRecordHex)
	require.NoError(t, err)
	var row Row
	require.NoError(t, row.decode("key", raw))
	assert.Equal(t, fullRecord, row.Record)

	for length := range raw {
		assert.ErrorContains(t, row.decode("key", raw[:length]), `"key" is damaged`, "cut to %d bytes", length)
	}
	assert.ErrorContains(t, row.decode("key", append(raw, 0)), "damaged")
	assert.ErrorIs(t, row.decode("key", []byte{2}), eserr.ErrNewerFormat)
}

func FuzzRecord(f *testing.F) {
	f.Add(encodeRecord(fullRecord)[1:])
	f.Add(encodeRecord(Record{})[1:])
	f.Add([]byte("\x04\x00\x00\xff\xff\xff\xff\xff\xff\xff\xff\x7f"))
	f.Fuzz(func(t *testing.T, data []byte) {
		record, err := decodeRecord(data)
		if err != nil {
			return
		}
		encoded := encodeRecord(record)[1:]
		require.LessOrEqual(t, len(encoded), len(data))
		again, err := decodeRecord(encoded)
		require.NoError(t, err)
		require.Equal(t, record, again)
	})
}

func contents(t *testing.T, ledger thread.Ledger) map[string]string {
	t.Helper()
	entries, err := ledger.Scan(t.Context(), thread.Range{Before: afterAll, Limit: 100})
	require.NoError(t, err)
	all := map[string]string{}
	for _, entry := range entries {
		all[entry.Key] = string(entry.Value)
	}
	return all
}

func TestKeysAndValues(t *testing.T) {
	ctx, ledger := t.Context(), threadtest.NewLedger()
	store := New(ledger, "my fleet/1")
	writer, err := store.Writer(ctx, "documents 0")
	require.NoError(t, err)
	document, link := fullRecord.Locator, fullRecord.Link
	rows, err := store.Rows(ctx, []mapping.Locator{document})
	require.NoError(t, err)
	links, err := store.LinkRows(ctx, []mapping.Link{link})
	require.NoError(t, err)
	copies, err := store.CopyIndex(ctx, "ships")
	require.NoError(t, err)
	channel, err := store.Channel(ctx)
	require.NoError(t, err)

	tx, record := store.Begin(), fullRecord
	record.Standing = Unsettled
	rows[0].Set(tx, record)
	links[0].Set(tx, LinkRecord{Link: link, Entries: []string{"e"}, HasBase: true, Marked: true, Doomed: true, Run: "run"})
	require.NoError(t, store.Queue(ctx, tx, []string{"~x"}))
	copies.Set(tx, CopyIndex{Index: "ships", Shape: "ship"})
	channel.Set(tx, Channel{ControlIndex: "c", RelationsIndex: "r"})
	writer.Mark.Set(tx, Mark{Documents: []mapping.Locator{document}, Links: []mapping.Link{link}})
	require.NoError(t, writer.Commit(ctx, tx))
	require.NoError(t, store.KeepConflicts(ctx, []Conflict{{
		ItemID: "x", Locator: document, Property: "n", Loser: "index", Lost: "1.10", Kept: `"a"`, Operation: "refresh", Time: time.Unix(0, 0).UTC(),
	}}))

	const (
		prefix       = "esthread/my+fleet%2F1/"
		documentJSON = `{"index":"ships","elasticsearchId":"x/é"}`
		linkJSON     = `{"source":"a","name":"n","target":"b"}`
	)
	assert.Equal(t, map[string]string{
		prefix + "channel": "\x01" + `{"mirror":false,"controlIndex":"c","relationsIndex":"r"}`,
		prefix + "c/ships": "\x01" + `{"index":"ships","shape":"ship"}`,
		prefix + "i/#ea7408727172d35976a5cbc01f20e869": "\x01" + `"~x"`,
		prefix + "k/x/76b19a06c64df13fd1158da9782afeac": "\x01" + `{"item":"x","locator":` + documentJSON +
			`,"property":"n","loser":"index","lost":"1.10","kept":"\"a\"","operation":"refresh","time":"1970-01-01T00:00:00Z"}`,
		prefix + "l/47e654067a387b7300e4e0af192aac5f": "\x01" + `{"link":` + linkJSON + `,"entries":["e"],"base":true,"marked":true,"doomed":true,"run":"run"}`,
		prefix + "v/47e654067a387b7300e4e0af192aac5f": "\x01",
		prefix + "m/documents+0":                      "\x01" + `{"documents":[` + documentJSON + `],"links":[` + linkJSON + `]}`,
		prefix + "n/part/documents+0": "\x01" + `[{"kind":"bases","index":"ships","count":1},{"kind":"documents","index":"ships","generation":"2","count":1},` +
			`{"kind":"documents","index":"ships","generation":"3","count":1},{"kind":"fingerprints","index":"ships","count":4857457396721577812},{"kind":"linkBases","count":1}]`,
		prefix + "r/ships/x%2F%C3%A9": string(encodeRecord(record)),
		prefix + "u/ships/x%2F%C3%A9": "\x01",
	}, contents(t, ledger))
}

func TestKeysAndValuesOfARunInProgress(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, ledger := t.Context(), threadtest.NewLedger()
		store := New(ledger, "fleet")
		require.NoError(t, store.Acquire(ctx, "run", "publish", 20*time.Second))
		head, err := RunHead[int](ctx, store, "run")
		require.NoError(t, err)
		scratch, err := Scratch[int](ctx, store, "run", "part")
		require.NoError(t, err)
		tx := store.Begin()
		head.Set(tx, 1)
		scratch[0].Set(tx, 2)
		require.NoError(t, tx.Commit(ctx))
		assert.Equal(t, map[string]string{
			"esthread/fleet/lease":      "\x01" + `{"run":"run","operation":"publish","expires":"2000-01-01T00:00:20Z","process":"` + thisProcess() + `"}`,
			"esthread/fleet/fence":      "\x01run",
			"esthread/fleet/s/run":      "\x011",
			"esthread/fleet/t/run/part": "\x012",
		}, contents(t, ledger))
	})
}

func TestKeysAndValuesOfAFollower(t *testing.T) {
	ctx, ledger, at := t.Context(), threadtest.NewLedger(), time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)
	store := New(ledger, "shop")
	follower, err := store.Follower(ctx)
	require.NoError(t, err)
	ask, err := store.Ask(ctx, "NAME")
	require.NoError(t, err)
	last, err := LastRun[int](ctx, store, "verify")
	require.NoError(t, err)
	tx := store.Begin()
	follower.Set(tx, Follower{Updated: at, Cursor: "c", Behind: at, Work: "w", Outage: "o", Failing: 1, Failures: []Failure{{"7", "r", at}}, Compared: at})
	ask.Set(tx, Ask{Kind: ForSearchable, IDs: []string{"7"}, Expires: at})
	last.Set(tx, 1)
	require.NoError(t, tx.Commit(ctx))
	require.NoError(t, store.Answer(ctx, ask.Key, "s"))
	const then = `"2000-01-01T00:00:00Z"`
	assert.Equal(t, map[string]string{
		"esthread/shop/follower": "\x01" + `{"updated":` + then + `,"cursor":"c","behind":` + then + `,"work":"w","outage":"o","failing":1,` +
			`"failures":[{"itemId":"7","reason":"r","since":` + then + `}],"compared":` + then + `}`,
		"esthread/shop/a/NAME":   "\x01" + `{"kind":"searchable","ids":["7"],"expires":` + then + `,"answered":true,"shortfall":"s"}`,
		"esthread/shop/o/verify": "\x011",
	}, contents(t, ledger))
}

func TestTheLongestKeysFitAndStayApart(t *testing.T) {
	ledger := threadtest.NewLedger()
	name := strings.Repeat("n", 200)
	store := New(ledger, name)
	documents := []mapping.Locator{{Index: name, ID: name}, {Index: name, ID: strings.Repeat("€", 170)}, {Index: name, ID: strings.Repeat("€", 171)}, {Index: name, ID: "~"}}
	rows, err := store.Rows(t.Context(), documents)
	require.NoError(t, err)
	tx := store.Begin()
	for _, row := range rows {
		row.Set(tx, row.Record)
	}
	require.NoError(t, tx.Commit(t.Context()))
	scanned, err := store.ScanUnsettled(t.Context(), name, Page{Limit: 10})
	require.NoError(t, err)
	var found []mapping.Locator
	for _, row := range scanned {
		found = append(found, row.Locator)
		assert.LessOrEqual(t, len(row.Key), thread.MaxKeyLength)
	}
	assert.ElementsMatch(t, documents, found)
}

func commitSomething(ctx context.Context, store *Store, index string) error {
	cell, err := store.CopyIndex(ctx, index)
	if err != nil {
		return err
	}
	tx := store.Begin()
	cell.Set(tx, CopyIndex{Index: index})
	return tx.Commit(ctx)
}

func TestARunThatLostItsLeaseCanCommitNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, store := t.Context(), New(threadtest.NewLedger(), "fleet")
		first, second := store.Fenced("first"), store.Fenced("second")
		require.NoError(t, store.Acquire(ctx, "first", "publish", 20*time.Second))
		time.Sleep(15 * time.Second)
		require.NoError(t, first.Renew(ctx, 20*time.Second))
		time.Sleep(15 * time.Second)
		assert.ErrorContains(t, store.Acquire(ctx, "second", "refresh", time.Second), "a publish is running")

		time.Sleep(6 * time.Second)
		require.NoError(t, commitSomething(ctx, first, "a"), "a lapsed lease is harmless until another run takes it")
		require.NoError(t, store.Acquire(ctx, "second", "refresh", 20*time.Second))
		for _, err := range []error{commitSomething(ctx, first, "b"), first.Renew(ctx, time.Second), first.Release(ctx)} {
			assert.ErrorIs(t, err, eserr.ErrBusy)
		}
		require.NoError(t, second.Release(ctx))
		assert.ErrorIs(t, commitSomething(ctx, first, "b"), eserr.ErrBusy)
		require.NoError(t, store.Acquire(ctx, "third", "publish", time.Second))
	})
}
