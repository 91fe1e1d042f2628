package records_test

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/peterstace/simplefeatures/geom"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/mapping"
	"github.com/esthread/esthread/mapping/geo"
	"github.com/esthread/esthread/mapping/records"
)

func ExampleRead() {
	file := `{"_id":"a","n":9007199254740993}
{"n":NaN}
{"_id":"c","_routing":"r","_source":{"n":1.10}}`
	for record, err := range records.Read(strings.NewReader(file), records.ReadOptions{}) {
		switch {
		case err != nil:
			panic(err)
		case record.Err != nil:
			fmt.Println("line", record.Line, "is broken")
		default:
			fmt.Println(record.Feature.ID, string(record.Feature.Properties))
		}
	}
	// Output:
	// a {"n":9007199254740993}
	// line 2 is broken
	// c {"n":1.10}
}

// summarise gives each record as one line without white space, and a broken one as "!LINE".
func summarise(input io.Reader, options records.ReadOptions) (summaries []string, err error) {
	for record, err := range records.Read(input, options) {
		if err != nil {
			return summaries, err
		}
		f := record.Feature
		summary := f.ID + "/" + f.Routing + string(f.Properties) + string(f.CRS)
		for _, part := range f.Parts {
			text, err := part.Geometry.MarshalJSON()
			if err != nil {
				return summaries, err
			}
			simple, err := geom.UnmarshalGeoJSON(text, geom.NoValidate{})
			if err != nil {
				return summaries, err
			}
			summary += part.Name + simple.AsText()
		}
		if record.Err != nil {
			summary = fmt.Sprint("!", record.Line)
		}
		summaries = append(summaries, strings.Join(strings.Fields(summary), ""))
	}
	return summaries, nil
}

const (
	feature = `{"type":"Feature","id":7,"properties":{"n":1.0},"geometry":{"type":"Point","coordinates":[1,2]}}`
	grid    = `{"type":"name","properties":{"name":"urn:ogc:def:crs:EPSG::27700"}}`
	plain   = `7/{"n":1.0}POINT(12)`
	onGrid  = `7/{"n":1.0}EPSG:27700POINT(12)`
)

func TestFilesAsPeopleSaveThem(t *testing.T) {
	utf16 := func(order unicode.Endianness) func(string) string {
		return func(text string) string {
			encoded, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(text)
			require.NoError(t, err)
			return encoded
		}
	}
	ways := map[string]func(string) string{
		"clean":       func(text string) string { return text },
		"BOM":         func(text string) string { return "\ufeff" + text },
		"UTF-16LE":    utf16(unicode.LittleEndian),
		"UTF-16BE":    utf16(unicode.BigEndian),
		"CRLF":        func(text string) string { return strings.ReplaceAll(text+"\n", "\n", "\r\n") },
		"blank lines": func(text string) string { return "\n" + strings.ReplaceAll(text, "\n", "\n \n\n") + "\n\n" },
		"indented":    strings.NewReplacer("{", "{\n  ", ",", ",\n  ", "}", "\n}").Replace,
	}
	for _, c := range []struct {
		file string
		want []string
	}{
		{"", nil},
		{"[]", nil},
		{`{"features":[],"type":"FeatureCollection"}`, nil},
		{"{\"a\":\"é\"}\n{\"_id\":5,\"_routing\":\"r\",\"b\":[]}", []string{`/{"a":"é"}`, `5/r{"b":[]}`}},
		{"{\"a\":1}{\"a\":2}\n\ufeff{}", []string{`/{"a":1}`, `/{"a":2}`, `/{}`}},
		{`[{"a":1},{"_id":"x","_source":{"a":2}}]`, []string{`/{"a":1}`, `x/{"a":2}`}},
		{`{"_type":"t","_id":"0","_source":{"k":99926275868403174266},"fields":{"_routing":"r"}}`, []string{`0/r{"k":99926275868403174266}`}},
		{"{\"index\":{\"_id\":\"1\",\"routing\":\"r\"}}\n{\"index\":{}}\n{\"create\":{}}\n{\"a\":1}", []string{`1/r{"index":{}}`, `/{"a":1}`}},
		{`{"type":"Feature","title":"x","features":[{"type":"Feature"},2]}`, []string{`/{"type":"Feature","title":"x","features":[{"type":"Feature"},2]}`}},
		{feature, []string{plain}},
		{`{"type":"FeatureCollection","features":null}`, nil},
		{`{"features":null,"type":"FeatureCollection"}`, nil},
		{"{\"index\":{\"_id\":\"1\",\"_routing\":\"r\"}}\n{\"a\":1}", []string{`1/r{"a":1}`}},
		{`{"type":"Feature","properties":{"_id":7,"a":{"_id":1}},"geometry":null}`, []string{`7/{"a":{"_id":1}}`}},
		{"\x1e" + feature + "\n\x1e" + feature, []string{plain, plain}},
		{`{"type":"Point","coordinates":[1,2]}`, []string{`/{}POINT(12)`}},
		{`{"type":"Feature","properties":null,"geometry":null}`, []string{`/{}`}},
		{`{"type":"FeatureCollection","crs":null,"features":[` + feature + "," + feature + `]}`, []string{plain, plain}},
		{`{"type":"FeatureCollection","crs":` + grid + `,"features":[` + feature + `]}`, []string{onGrid}},
		{`{"features":[` + feature + `],"crs":{"type":"EPSG","properties":{"code":27700}},"type":"FeatureCollection"}`, []string{onGrid}},
		{`{"crs":"epsg:27700",` + feature[1:], []string{onGrid}},
		{strings.Replace(feature, `"coordinates"`, `"crs":`+grid+`,"coordinates"`, 1), []string{onGrid}},
	} {
		for way, save := range ways {
			for _, strict := range []bool{false, true} {
				got, err := summarise(iotest.OneByteReader(strings.NewReader(save(c.file))), records.ReadOptions{Strict: strict})
				require.NoError(t, err, "%s: %s", way, c.file)
				assert.Equal(t, c.want, got, "%s: %s", way, c.file)
			}
		}
	}
}

