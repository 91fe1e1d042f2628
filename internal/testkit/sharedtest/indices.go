package sharedtest

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// Index is a data set that is ready to load into a server.
type Index struct {
	Name string
	// Body creates the index.
	Body string
	// Sources holds each document by its id, as the file spells it.
	Sources map[string]string
}

// Bulk is the body of a request that stores every document.
func (x Index) Bulk() string {
	var body strings.Builder
	for id, source := range x.Sources {
		fmt.Fprintf(&body, "{\"index\":{\"_id\":%q}}\n%s\n", id, source)
	}
	return body.String()
}

// Indices returns the accounts, the flights and the big integers. Each has a document with the id 1.
func Indices(t testing.TB) []Index {
	t.Helper()
	lines := func(name string) []string { return strings.Split(strings.TrimSpace(string(Read(t, name))), "\n") }
	var line struct {
		ID     string          `json:"_id"`
		Source json.RawMessage `json:"_source"`
		Index  struct {
			ID string `json:"_id"`
		} `json:"index"`
	}
	parse := func(text string) {
		if err := json.Unmarshal([]byte(text), &line); err != nil {
			t.Fatal(err)
		}
	}
	accounts := Index{"accounts", string(Read(t, "es/accounts.mapping.json")), map[string]string{}}
	for pair := range slices.Chunk(lines("es/accounts.bulk.ndjson"), 2) {
		parse(pair[0])
		accounts.Sources[line.Index.ID] = pair[1]
	}
	flights := Index{"flights", string(Read(t, "es/flights.mapping.json")), map[string]string{}}
	for n, source := range lines("es/flights.ndjson") {
		flights.Sources[strconv.Itoa(n)] = source
	}
	// Some of the keys are too large for any integer type.
	integers := Index{"bigint", `{"mappings":{"properties":{"key":{"type":"keyword"}}}}`, map[string]string{}}
	for _, text := range lines("es/elasticdump-bigint.ndjson") {
		parse(text)
		integers.Sources[line.ID] = string(line.Source)
	}
	return []Index{accounts, flights, integers}
}
