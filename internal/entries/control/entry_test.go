package control_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/entries/control"
	"github.com/esthread/esthread/mapping"
)

const (
	goldenID = "c2e986cb36a65787a15e7df1cb535df2625e9340a1d0fc1e8bdf02024b3b2b32"
	golden   = `{"formatVersion":1,"locator":{"index":"ships","elasticsearchId":"12"},"channel":"fleet","itemId":"x-wing",` +
		`"shape":"starship","owner":"yard","pending":true,"digest":"d"}`
)

func ExampleDecode() {
	document := mapping.Locator{Index: "ships", ID: "12"}
	source, _ := control.Entry{Locator: document, Channel: "fleet", ItemID: "x-wing"}.Encode()

	entry, err := control.Decode(control.EntryID(document), source)
	fmt.Println(entry.Locator, "is a copy of", entry.ItemID, err)
	// Output: ships/12 is a copy of x-wing <nil>
}

func TestGoldenEntry(t *testing.T) {
	entry := control.Entry{
		Locator: mapping.Locator{Index: "ships", ID: "12"},
		Channel: "fleet", ItemID: "x-wing", Shape: "starship", Owner: "yard", Pending: true, Digest: "d",
	}
	require.Equal(t, goldenID, control.EntryID(entry.Locator))
	source, err := entry.Encode()
	require.NoError(t, err)
	require.JSONEq(t, golden, string(source))
	decoded, err := control.Decode(goldenID, []byte(golden))
	require.NoError(t, err)
	require.Equal(t, entry, decoded)
}

func TestEntryIDsAreShortAndUnambiguous(t *testing.T) {
	ids := map[string]bool{}
	for _, document := range []mapping.Locator{
		{Index: "a", ID: "b/c"}, {Index: "a/b", ID: "c"}, {Index: "ab", ID: "/c"}, {Index: "a", ID: strings.Repeat("€", 170)},
	} {
		require.Len(t, control.EntryID(document), 64)
		ids[control.EntryID(document)] = true
	}
	require.Len(t, ids, 4)
}

func TestADamagedEntryIsNamedWithItsField(t *testing.T) {
	for _, test := range []struct{ old, damage, named string }{
		{`"formatVersion":1,`, ``, `"formatVersion"`},
		{`:1,`, `:0,`, `"formatVersion"`},
		{`"fleet"`, `""`, `"channel"`},
		{`"x-wing"`, `7`, `"itemId" is not text`},
		{`"starship"`, `["a"]`, `"shape"`},
		{`true`, `"true"`, `"pending"`},
		{`"index":"ships",`, ``, `"locator.index"`},
		{`"12"`, `"13"`, `"locator" names another document`},
		{golden, `[]`, `not a JSON object`},
	} {
		_, err := control.Decode(goldenID, []byte(strings.Replace(golden, test.old, test.damage, 1)))
		require.ErrorIs(t, err, eserr.ErrInvalid)
		require.ErrorContains(t, err, goldenID)
		require.ErrorContains(t, err, test.named)
	}
	_, err := control.Decode(goldenID, []byte(`{"formatVersion":2,"locator":7}`))
	require.ErrorIs(t, err, eserr.ErrNewerFormat)
}

func TestEncodeRefusesWhatWouldNotComeBack(t *testing.T) {
	for _, itemID := range []string{"", "\xff"} {
		_, err := control.Entry{Locator: mapping.Locator{Index: "i", ID: "1"}, Channel: "c", ItemID: itemID}.Encode()
		require.ErrorIs(t, err, eserr.ErrInvalid)
	}
}
