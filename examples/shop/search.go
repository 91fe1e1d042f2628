package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"

	"github.com/elastic/go-elasticsearch/v8/esapi"
)

type object = map[string]any

// search gives the best documents that have every word, or with no words the first by id.
func (s *shop) search(ctx context.Context, words string) ([]json.RawMessage, error) {
	// The words are a JSON value in a query that has no syntax, so they can be nothing but words.
	body, err := json.Marshal(object{
		"query": object{"multi_match": object{
			"query": words, "fields": []string{"title", "category"}, "type": "cross_fields",
			"operator": "and", "zero_terms_query": "all",
		}},
		"sort": []string{"_score", "id"}, "size": 20,
	})
	if err != nil {
		return nil, err
	}
	response, err := esapi.SearchRequest{Index: []string{s.index}, Body: bytes.NewReader(body)}.Do(ctx, s.cluster)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.IsError() {
		return nil, fmt.Errorf("search: %s", response)
	}
	var reply struct {
		Hits struct {
			Hits []struct {
				Source json.RawMessage `json:"_source"`
			}
		}
	}
	err = json.NewDecoder(response.Body).Decode(&reply)
	documents := []json.RawMessage{}
	for _, hit := range reply.Hits.Hits {
		documents = append(documents, hit.Source)
	}
	return documents, err
}
