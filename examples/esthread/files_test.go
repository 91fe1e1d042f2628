package main

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/internal/testkit/servertest"
)

func gzipped(text string) string {
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	_, _ = io.WriteString(packer, text)
	_ = packer.Close()
	return packed.String()
}

func gunzipped(t *testing.T, path string) string {
	t.Helper()
	packed, err := os.ReadFile(path)
	require.NoError(t, err)
	unpacker, err := gzip.NewReader(bytes.NewReader(packed))
	require.NoError(t, err)
	text, err := io.ReadAll(unpacker)
	require.NoError(t, err)
	return string(text)
}

func (r writeRig) types(index string) string {
	r.Helper()
	var types []string
	for line := range strings.Lines(r.given("").ok(r, "schema", index)) {
		if fields := strings.Fields(line); len(fields) == 2 && fields[0] != "FIELD" {
			types = append(types, fields[0]+":"+fields[1])
		}
	}
	return strings.Join(types, " ")
}

func TestTablesGoInAndComeOut(t *testing.T) {
	r := newWriteRig(t)
	first := tempFile(t, "a.CSV", "\uFEFFStops 2024;;;;\r\n;;;;\r\ncode;fare;note;y;x\r\n007;9;2024-01-02;46,95;7,45\r\n")
	second := tempFile(t, "b.tsv.gz", gzipped("code\tfare\tnote\ty\tx\n12\t2.16\t=1+1\t\t\n"))
	result := r.given("").run(t, "write", r.Index, first, second, "--id", "code", "--lat", "y", "--lon", "x", "--geometry", "at:geo_point")
	require.Equal(t, "write warnings: 2 created, 0 updated, 0 failed\n", result.stdout, result.stderr)
	assert.Equal(t, "at:geo_point code:text fare:double note:text x:double y:double", r.types(r.Index))
	assert.Equal(t, `{"code":"007","fare":9,"note":"2024-01-02","y":46.95,"x":7.45,"at":[7.45,46.95]}`, r.Source(r.Index+"/007"))

	query := "@" + tempFile(t, "query.json", "\uFEFF"+`{"sort":["fare"]}`)
	assert.Equal(t, "_id,note,at.lat,at.lon\n12,'=1+1,,\n007,2024-01-02,46.95,7.45\n",
		r.given("").ok(t, "read", r.Index, "--format", "csv", "--fields", "_id, note,at", "--query", query))
	assert.Equal(t, "note\n=1+1\n", r.given("").ok(t, "read", r.Index, "--format", "tsv", "--fields", "note", "--raw", "--limit", "1", "--query", query))
	assert.Regexp(t, `^at.x,at.y\n,\n26008\d\d\.\d+,11998\d\d\.\d+\n$`,
		r.given("").ok(t, "read", r.Index, "--format", "csv", "--fields", "at", "--crs", "2056", "--query", query))
	assert.Contains(t, r.given("").run(t, "read", r.Index, "--format", "csv", "--fields", "fair").stderr, `the nearest one is "fare"`)

	file := filepath.Join(t.TempDir(), "out.csv.gz")
	r.given("").ok(t, "read", r.Index, "--output", file)
	assert.Contains(t, gunzipped(t, file), "_id,code,fare,note,")
	r.given("").ok(t, "write", r.Expand("@again"), file, "--lat", "at.lat", "--lon", "at.lon", "--geometry", "at:geo_point")
	assert.Equal(t, r.Stored(), r.Documents("@again"))
}

func TestWhatIsDeclaredOrMappedOverridesWhatIsInferred(t *testing.T) {
	r := newWriteRig(t)
	r.Do(http.MethodPut, "/_index_template/@ships", `{"index_patterns":["@ships"],"priority":7,"template":{"mappings":{"properties":{"b":{"type":"float"}}}}}`)
	defer r.Do(http.MethodDelete, "/_index_template/@ships", "")
	index := r.Expand("@ships")
	r.given("_id,a,b,c\nx,12,1.5,1.5\n").ok(t, "write", index, "-", "--format", "csv", "--schema", tempFile(t, "schema.json", `{"a":"keyword"}`))
	r.given("_id,a,d\ny,13,9\nz,14,2.16\n").ok(t, "write", index, "-", "--format", "csv")
	assert.Equal(t, "a:keyword b:float c:double d:double", r.types(index))
	assert.Equal(t, `{"a":"13","d":9}`, r.Source(index+"/y"))

	slip := r.given("zip\n10115\n").run(t, "write", r.Index, "-", "--format", "csv", "--schema", tempFile(t, "schema.json", `{"zpi":"keyword"}`))
	assert.Contains(t, slip.stderr, `no column is named "zpi", as the schema has it; the nearest one is "zip"`)
}

func TestAPointFromAttributesInANationalGrid(t *testing.T) {
	r := newWriteRig(t)
	r.given(`{"_id":"a","p":{"n":"3210000","e":4321000}}`).ok(t, "write", r.Index, "-", "--lat", "p.n", "--lon", "p.e", "--crs", "3035")
	assert.JSONEq(t, `{"p":{"n":"3210000","e":4321000},"geometry":[10,52]}`, r.Source(r.Index+"/a"))
}

func TestAShapeFromAColumnInANationalGrid(t *testing.T) {
	r := newWriteRig(t)
	servertest.NeedModule(t, r.Server, "spatial")
	r.given("_id,WKT\na,POINT (700000 6600000)\n").ok(t, "write", r.Expand("@shapes"), "-", "--format", "csv", "--crs", "EPSG:2154")
	assert.Equal(t, "WKT:geo_shape", r.types(r.Expand("@shapes")))
	assert.JSONEq(t, `{"WKT":{"type":"Point","coordinates":[3,46.5]}}`, r.Source("@shapes/a"))
	assert.Equal(t, "_id,WKT\na,POINT (700000 6600000)\n", r.given("").ok(t, "read", r.Expand("@shapes"), "--format", "csv", "--crs", "EPSG:2154"))
}

