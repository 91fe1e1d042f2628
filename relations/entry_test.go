package relations_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/entries/linkindex"
	"github.com/esthread/esthread/mapping"
	"github.com/esthread/esthread/relations"
)

func ExampleDecode() {
	entry, err := relations.Decode("by-hand", []byte(`{
		"sourceLocator": {"index": "films", "elasticsearchId": 4},
		"relationExternalName": "Features",
		"targetLocator.index": "ships", "targetLocator.elasticsearchId": "12"
	}`))
	fmt.Println(entry.SourceLocator, entry.RelationExternalName, entry.TargetLocator, err)
	// Output: films/4 Features ships/12 <nil>
}

func TestGoldenEntry(t *testing.T) {
	const golden = `{"formatVersion":1,"sourceName":"A","sourceLocator":{"index":"ships","elasticsearchId":"1"},
		"sourceShape":"starship","relationExternalName":"Contains","targetName":"B",
		"targetLocator":{"index":"parts","elasticsearchId":"2"},
		"targetOwnership":{"owner":"o","topLevelDomain":"d","channel":"c","type":"t","dataSource":"s","dataSourceType":"y","status":"u"},
		"channel":"fleet","sourceItemId":"a","targetItemId":"b"}`
	entry := relations.Entry{
		SourceName: "A", SourceLocator: mapping.Locator{Index: "ships", ID: "1"}, SourceShape: "starship",
		RelationExternalName: "Contains", TargetName: "B", TargetLocator: mapping.Locator{Index: "parts", ID: "2"},
		TargetOwnership: relations.Ownership{Owner: "o", TopLevelDomain: "d", Channel: "c", Type: "t", DataSource: "s", DataSourceType: "y", Status: "u"},
		Channel:         "fleet", SourceItemID: "a", TargetItemID: "b",
	}
	source, err := entry.Encode()
	require.NoError(t, err)
	require.JSONEq(t, golden, string(source))
	decoded, err := relations.Decode("x", []byte(golden))
	require.NoError(t, err)
	require.Equal(t, entry, decoded)

	link := mapping.Link{Source: "a", Name: "Contains", Target: "b"}
	require.Equal(t, "9d57b0ed49a27dd86150482916c04db750718ecaa8e6658bb2972b0d083d8ee3", linkindex.EntryID("fleet", link, 0))
	require.NotEqual(t, linkindex.EntryID("fleet", link, 0), linkindex.EntryID("fleet", link, 1))
}

func TestATargetWithNoDocument(t *testing.T) {
	entry := relations.Entry{SourceLocator: mapping.Locator{Index: "ships", ID: "1"}, TargetItemID: "b"}
	source, err := entry.Encode()
	require.NoError(t, err)
	require.JSONEq(t, `{"formatVersion":1,"sourceName":"","sourceLocator":{"index":"ships","elasticsearchId":"1"},"sourceShape":"",
		"relationExternalName":"","targetName":"","targetLocator":{},"targetItemId":"b","targetOwnership":{"owner":"",
		"topLevelDomain":"","channel":"","type":"UNKNOWN","dataSource":"","dataSourceType":"ELASTICSEARCH","status":"UNKNOWN"}}`, string(source))

	for _, entry.TargetItemID = range []string{"", "\xff"} {
		_, err = entry.Encode()
		require.ErrorIs(t, err, eserr.ErrInvalid)
	}
}

const (
	from = `"sourceLocator":{"index":"a","elasticsearchId":"9007199254740993"}`
	to   = `"targetLocator":{"index":"b","elasticsearchId":"2"}`
)

func TestEntriesWrittenByHand(t *testing.T) {
	want := relations.Entry{SourceLocator: mapping.Locator{Index: "a", ID: "9007199254740993"}, TargetLocator: mapping.Locator{Index: "b", ID: "2"}}
	for _, members := range []string{
		from + `,` + to,
		from + `,` + to + `,"sourceName":null,"targetOwnership":null,"note":[1]`,
		`"sourceLocator":{"index":"a","elasticsearchId":9007199254740993},` + to,
		from + `,"targetLocator.index":"b","targetLocator.elasticsearchId":2`,
		from + `,"targetLocator":{"index":"b"},"targetLocator.elasticsearchId":2,"targetLocator.index":"b"`,
	} {
		entry, err := relations.Decode("x", []byte("{"+members+"}"))
		require.NoError(t, err, members)
		require.Equal(t, want, entry)
	}
}

func TestAMalformedEntryIsNamedWithItsField(t *testing.T) {
	for members, named := range map[string]string{
		to:                            `"sourceLocator.index" is missing`,
		from:                          `"targetLocator.index" is missing`,
		`"sourceLocator":"a/1",` + to: `"sourceLocator" is not an object`,
		from + `,"targetItemId":"b","targetLocator":{"index":"b"}`:      `"targetLocator.elasticsearchId" is missing`,
		from + `,"targetLocator":{"index":"b","elasticsearchId":[1,2]}`: `"targetLocator.elasticsearchId" is not text`,
		from + `,` + to + `,"targetLocator.index":"c"`:                  `"targetLocator.index" has two different values`,
		from + `,` + to + `,"relationExternalName":{}`:                  `"relationExternalName" is not text`,
		from + `,` + to + `,"formatVersion":"one"`:                      `"formatVersion"`,
	} {
		_, err := relations.Decode("by-hand", []byte("{"+members+"}"))
		require.ErrorIs(t, err, eserr.ErrInvalid)
		require.ErrorContains(t, err, `relation entry "by-hand"`)
		require.ErrorContains(t, err, named)
	}
	_, err := relations.Decode("x", []byte(`{"formatVersion":2}`))
	require.ErrorIs(t, err, eserr.ErrNewerFormat)
}
