package control_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/internal/entries/control"
	"github.com/esthread/esthread/mapping"
)

func FuzzEntriesRoundTrip(f *testing.F) {
	f.Add([]byte(`{"formatVersion":1,"locator":{"index":"parts","elasticsearchId":"bolt"},"channel":"shop","itemId":"bolt","pending":true,"digest":"0a"}`), "bolt")
	f.Add([]byte(`{"formatVersion":1,"locator.index":"parts","locator.elasticsearchId":"bolt","channel":"\ud800","itemId":"<","pending":false}`), "\xff")
	f.Fuzz(func(t *testing.T, source []byte, text string) {
		document := mapping.Locator{Index: "parts", ID: "bolt"}
		read, readErr := control.Decode(control.EntryID(document), source)
		if readErr == nil {
			require.Equal(t, document, read.Locator)
			_, err := read.Encode()
			require.NoError(t, err)
		}
		for _, entry := range []control.Entry{read, {Locator: mapping.Locator{Index: text, ID: text}, Channel: text, ItemID: text, Shape: text, Owner: text}} {
			if written, err := entry.Encode(); err == nil {
				again, err := control.Decode(control.EntryID(entry.Locator), written)
				require.NoError(t, err)
				require.Equal(t, entry, again)
			}
		}
	})
}