func TestABulkFileUpdatesAndDeletes(t *testing.T) {
	r := newWriteRig(t)
	result := r.given(gzipped(`{"index":{"_id":"a"}}
{"n":1,"m":1}
{"create":{"_id":"b"}}
{"n":2}
{"update":{"_id":"a","retry_on_conflict":3}}
{"doc":{"n":3}}
{"delete":{"_id":"b"}}
{"delete":{"_id":"c"}}
{"update":{"_id":"d"}}
{"doc":{"n":4}}
`)).run(t, "write", r.Index, "-")
	assert.Equal(t, "write partial: 2 created, 1 updated, 1 deleted, 1 unchanged, 1 failed\n", result.stdout)
	assert.Contains(t, result.stderr, "line 10: ")
	assert.Equal(t, map[string]string{"a": `{"n":3,"m":1}`}, r.Stored())
}

func TestADeleteForAnotherIndexDeletesNothingHere(t *testing.T) {
	r := newWriteRig(t)
	const indexed = `{"index":{"_index":"users","_id":"1"}}` + "\n{}\n"
	result := r.given(indexed+`{"delete":{"_index":"orders","_id":"1"}}`).run(t, "write", r.Index, "-")
	assert.Contains(t, result.stderr, `it is meant for the index "orders"`)
	assert.Len(t, r.Stored(), 1)
	r.given(indexed+`{"delete":{"_index":"users","_id":"1"}}`).ok(t, "write", r.Index, "-", "--replace")
	assert.Empty(t, r.Stored())
}

func TestErrorsAreGroupedAndTheWrongFormatGetsOneLine(t *testing.T) {
	r := newWriteRig(t)
	var table, lines strings.Builder
	for i := range 500 {
		fmt.Fprintf(&table, "x%d,y\n", i)
		fmt.Fprintf(&lines, `{"n":"x%d"}`+"\n"+`{"m":%[1]d,}`+"\n", i)
	}
	for text, message := range map[string]string{table.String(): "give --format csv", "PK\x03\x04" + lines.String(): "a workbook", `{"esthreadDump":1}` + "\n{}": "restore it"} {
		result := r.given(text).run(t, "write", r.Index, "-")
		assert.Equal(t, exitFailed, result.status)
		assert.Regexp(t, "^esthread: standard input: .*"+message+".*\n$", result.stderr)
	}
	result := r.given(`{"n":1}`+"\n"+lines.String()).run(t, "write", r.Index, "-", "--batch-size", "300")
	assert.Equal(t, 2, strings.Count(result.stderr, "and 495 more of a kind"), result.stderr)
	assert.Equal(t, 13, strings.Count(result.stderr, "\n"))
}

func TestAnIndexIsOverwrittenOnlyOnceEveryFileHasProvedReadable(t *testing.T) {
	r := newWriteRig(t)
	r.Put(r.Index+"/old", `{"n":1}`)
	good := tempFile(t, "good.json", `{"_id":"new","n":2}`)
	for _, bad := range []string{tempFile(t, "bad.json", `{"n":1}{`), tempFile(t, "bad.csv", "_id,n\na,1\nb,x\n"), good + ".missing"} {
		result := r.given("").run(t, "write", r.Index, good, bad, "--overwrite-index")
		assert.Regexp(t, filepath.Base(bad)+".*the index is untouched", result.stderr)
		assert.Equal(t, map[string]string{"old": `{"n":1}`}, r.Stored())
	}
	r.given("").ok(t, "write", r.Index, good, tempFile(t, "more.csv", "_id,n\na,1\n"), "--overwrite-index")
	assert.Equal(t, map[string]string{"new": `{"n":2}`, "a": `{"n":1}`}, r.Stored())
}

func TestDumpAndRestoreFromTheCommandLine(t *testing.T) {
	r := newWriteRig(t)
	r.Fill(r.Index, 3)
	file := filepath.Join(t.TempDir(), "backup")
	assert.Equal(t, "dump succeeded\n  "+r.Index+": 3 documents\n", r.given("").ok(t, "dump", r.Index, file))
	whole := gunzipped(t, file)
	assert.Equal(t, 5, strings.Count(whole, "\n"))
	require.NoError(t, os.Symlink(file, file+".latest"))
	for _, name := range []string{file, file + ".latest"} {
		assert.Equal(t, exitFailed, r.given("").run(t, "dump", r.Expand("@missing"), name).status)
		assert.Equal(t, whole, gunzipped(t, file))
	}

	r.given("").ok(t, "restore", file, "--as", r.Expand("@again"))
	r.given(r.given("").ok(t, "dump", r.Index, "-")).ok(t, "restore", "-", "--as", r.Expand("@piped"))
	assert.Equal(t, r.Stored(), r.Documents("@again"))
	assert.Equal(t, r.Stored(), r.Documents("@piped"))
	r.Put("@again/1", `{"n":7}`)
	assert.Contains(t, r.given("").run(t, "diff", r.Index, r.Expand("@again")).stdout, "1: n is 1 in A and 7 in B\n")
}

func TestSlipsInFileNamesAndFlagsAreRefused(t *testing.T) {
	for typed, want := range map[string]string{
		"dump ships planets":         `"planets" looks like an index`,
		"dump ships keep.csv":        "use read --output",
		"read ships --output a.xlsx": "name a .csv file",
		"verify --chanel fleet":      "the nearest one is --channel",
	} {
		result := cli{}.run(t, strings.Fields(typed)...)
		assert.Equal(t, exitUsage, result.status, typed)
		assert.Contains(t, result.stderr, want)
	}
}
