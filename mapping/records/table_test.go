package records_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/mapping"
	"github.com/esthread/esthread/mapping/geo"
	"github.com/esthread/esthread/mapping/records"
)

// tableResult has a line for each row: its document with any id and geometry, or its error.
type tableResult struct {
	rows     []string
	types    string
	warnings string
}

func readTable(options records.TableOptions, texts ...string) (result tableResult, _ error) {
	table, err := records.NewTable(options)
	if err != nil {
		return result, err
	}
	defer table.Close()
	var sheets []*records.Sheet
	for i, text := range texts {
		sheet, err := table.Add(fmt.Sprintf("%d.csv", i+1), iotest.HalfReader(strings.NewReader(text)))
		if err != nil {
			return result, err
		}
		sheets = append(sheets, sheet)
	}
	settled, err := table.Settle()
	if err != nil {
		return result, err
	}
	for _, field := range settled.Fields {
		result.types += field.Name + ":" + strings.Split(string(field.Value), `"`)[3] + " "
	}
	result.types, result.warnings = strings.TrimSpace(result.types), strings.Join(settled.Warnings, "\n")
	for _, sheet := range sheets {
		for record, err := range sheet.Records() {
			if err != nil {
				return result, err
			}
			result.rows = append(result.rows, describeRow(record))
		}
	}
	return result, nil
}

func describeRow(record records.Record) string {
	if record.Err != nil {
		return fmt.Sprintf("line %d: %v", record.Line, record.Err)
	}
	row := record.Feature.ID + string(record.Feature.Properties)
	for _, part := range record.Feature.Parts {
		row += " " + part.Name + "=" + part.Geometry.WKT()
	}
	return row
}

func mustReadTable(t *testing.T, options records.TableOptions, texts ...string) tableResult {
	t.Helper()
	result, err := readTable(options, texts...)
	require.NoError(t, err)
	return result
}

func gzipped(text string) string {
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	_, _ = io.WriteString(packer, text)
	_ = packer.Close()
	return packed.String()
}

const cleanTable = "code,name,price,sold,since\n007,Café,9,true,2024-02-01\n012,\"two\nlines\",2.16,false,2024-12-31\n100,,1234.5,,\n"

func TestATableAsSpreadsheetsSaveIt(t *testing.T) {
	want := tableResult{types: "code:text name:text price:double sold:boolean since:date", rows: []string{
		`{"code":"007","name":"Café","price":9,"sold":true,"since":"2024-02-01"}`,
		`{"code":"012","name":"two\nlines","price":2.16,"sold":false,"since":"2024-12-31"}`,
		`{"code":"100","price":1234.5}`,
	}}
	with := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(cleanTable) }
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(with(",", "\t", "\n", "\r\n"))
	require.NoError(t, err)
	for name, text := range map[string]string{
		"clean":                   cleanTable,
		"a byte order mark, CRLF": "\uFEFF" + with("\n", "\r\n"),
		"returns alone":           with("\n", "\r"),
		"Unicode text":            wide,
		"gzip":                    gzipped(cleanTable),
		"no last line end":        strings.TrimSpace(cleanTable),
		"tabs":                    with(",", "\t"),
		"bars":                    with(",", "|"),
		"semicolons":              with(",", ";"),
		"German":                  with("1234.5", "1.234,5", ",", ";", ".", ",", "2024-02-01", "01.02.2024", "2024-12-31", "31.12.2024"),
		"French":                  with("1234.5", "1\u202f234,5", ",", ";", ".", ",", "2024-02-01", "01/02/2024", "2024-12-31", "31/12/2024"),
		"American":                with("1234.5", `"1,234.5"`, "true", "TRUE", "false", "FALSE", "2024-02-01", "2/1/2024", "2024-12-31", "12/31/2024"),
		"months by name":          with("2024-02-01", "1-Feb-2024", "2024-12-31", `"December 31, 2024"`),
		"a line for Excel":        "sep=;\r\n" + with(",", ";"),
		"empty rows":              ",,,,\n\n" + with("\n100", "\n,,,,\n\n \n100") + ",,,,\n",
		"empty columns":           with("since\n", "since,,\n", "01\n", "01,,\n"),
		"spaces after commas":     with(",", ", "),
		"two files joined":        with("\n100", "\n\uFEFFcode,name,price,sold,since\n100"),
	} {
		assert.Equal(t, want, mustReadTable(t, records.TableOptions{}, text), name)
	}

	for text, warning := range map[string]string{
		"Prices 2024\n" + cleanTable:                         `line 1, "Prices 2024", is taken for a title`,
		"Prices, net;;;;\n;;;;\n" + with(",", ";", ".", ","): `line 1, "Prices, net", is taken for a title`,
		with("2.16", `"2,16"`, "1234.5", `"1234,5"`):         `"2,16" in column "price" is taken for a number with a decimal comma`,
		with("1234.5,,", "1234.5"):                           "line 5 has fewer cells than the header",
	} {
		got := mustReadTable(t, records.TableOptions{}, text)
		assert.Equal(t, want.rows, got.rows, text)
		assert.Contains(t, got.warnings, warning)
	}
}