func TestABrokenRecordFailsAlone(t *testing.T) {
	const good, read = `{"a":1}`, `/{"a":1}`
	for _, broken := range []string{
		`{"a":1`, `{"a":`, `{"a":[1,`, `{"a":[`, `{"a":"x`, `{`, `{"a":1}}`, `{"a":1},`, `{'a':1}`, `[1,2]`, `17`, `nonsense`,
		`{"a":1,"a":2}`, "{\"a\":\"\xe9\"}", `{"_id":{"$oid":"1"}}`, `{"_source":null}`, `{"_index":"i","_id":"1"}`,
		`{"type":"Feature","id":1,"properties":{"_id":2},"geometry":null}`,
		`{"type":"Feature","geometry":{"type":"Blob","coordinates":[]}}`,
		`{"a":` + strings.Repeat("[", mapping.MaxNesting) + strings.Repeat("]", mapping.MaxNesting) + "}",
		`{"a":` + strings.Repeat("[", 100_000),
	} {
		got, err := summarise(strings.NewReader(strings.Join([]string{good, broken, good, broken, broken, good, broken}, "\n")), records.ReadOptions{})
		require.NoError(t, err)
		assert.Equal(t, []string{read, "!2", read, "!4", "!5", read, "!7"}, got, "%.40s", broken)
	}
	for file, want := range map[string][]string{
		`{"type":"FeatureCollection","features":[{"type":"Featur","geometry":null},` + feature + `]}`:                 {"!1", plain},
		"{\n  \"a\": oops,\n  \"b\": [\n{\"c\":1}\n]\n}\n" + good:                                                     {"!1", read},
		"[\n" + good + ",\n{\"a\":NaN,\"b\":\"],\"},\n3,\n" + good + "]":                                              {read, "!3", "!4", read},
		"{\"delete\":{\"_id\":\"1\"}}\n{\"update\":{}}\n{\"doc\":{}}\n{\"index\":{}}\n{oops\n{\"index\":{}}\n" + good: {"!1", "!3", "!5", read},
	} {
		got, err := summarise(strings.NewReader(file), records.ReadOptions{})
		require.NoError(t, err)
		assert.Equal(t, want, got, file)
	}
}

func TestHalfOfABulkPairIsNoDocument(t *testing.T) {
	for lines, want := range map[string][]string{
		`{"index":{"_id":"1"}} {"a":1} {"index":{"_id":"2"} {"a":2} {"index":{"_id":"3"}} {"a":3}`: {`1/{"a":1}`, "!3", "!4", `3/{"a":3}`},
		`{"index":{"_id":"1"}} {"index":{"_id":"2"}} {"a":2}`:                                      {"!2", `2/{"a":2}`},
		`{"index":{"_id":"1","pipeline":"p"}} {"a":1}`:                                             {"!2"},
		`{"index":{"page":1}} {"a":1}`:                                                             {`/{"index":{"page":1}}`, `/{"a":1}`},
	} {
		got, err := summarise(strings.NewReader(strings.ReplaceAll(lines, " ", "\n")), records.ReadOptions{})
		require.NoError(t, err)
		assert.Equal(t, want, got, lines)
	}
}

func TestASavedReplyIsNoDocument(t *testing.T) {
	const hit = `{"_index":"ships","_id":"1","_source":{"a":1}}`
	for _, reply := range []string{
		`{"took":3,"timed_out":false,"_shards":{"total":1},"hits":{"total":{"value":40},"hits":[` + hit + `]}}`,
		`{"took":3,"_shards":{"total":1},"hits":{"hits":[]}}`,
		`{"hits":{"hits":[` + hit + `]}}`,
		`{"took":3,"responses":[{"_shards":{"total":1},"hits":{"hits":[` + hit + `]},"status":200}]}`,
		`{"docs":[{"_index":"ships","_id":"0","found":false}]}`,
		`{"docs":[{"_index":"ships","_id":"0","found":false},` + hit + `]}`,
	} {
		_, err := summarise(strings.NewReader(reply), records.ReadOptions{Strict: true})
		require.ErrorIs(t, err, eserr.ErrInvalid, reply)
		require.ErrorContains(t, err, "whole reply")

		got, err := summarise(strings.NewReader(`{"_source":`+reply+`}`), records.ReadOptions{})
		require.NoError(t, err)
		assert.Equal(t, []string{"/" + reply}, got)
	}
	for _, own := range []string{`{"responses":[1,{"hits":2}]}`, `{"hits":12,"took":3}`, `{"hits":{"hits":[1]}}`, `{"docs":[{"title":"x"}]}`, `{"title":"x","docs":[` + hit + `]}`} {
		got, err := summarise(strings.NewReader(own), records.ReadOptions{})
		require.NoError(t, err)
		assert.Equal(t, []string{"/" + own}, got)
	}
}

