package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/esthread/esthread/mapping"
)

// readQuery gives the text of --query, which @FILE takes from that file.
func (a *app) readQuery(ctx context.Context, given string) (string, error) {
	path, inFile := strings.CutPrefix(given, "@")
	if !inFile {
		return given, nil
	}
	file, err := a.openText(ctx, path)
	var text []byte
	if err == nil {
		text, err = io.ReadAll(io.LimitReader(file, mapping.MaxDocumentBytes+1))
	}
	switch {
	case err != nil:
		return "", usagef("--query: %w", err)
	case len(text) > mapping.MaxDocumentBytes:
		return "", usagef("--query: %s has more than %d bytes", path, mapping.MaxDocumentBytes)
	case len(text) == 0:
		return "", usagef("--query: %s is empty", path)
	}
	return string(text), nil
}

// searchBody accepts a query alone as well as a search's body. No type of query has the name of one
// of the members that tell a body.
func searchBody(text string) (body json.RawMessage, sorted bool, err error) {
	if text == "" {
		return nil, false, nil
	}
	var members map[string]json.RawMessage
	if err := json.Unmarshal([]byte(text), &members); err != nil || members == nil {
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			return nil, false, fmt.Errorf("not JSON, at byte %d: %w", syntax.Offset, syntax)
		}
		return nil, false, errors.New(`not a JSON object, such as {"term":{"crew":1}}`)
	}
	isBody := len(members) != 1
	for _, key := range []string{"query", "_source", "sort", "size", "from", "aggs", "aggregations", "post_filter"} {
		isBody = isBody || members[key] != nil
	}
	if !isBody {
		return json.RawMessage(`{"query":` + text + `}`), false, nil
	}
	return json.RawMessage(text), members["sort"] != nil, nil
}