func TestWhatIsAmbiguousNamesTheSettingThatSettlesIt(t *testing.T) {
	latin, err := charmap.Windows1252.NewEncoder().String("a,b\nx,Café\n")
	require.NoError(t, err)
	for _, test := range []struct {
		text, message string
		options       records.TableOptions
		row           string
	}{
		{"a,b\nx,01/02/2024\n", `1.csv: line 2: .*"01/02/2024" in column "b" .*--dates`, records.TableOptions{Dates: records.DayFirst}, `{"a":"x","b":"2024-02-01"}`},
		{"a,b\nx,01.02.2024 9:05 PM\n", "--dates", records.TableOptions{Dates: records.MonthFirst}, `{"a":"x","b":"2024-01-02T21:05:00"}`},
		{"a,b\nx,13/2/24\n", "no full year.*--dates", records.TableOptions{Dates: records.DatesAsText}, `{"a":"x","b":"13/2/24"}`},
		{"a,b\nx,13/2/2024\ny,2/13/2024\n", `day first, and "2/13/2024" the month`, records.TableOptions{Dates: records.DayFirst}, `{"a":"x","b":"2024-02-13"}`},
		{"a;b\nx;1.234\n", `line 2: .*"1.234" in column "b" .*--decimal-mark`, records.TableOptions{DecimalMark: ','}, `{"a":"x","b":1234}`},
		{"a,b\nx,\"1,234\"\n", "--decimal-mark", records.TableOptions{DecimalMark: ','}, `{"a":"x","b":1.234}`},
		{"a;b\nx;1,234\n", "--decimal-mark", records.TableOptions{Mappings: []byte(`{"properties":{"b":{"type":"keyword"}}}`)}, `{"a":"x","b":"1,234"}`},
		{"a;b,c\nx;1,5\n", "--delimiter", records.TableOptions{Delimiter: ';'}, `{"a":"x","b,c":1.5}`},
		{"x,1\ny,2\n", `line 1 has "1".*--columns`, records.TableOptions{Columns: []string{"a", "b"}}, `{"a":"x","b":1}`},
		{"land,2020\nx,2\n", "--header-line", records.TableOptions{HeaderLine: 1}, `{"land":"x","2020":2}`},
		{"Made by,us\na,b,c\nx,y,z\n", "most rows below it have more.*--header-line", records.TableOptions{HeaderLine: 2}, `{"a":"x","b":"y","c":"z"}`},
		{"a,a\nx,y\n", `columns 1 and 2 are both named "a"`, records.TableOptions{HeaderLine: 1, Columns: []string{"a", "b"}}, `{"a":"x","b":"y"}`},
		{"a;b;c\nx;3.1;1.234\n", "--decimal-mark", records.TableOptions{DecimalMark: ','}, `{"a":"x","b":"3.1","c":1234}`},
		{"a\tb\tc\nx\t1,2\t1,234\n", "--decimal-mark", records.TableOptions{DecimalMark: '.'}, `{"a":"x","b":"1,2","c":1234}`},
		{"a,b\nx,15-Jan-99\n", "no full year", records.TableOptions{Dates: records.DayFirst}, `{"a":"x","b":"1999-01-15"}`},
		{"name,\nann,\nbo,late\ncy,\n", "line 1 can be a title or the header", records.TableOptions{HeaderLine: 1}, `{"name":"ann"}`},
		{"name\nLee, Ann\nWu, Bo\n", "--header-line", records.TableOptions{HeaderLine: 1}, `{"name":"Lee, Ann"}`},
		{"price\n1,5\n2,5\n", "--header-line", records.TableOptions{DecimalMark: ','}, `{"price":1.5}`},
		{latin, "line 2 is not UTF-8.*--encoding", records.TableOptions{Encoding: "cp1252"}, `{"a":"x","b":"Café"}`},
	} {
		_, err := readTable(records.TableOptions{}, test.text)
		require.ErrorIs(t, err, eserr.ErrInvalid, test.text)
		assert.Regexp(t, test.message, err.Error())
		assert.Equal(t, test.row, mustReadTable(t, test.options, test.text).rows[0])
	}
}

