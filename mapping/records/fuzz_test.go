package records_test

import (
	"bytes"
	"fmt"
	"io"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/internal/value/digest"
	"github.com/esthread/esthread/mapping"
	"github.com/esthread/esthread/mapping/geo"
	"github.com/esthread/esthread/mapping/records"
)

var seedFiles = []string{
	"{\"_id\":\"a\",\"n\":9007199254740993}\n{\"n\":NaN}\n{\"_id\":7,\"_routing\":\"r\",\"_source\":{\"n\":1.10}}\n",
	"\ufeff[{\"a\":\"]\"},\n 5, {\"b\":{}},]", "{\"index\":{\"_id\":\"1\"}}\n{\"a\":1}\n{\"delete\":{\"_id\":\"2\"}}\n", "{\"a\":\n{\"b\":1}\n", "\xff\xfe{\x00}\x00",
	`{"type":"FeatureCollection","crs":null,"features":[{"type":"Feature","id":1,"properties":{"a":[]},"geometry":{"type":"Point","coordinates":[1.10,2]}},{}]}`,
	`{"type":"Feature","properties":{"_id":"x"},"geometry":{"type":"GeometryCollection","geometries":[{"name":"g","type":"Point","coordinates":[1,2]}]}}`,
}

// readEverything gives the features, and a line for each record and error.
func readEverything(input io.Reader) (features []geo.Feature, account []string) {
	for record, err := range records.Read(input, records.ReadOptions{}) {
		if err == nil && record.Err == nil {
			record.Feature.Properties = bytes.Clone(record.Feature.Properties)
			features = append(features, record.Feature)
		}
		account = append(account, fmt.Sprintln(record.Line, record.End, record.Feature.ID, string(record.Feature.Properties), record.Err != nil, err != nil))
	}
	return features, account
}

func FuzzHowAFileArrivesDoesNotCount(f *testing.F) {
	for _, seed := range seedFiles {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, file []byte) {
		_, whole := readEverything(bytes.NewReader(file))
		_, trickled := readEverything(iotest.OneByteReader(bytes.NewReader(file)))
		require.Equal(t, whole, trickled)
	})
}

func FuzzWhatIsReadCanBeWrittenAndReadBack(f *testing.F) {
	for _, seed := range seedFiles {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, file []byte) {
		features, _ := readEverything(bytes.NewReader(file))
		for _, feature := range features {
			_, err := mapping.ParseDocument(feature.Properties)
			require.NoError(t, err)
			format := records.JSONLines
			if feature.CRS = ""; len(feature.Parts) > 0 {
				format = records.GeoJSON
			}
			var written bytes.Buffer
			writer := records.NewWriter(&written, format)
			require.NoError(t, writer.Write(feature))
			require.NoError(t, writer.Close())

			again, account := readEverything(bytes.NewReader(written.Bytes()))
			require.Len(t, again, 1, "%s: %s", &written, account)
			require.True(t, digest.Equal(feature.Properties, again[0].Properties), "%s", &written)
			require.Equal(t, []string{feature.Index, feature.ID, feature.Routing}, []string{again[0].Index, again[0].ID, again[0].Routing})
			require.Len(t, again[0].Parts, len(feature.Parts))
		}
	})
}
