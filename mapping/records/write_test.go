package records_test

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/mapping/geo"
	"github.com/esthread/esthread/mapping/records"
)

func written(t *testing.T, format records.Format, features ...geo.Feature) []byte {
	t.Helper()
	var file bytes.Buffer
	writer := records.NewWriter(&file, format)
	for _, f := range features {
		require.NoError(t, writer.Write(f))
	}
	require.NoError(t, writer.Close())
	return file.Bytes()
}

func TestJSONLinesKeepValuesExact(t *testing.T) {
	file := written(t, records.JSONLines,
		geo.Feature{Index: "i", ID: "a<", Routing: "r", Properties: json.RawMessage("{\n \"n\": [1.10, 1E400],\n \"s\": \"\\u00e9\\ud800<\"}")},
		geo.Feature{ID: "b"})
	assert.Equal(t, `{"_index":"i","_id":"a<","_routing":"r","_source":{"n":[1.10,1E400],"s":"\u00e9\ud800<"}}`+"\n"+
		`{"_id":"b","_source":{}}`+"\n", string(file))
}

func TestGeoJSONIsReadBackByUsAndByGDAL(t *testing.T) {
	var at geo.Geometry
	require.NoError(t, at.UnmarshalJSON([]byte(`"POINT (1.10 2)"`)))
	properties := json.RawMessage(`{"n":1.10}`)
	features := []geo.Feature{
		{Index: "i", ID: "a", Routing: "r", Properties: properties, Parts: []geo.Part{{Geometry: at}}},
		{ID: "b", Properties: properties, Parts: []geo.Part{{Name: "from", Geometry: at}, {Name: "to.place", Geometry: at}}},
		{ID: "c", Properties: properties},
	}
	var read []geo.Feature
	for record, err := range records.Read(bytes.NewReader(written(t, records.GeoJSON, features...)), records.ReadOptions{}) {
		require.NoError(t, err)
		assert.Empty(t, record.Ignored)
		read = append(read, record.Feature)
	}
	assert.Equal(t, features, read)

	for count, expected := range map[int][]string{
		0: {"Feature Count: 0"},
		3: {"Feature Count: 3", "POINT (1.1 2", "GEOMETRYCOLLECTION (POINT", "n (Real) = 1.1"},
	} {
		path := filepath.Join(t.TempDir(), "out.geojson")
		require.NoError(t, os.WriteFile(path, written(t, records.GeoJSON, features[:count]...), 0o600))
		report, err := exec.CommandContext(t.Context(), "ogrinfo", "-ro", "-al", path).CombinedOutput()
		require.NoError(t, err, "ogrinfo comes with gdal-bin\n%s", report)
		for _, text := range expected {
			assert.Contains(t, string(report), text)
		}
	}
}

func TestWriterRefusesWhatItsFormatCannotHold(t *testing.T) {
	var file bytes.Buffer
	require.ErrorIs(t, records.NewWriter(&file, records.JSONLines).Write(geo.Feature{Parts: []geo.Part{{}}}), eserr.ErrInvalid)
	require.ErrorIs(t, records.NewWriter(&file, records.JSONLines).Write(geo.Feature{Properties: json.RawMessage(`{`)}), eserr.ErrInvalid)
	require.ErrorIs(t, records.NewWriter(&file, records.GeoJSON).Write(geo.Feature{CRS: "EPSG:27700"}), eserr.ErrInvalid)
}