func TestAColumnsTypeComesFromAllItsValues(t *testing.T) {
	for cells, want := range map[string]string{
		"1|-20|9007199254740993":        `long 1 -20 9007199254740993`,
		"9|2.16|1.10|-.5|1.5E-07|1E+21": `double 9 2.16 1.10 -0.5 1.5E-07 1E+21`,
		"1.234|2.500":                   `double 1.234 2.500`,
		"1,234,567|1,000":               `long 1234567 1000`,
		"12|007":                        `text "12" "007"`,
		"1|99999999999999999999":        `text "1" "99999999999999999999"`,
		"+4930123|+4930124":             `text "+4930123" "+4930124"`,
		"12E3|1E5":                      `text "12E3" "1E5"`,
		"123 456 789":                   `text "123 456 789"`,
		"192.168.100.200":               `text "192.168.100.200"`,
		"1.2.10|1.10":                   `text "1.2.10" "1.10"`,
		"NaN|1E+999":                    `text "NaN" "1E+999"`,
		"2024-01-02 03:04|2024/1/2 3:04:05.10 +01":  `date "2024-01-02T03:04:00" "2024-01-02T03:04:05.10+01:00"`,
		"2024-01-02T03:04:05Z|1/1/2024 12:00:00 AM": `date "2024-01-02T03:04:05Z" "2024-01-01T00:00:00"`,
		"2024-01-02|2024-02-30":                     `text "2024-01-02" "2024-02-30"`,
		"01/02/2024|soon":                           `text "01/02/2024" "soon"`,
		"1234-5-6":                                  `text "1234-5-6"`,
		"true|1":                                    `text "true" "1"`,
		" padded |'=1+1|'plain":                     `text " padded " "=1+1" "'plain"`,
	} {
		got := mustReadTable(t, records.TableOptions{}, "_id,v\n"+`,"`+strings.ReplaceAll(cells, "|", "\"\n,\"")+"\"\n")
		values := strings.NewReplacer(`{"v":`, "", "}", "").Replace(strings.Join(got.rows, " "))
		assert.Equal(t, want, strings.TrimPrefix(got.types, "v:")+" "+values, cells)
	}
}

func TestSeveralFilesShareTheirTypesAndKeepTheirOwnConventions(t *testing.T) {
	got := mustReadTable(t, records.TableOptions{}, "n,zip,day\n9,12345,12/31/2024\n", "day;zip;n\n31.12.2024;01067;2,16\n")
	assert.Equal(t, tableResult{types: "n:double zip:text day:date", rows: []string{
		`{"n":9,"zip":"12345","day":"2024-12-31"}`, `{"day":"2024-12-31","zip":"01067","n":2.16}`,
	}}, got)
}

func TestOneColumnsDecimalMarkSettlesAnothers(t *testing.T) {
	assert.Equal(t, []string{`{"a":1234,"b":2.5}`}, mustReadTable(t, records.TableOptions{}, "a;b\n1.234;2,5\n").rows)
	assert.Equal(t, []string{`{"a":1234,"b":2.5,"c":"1,2"}`}, mustReadTable(t, records.TableOptions{}, "a,b,c\n\"1,234\",2.5,\"1,2\"\n").rows[:1])
}

func TestAnIDIsNeverRespelled(t *testing.T) {
	options := records.TableOptions{ReadOptions: records.ReadOptions{IDAttribute: "id"}}
	for cell, want := range map[string]string{"12": "12", "+1.5": `"+1.5"`, "13/01/2024": `"13/01/2024"`, "1'000": `"1'000"`} {
		assert.Equal(t, []string{`{"id":` + want + `}`}, mustReadTable(t, options, "id\n"+cell).rows)
	}
}

func TestAFewOtherCellsInAColumnOfNumbersAreTold(t *testing.T) {
	const text = "a,n\nx,1\ny,NA\nz,2\n"
	assert.Contains(t, mustReadTable(t, records.TableOptions{}, text).warnings, `line 3: column "n" is text, because "NA" is no number`)
	assert.Equal(t, tableResult{types: "a:text n:long", rows: []string{`{"a":"x","n":1}`, `{"a":"y"}`, `{"a":"z","n":2}`}},
		mustReadTable(t, records.TableOptions{Missing: []string{"NA"}}, text))
}