func TestWhatStandsBesideASourceIsNamed(t *testing.T) {
	var ignored []string
	for record, err := range records.Read(strings.NewReader(`{"title":"x","_version":2,"sort":[1],"_source":{}}`), records.ReadOptions{}) {
		require.NoError(t, err)
		ignored = append(ignored, record.Ignored...)
	}
	assert.Equal(t, []string{"title"}, ignored)
}

func TestWhatEndsTheReading(t *testing.T) {
	collection := `{"type":"FeatureCollection","features":[` + feature + "]"
	for _, c := range []struct {
		file, cause string
		options     records.ReadOptions
	}{
		{"[\n{\"a\":", "line 2: invalid input: not valid JSON: the input ends", records.ReadOptions{}},
		{collection, "the input ends", records.ReadOptions{}},
		{collection[:len(collection)-1] + ",\n{\"a\":\"x}]}", "line 2", records.ReadOptions{}},
		{collection + `,"crs":{"type":"name"}}`, "names no coordinate system", records.ReadOptions{}},
		{collection + `,"crs":"EPSG:2154"}`, "EPSG:2154", records.ReadOptions{}},
		{collection + `,"crs":` + grid + `}`, "EPSG:3857, which contradicts the file's crs, EPSG:27700", records.ReadOptions{CRS: "3857"}},
		{`{"index":{}}`, "before the document", records.ReadOptions{}},
		{"{}\n{oops", "line 2", records.ReadOptions{Strict: true}},
		{"{}\n" + strings.Replace(feature, "[1,2]", "[530043,180358]", 1), "cannot be degrees", records.ReadOptions{Strict: true}},
	} {
		got, err := summarise(strings.NewReader(c.file), c.options)
		require.ErrorIs(t, err, eserr.ErrInvalid, c.file)
		require.ErrorContains(t, err, c.cause)
		assert.Empty(t, got, c.file)
	}
}

func TestAFailingInputIsNoEndOfFile(t *testing.T) {
	lost := errors.New("lost")
	for _, start := range []string{"{}\n", `{"a":`, "[{},", `{"type":"FeatureCollection","features":[`} {
		_, err := summarise(io.MultiReader(strings.NewReader(start), iotest.ErrReader(lost)), records.ReadOptions{})
		require.ErrorIs(t, err, lost, start)
	}
}

func TestRecordsComeBeforeTheInputEnds(t *testing.T) {
	for _, start := range []string{
		feature, "[" + feature,
		`{"type":"FeatureCollection","crs":` + grid + `,"features":[` + feature + ",",
		`{"crs":` + grid + `,"features":[` + feature + ",",
	} {
		input, feed := io.Pipe()
		go func() { _, _ = io.WriteString(feed, start+"\n") }()
		var ids []string
		for record := range records.Read(input, records.ReadOptions{}) {
			ids = append(ids, record.Feature.ID)
			break
		}
		assert.Equal(t, []string{"7"}, ids)
	}
}

func TestALargeCollectionWaitsForItsCRS(t *testing.T) {
	padded := strings.Replace(feature, "1.0", `"`+strings.Repeat("x", 100_000)+`"`, 1)
	file := "{\"features\":[\n" + strings.Repeat(padded+",\n", 50) + feature + `],"crs":` + grid + "}"
	var last records.Record
	for record, err := range records.Read(strings.NewReader(file), records.ReadOptions{}) {
		require.NoError(t, errors.Join(err, record.Err))
		last = record
	}
	assert.Equal(t, 52, last.Line)
	assert.Equal(t, geo.CRS("EPSG:27700"), last.Feature.CRS)
	assert.Equal(t, int64(strings.LastIndex(file, "],")), last.End)
}

func TestDamagedFilesAreNeverReadAsWhole(t *testing.T) {
	random := rand.New(rand.NewPCG(4, 1))
	files := []string{"[" + feature + "," + feature + "]", `{"type":"FeatureCollection","features":[` + feature + `],"crs":` + grid + "}"}
	for range 2000 {
		file := files[random.IntN(len(files))]
		at := random.IntN(len(file))
		damaged := file[:at+1]
		if random.IntN(2) == 0 {
			damaged = file[:at] + `"` + file[at:]
		} else if damaged == file {
			continue
		}
		_, _ = summarise(strings.NewReader(damaged), records.ReadOptions{})
		got, err := summarise(strings.NewReader(damaged), records.ReadOptions{Strict: true})
		require.Error(t, err, damaged)
		require.Empty(t, got)
	}
}
