package verify

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/mapping"
)

func TestJSONLogLines(t *testing.T) {
	entries := []Entry{
		{
			Operation: "refresh", Outcome: Updated, Written: Index, Moved: Both, Conflict: true, ItemID: "es:fleet:ships:1",
			Locator: mapping.Locator{Index: "ships", ID: "1"},
			Differences: []Difference{
				{Name: "<n>", Index: []byte("[ 9007199254740993,\n 1.10, 1e400, \"\\ud800<\" ]"), Thread: []byte("null"), Overwritten: Index},
				{Name: "absent", Index: json.RawMessage{}, Thread: []byte(`""`)},
			},
		},
		{Operation: "verify", Outcome: OnlyInIndex, Document: []byte(`{"a":1 /* x */}`)},
		{Operation: "publish", Outcome: Deleted, Item: &mapping.Item{ID: "a", Properties: []byte("\"\xff\"")}},
	}
	var file bytes.Buffer
	require.NoError(t, NewJSONLog(&file).Write(t.Context(), entries))
	assert.Equal(t, `{"format":1,"operation":"refresh","outcome":"updated","written":"index","moved":"both","conflict":true,`+
		`"itemId":"es:fleet:ships:1","locator":{"index":"ships","elasticsearchId":"1"},"differences":[`+
		`{"name":"<n>","index":[9007199254740993,1.10,1e400,"\ud800<"],"thread":null,"overwritten":"index"},{"name":"absent","thread":""}]}
{"format":1,"operation":"verify","outcome":"onlyInIndex","document":{"$invalid":"{\"a\":1 /* x */}"}}
{"format":1,"operation":"publish","outcome":"deleted","item":{"id":"a","shapes":null,"name":"","properties":{"$invalidBase64":"Iv8i"},"owner":""}}
`, file.String())
	assert.Equal(t, "\"\xff\"", string(entries[2].Item.Properties), "the caller's entry changed")
}

// disk keeps apart what was written and what was synced.
type disk struct {
	bytes.Buffer
	synced string
	fault  error
}

func (d *disk) Sync() error {
	if d.fault == nil {
		d.synced = d.String()
	}
	return d.fault
}

func TestLogsAreSafeWhenWriteReturns(t *testing.T) {
	deletion := []Entry{{Operation: "refresh", Outcome: Deleted, Document: []byte(`{"n":9007199254740993}`)}}
	for name, open := range map[string]func(io.Writer) Log{
		"JSON": func(to io.Writer) Log { return NewJSONLog(to) },
		"HTML": func(to io.Writer) Log { return NewHTMLLog(to, HTMLOptions{}) },
	} {
		t.Run(name, func(t *testing.T) {
			file, full := new(disk), errors.New("disk full")
			log := open(file)
			require.NoError(t, log.Write(t.Context(), deletion))
			assert.Contains(t, file.synced, "9007199254740993")

			file.fault = full
			require.ErrorIs(t, log.Write(t.Context(), deletion), full)
			file.fault = nil
			require.ErrorIs(t, log.Write(t.Context(), deletion), full, "a log that has failed must stay failed")

			reader, pipe, err := os.Pipe()
			require.NoError(t, err)
			go func() { _, _ = io.Copy(io.Discard, reader) }()
			require.NoError(t, open(pipe).Write(t.Context(), deletion), "a pipe cannot be synced, and need not be")
			require.NoError(t, pipe.Close())
		})
	}
}