func TestATypeThatMayNotBeMeantIsTold(t *testing.T) {
	for cells, want := range map[string]string{
		strings.Repeat("x,NA\n", 200) + "y,7\n": `line 2: column "n" is text, because "NA" is no number`,
		"x,$12.50\ny,$3\n":                      `"$12.50" has a unit`,
		"x,5 %\n":                               `"5 %" has a unit`,
		"x,\"1,2\"\ny,5\n":                      `"1,2" in column "n" is taken for a number with a decimal comma`,
		"x,\"101,102\"\ny,\"201,202,203\"\n":    `"101,102" in column "n" is taken for one number`,
	} {
		assert.Contains(t, mustReadTable(t, records.TableOptions{}, "a,n\n"+cells).warnings, want)
	}
	assert.Empty(t, mustReadTable(t, records.TableOptions{}, "a,n\nx,7\ny,seven\nz,eight\n").warnings)
}

func TestDeclaredTypesOverrideAndABadCellFailsItsRowAlone(t *testing.T) {
	options := records.TableOptions{Mappings: []byte(`{"properties":{"n":{"type":"long"},"k":{"type":"keyword"},
		"d":{"type":"date","format":"dd/MM/yyyy"},"o":{"type":"object"}}}`)}
	got := mustReadTable(t, options, "_id,n,k,d,o\na,007,12,01/02/2024,\"{\"\"x\"\": 1.0}\"\nb,9007199254740993.5,,,\nc,x,,,\nd,1,,,,more\ne,2,5\" nail,,\nf,3,\"a\"b,,\ng,4,,,\n")
	assert.Empty(t, got.types)
	require.Len(t, got.rows, 7)
	for i, want := range []string{
		`^a{"n":7,"k":"12","d":"01/02/2024","o":{"x":1.0}}$`, `line 3: column "n": .*"9007199254740993.5" is not a whole number`, `line 4: column "n": .*"x" is not a number`,
		"line 5: .*6 cells, and the header 5", `^e{"n":2,"k":"5\\" nail"}$`, "line 7: .*must end with one", `^g{"n":4}$`,
	} {
		assert.Regexp(t, want, got.rows[i])
	}
	options.Strict = true
	_, err := readTable(options, "n,k\n1,a\nx,b\n")
	require.ErrorContains(t, err, "line 3")
}

func TestAFileThatIsNoSoundTableIsRefusedWhole(t *testing.T) {
	whole := gzipped(cleanTable)
	for text, message := range map[string]string{
		"a,b\n1,\"open\n2,x\n3,y\n": "line 2: .*must end with one",
		`{"a":1}`:                   "it is JSON",
		"PK\x03\x04rest":            "save it as CSV",
		whole[:len(whole)-9]:        "cut short",
	} {
		_, err := readTable(records.TableOptions{}, text)
		require.ErrorIs(t, err, eserr.ErrInvalid)
		assert.Regexp(t, message, err.Error())
	}
	_, err := readTable(records.TableOptions{ReadOptions: records.ReadOptions{IDAttribute: "ID"}}, "id,b\nx,y\n")
	require.ErrorContains(t, err, `no column "ID", only "id, b"`)
}

func TestGeometryFromColumns(t *testing.T) {
	with := func(lat, lon string, fields ...geo.Field) records.TableOptions {
		return records.TableOptions{ReadOptions: records.ReadOptions{Latitude: lat, Longitude: lon, Geometry: fields}}
	}
	at, area := geo.Field{Name: "at", Type: geo.Point}, geo.Field{Name: "area", Type: geo.Shape}
	got := mustReadTable(t, with("y", "x", at), "n;y;x\na;46,950;7,45\nb;;\nc;1;\n")
	assert.Equal(t, []string{`{"n":"a","y":46.950,"x":7.45} at=POINT (7.45 46.950)`, `{"n":"b"}`}, got.rows[:2])
	assert.Contains(t, got.rows[2], "a point needs both")

	const shapes = "n,WKT\na,\"LINESTRING(0 0, 1.0 1)\"\n"
	assert.Equal(t, []string{`{"n":"a"} WKT=LINESTRING (0 0, 1.0 1)`}, mustReadTable(t, with("", ""), shapes).rows)
	assert.Equal(t, []string{`{"n":"a"} area=LINESTRING (0 0, 1.0 1)`}, mustReadTable(t, with("", "", area), shapes).rows)
	named := mustReadTable(t, with("", ""), "n,geom\na,SRID=4326;POINT(1 2)\nb,SRID=2154;POINT(1 2)\n").rows
	assert.Equal(t, `{"n":"a"} geom=POINT (1 2)`, named[0])
	assert.Contains(t, named[1], "it is in EPSG:2154, which CRS (--crs) must say too")
	assert.Contains(t, mustReadTable(t, with("", "", area, at), shapes).warnings, "kept as text")
	assert.Equal(t, []string{`{"n":"a"} at=POINT (2 1)`}, mustReadTable(t, with("", "", at), "n,at\na,\"1,2\"\n").rows)
	assert.Equal(t, tableResult{rows: []string{`{} at=POINT (2 1)`}}, mustReadTable(t, with("at.lat", "at.lon", at), "at.lat,at.lon\n1,2\n"))
}

