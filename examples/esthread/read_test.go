package main

import (
	"bytes"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter/estest"
	"github.com/esthread/esthread/internal/testkit/faultproxy"
	"github.com/esthread/esthread/internal/testkit/sharedtest"
)

func indexToRead(t *testing.T) (*estest.Server, cli, string) {
	t.Helper()
	server := estest.Start(t)
	index := server.IndexName(t)
	server.Do(t, "PUT", "/"+index, `{"settings":{"number_of_shards":2,"number_of_replicas":0}}`)
	server.Do(t, "PUT", "/"+index+"/_doc/a", `{"n": 9007199254740993, "s":"<é>"}`)
	server.Do(t, "PUT", "/"+index+"/_doc/b%22?routing=r", "{\r\n  \"n\": 2,\n  \"f\": 1.10\n}")
	server.Do(t, "PUT", "/"+index+"/_doc/c?refresh=true", `{"n":3}`)
	server.Do(t, "POST", "/"+index+"/_refresh", "")
	return server, cli{flags: []string{"--url", server.URL()}}, index
}

func TestReadPrintsLines(t *testing.T) {
	_, c, index := indexToRead(t)
	a := `{"_index":"` + index + `","_id":"a","_source":{"n": 9007199254740993, "s":"<é>"}}` + "\n"
	b := `{"_index":"` + index + `","_id":"b\"","_routing":"r","_source":{"n":2,"f":1.10}}` + "\n"
	last := `{"_index":"` + index + `","_id":"c","_source":{"n":3}}` + "\n"
	for _, flags := range [][]string{nil, {"--scroll"}, {"--page-size", "1"}, {"--query", "{}"}, {"--compress"}} {
		assert.Equal(t, []string{a, b, last}, slices.Sorted(strings.Lines(c.ok(t, append(flags, "read", index)...))), "%v", flags)
	}
	assert.Equal(t, last, c.ok(t, "read", index, "--query", `{"term":{"n":3}}`))
	assert.Equal(t, last, c.ok(t, "read", index, "--query", `{"query":{"term":{"n":3}}}`))
	assert.Equal(t, b+last+a, c.ok(t, "read", index, "--query", `{"sort":["n"]}`))
	assert.JSONEq(t, `{"_index":"`+index+`","_id":"c","fields":{"n":[3]}}`,
		c.ok(t, "read", index, "--query", `{"query":{"term":{"n":3}},"_source":false,"fields":["n"]}`))
	assert.Contains(t, c.ok(t, "read", index, "--query", `{"query":{"match":{"s":"é"}},"highlight":{"fields":{"s":{}}}}`), `"highlight":{"s":[`)
}

func TestCompressionIsOffUnlessAskedFor(t *testing.T) {
	server, _, index := indexToRead(t)
	for flag, encoding := range map[string]string{"--compress=false": "", "--compress": "gzip"} {
		proxy := faultproxy.Start(t, server.URL(), nil)
		cli{}.ok(t, "--url", proxy.URL(), flag, "indices", index)
		assert.Equal(t, encoding, proxy.Requests()[0].Header.Get("Accept-Encoding"))
	}
}

func TestReadNamesWhatIsWrong(t *testing.T) {
	_, c, index := indexToRead(t)
	for want, test := range map[string]struct {
		status int
		args   []string
	}{
		"--query: not JSON, at byte 2": {exitUsage, []string{index, "--query", `{term:1}`}},
		"--query: not a JSON object":   {exitUsage, []string{index, "--query", `[]`}},
		"--page-size must be":          {exitUsage, []string{index, "--page-size", "0"}},
		"unknown query [trem]":         {exitFailed, []string{index, "--query", `{"trem":{"n":3}}`}},
		index + "-gone":                {exitFailed, []string{index, index + "-gone"}},
	} {
		result := c.run(t, append([]string{"read"}, test.args...)...)
		assert.Equal(t, test.status, result.status, want)
		assert.Contains(t, result.stderr, want)
		assert.Empty(t, result.stdout)
	}
}

func TestReadEndsQuietlyOnAClosedPipe(t *testing.T) {
	server, c, index := indexToRead(t)
	large := `{"index":{}}` + "\n" + `{"s":"` + strings.Repeat("x ", 20_000) + `"}` + "\n"
	server.Do(t, "POST", "/"+index+"/_bulk?refresh=true", strings.Repeat(large, 40))
	reader, writer, err := os.Pipe()
	require.NoError(t, err)
	require.NoError(t, reader.Close())
	defer func() { _ = writer.Close() }()
	var stderr bytes.Buffer
	status := run(t.Context(), append(c.flags, "read", index, "--page-size", "2"), nil, writer, &stderr, func(string) string { return "" })
	assert.Equal(t, exitOK, status)
	assert.Empty(t, stderr.String())
	// The server counts a released context until a canceled search on it has ended.
	assert.EventuallyWithT(t, func(c *assert.CollectT) {
		assert.NotRegexp(c, `"open_contexts":[1-9]`, string(server.Do(t, "GET", "/"+index+"/_stats/search", "")))
	}, 10*time.Second, 20*time.Millisecond)
}

func TestReadGivesBackTheAccounts(t *testing.T) {
	bulk, err := os.ReadFile(sharedtest.Path(t, "es/accounts.bulk.ndjson"))
	require.NoError(t, err)
	server := estest.Start(t)
	index := server.IndexName(t)
	server.Do(t, "POST", "/"+index+"/_bulk?refresh=true", string(bulk))
	var want, got []string
	for line := range strings.Lines(string(bulk)) {
		if strings.Contains(line, "account_number") {
			want = append(want, strings.TrimSpace(line)+"}\n")
		}
	}
	for line := range strings.Lines(cli{}.ok(t, "--url", server.URL(), "read", index, "--page-size", "300")) {
		_, document, _ := strings.Cut(line, `"_source":`)
		got = append(got, document)
	}
	require.Len(t, got, 1000)
	slices.Sort(want)
	slices.Sort(got)
	assert.Equal(t, want, got)
}

func TestIndicesAndSchema(t *testing.T) {
	server, c, index := indexToRead(t)
	server.Do(t, "PUT", "/"+index+"/_alias/"+index+"-alias", "")
	assert.Regexp(t, `^NAME +KIND +INDICES\n`+index+` +index *\n`+index+`-alias +alias +`+index+`\n$`, c.ok(t, "indices", index+"*"))
	assert.JSONEq(t, `{"name":"`+index+`","kind":"index"}`, c.ok(t, "indices", index, "--json"))
	assert.Equal(t, `FIELD      TYPE
f          float
n          long
s          text
s.keyword  keyword (not in _source)
`, c.ok(t, "schema", index))
	assert.Equal(t, exitFailed, c.run(t, "schema", index+"-gone").status)
}