func writeTable(t *testing.T, options records.TableWriterOptions, features ...geo.Feature) string {
	t.Helper()
	var text strings.Builder
	writer := records.NewTableWriter(&text, options)
	for _, feature := range features {
		require.NoError(t, writer.Write(feature))
	}
	require.NoError(t, writer.Close())
	return text.String()
}

func TestATableHasEveryDocumentsFields(t *testing.T) {
	var point, line geo.Geometry
	require.NoError(t, point.UnmarshalJSON([]byte(`"POINT(7.450 46.95)"`)))
	require.NoError(t, line.UnmarshalJSON([]byte(`"MULTILINESTRING((0 0,1 1))"`)))
	features := []geo.Feature{
		{Index: "i", ID: "-a", Properties: []byte(`{"t":["=1+1"],"n":-1.10,"o":{"p":null}}`), Parts: []geo.Part{{Name: "at", Geometry: point}}},
		{Index: "i", ID: "b", Routing: "r", Properties: []byte(`{"t":["-5","a,\"b"],"n":9007199254740993,"@o":{"p":true}}`), Parts: []geo.Part{{Geometry: line}}},
	}
	assert.Equal(t, "_id,_routing,t{0},t{1},n,'@o.p,geometry,at.lat,at.lon\n'-a,,'=1+1,,-1.10,,,46.95,7.450\n"+
		"b,r,-5,\"a,\"\"b\",9007199254740993,true,\"MULTILINESTRING ((0 0, 1 1))\",,\n", writeTable(t, records.TableWriterOptions{}, features...))
	assert.Equal(t, "at.lat;at.lon;none;t{0};t{1}\n46.95;7.450;;=1+1;\n;;;-5;\"a,\"\"b\"\n",
		writeTable(t, records.TableWriterOptions{Delimiter: ';', Raw: true, Fields: []string{"at", "none", "t"}}, features...))
	assert.Equal(t, "_routing\n\"\"\nr\n", writeTable(t, records.TableWriterOptions{Fields: []string{"_routing"}}, features...))
	assert.Equal(t, "_id\n", writeTable(t, records.TableWriterOptions{}))
}

func TestAnyTextComesBackFromATable(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{"=", "'", "+", "-", "@", "\t", " ", "\n", `"`, ",", ";", "é", "1", "x"}
	for range 300 {
		var features []geo.Feature
		var want []string
		for i := range 1 + random.IntN(4) {
			var text strings.Builder
			for range random.IntN(5) {
				text.WriteString(pieces[random.IntN(len(pieces))])
			}
			document := strings.ReplaceAll(fmt.Sprintf(`{"v":%q}`, text.String()+"x"), `\u00e9`, "é")
			features, want = append(features, geo.Feature{ID: fmt.Sprint("id", i), Properties: []byte(document)}), append(want, fmt.Sprint("id", i, document))
		}
		written := writeTable(t, records.TableWriterOptions{}, features...)
		require.NotRegexp(t, `(?m)^id\d,"?[=+@\t-]`, written)
		require.Equal(t, want, mustReadTable(t, records.TableOptions{}, written).rows, written)
	}
}

func FuzzATableGivesJSONOrAnError(f *testing.F) {
	f.Add(cleanTable)
	f.Add("Title\nsep=;\na;\"b\n1,5;\"x\"y\r")
	f.Fuzz(func(t *testing.T, text string) {
		table, err := records.NewTable(records.TableOptions{})
		require.NoError(t, err)
		defer table.Close()
		sheet, err := table.Add("any", strings.NewReader(text))
		if err == nil {
			_, err = table.Settle()
		}
		if err != nil {
			return
		}
		for record, err := range sheet.Records() {
			require.NoError(t, err)
			if record.Err == nil {
				_, err := mapping.ParseObject(record.Feature.Properties)
				require.NoError(t, err, "%s", record.Feature.Properties)
			}
		}
	})
}
