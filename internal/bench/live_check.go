package main

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/esthread/esthread/internal/bench/shop"
)

// product is a document of the shop.
type product struct {
	ID                           int64
	Title, Description, Category string
	Price                        json.Number
	Added                        time.Time
	Variants                     []struct {
		SKU   string
		Stock int
	}
	Tags []string
}

type fingerprint [sha256.Size]byte

// fingerprintOf is blind to spacing, the order of fields and a time's zone.
func fingerprintOf(source []byte) (fingerprint, error) {
	var p product
	decoder := json.NewDecoder(bytes.NewReader(source))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&p); err != nil {
		return fingerprint{}, err
	}
	p.Added = p.Added.UTC()
	text, err := json.Marshal(p)
	return sha256.Sum256(text), err
}

// check fails unless the index equals the query. It shares no code with the library.
func (t *trial) check(ctx context.Context) error {
	want, err := t.queryFingerprints(ctx)
	if err != nil {
		return err
	}
	err = t.server.eachDocument(ctx, t.scratchIndex(), func(id string, source []byte) error {
		got, err := fingerprintOf(source)
		if err != nil || got != want[id] {
			return errors.Join(fmt.Errorf("the query does not give document %s as the index has it: %s", id, source), err)
		}
		delete(want, id)
		return nil
	})
	if err != nil {
		return err
	}
	return expect("rows of the query that the index lacks", len(want), 0)
}

func (t *trial) queryFingerprints(ctx context.Context) (map[string]fingerprint, error) {
	rows, err := t.db.QueryContext(ctx, "SELECT id::text, row_to_json(d)::text FROM ("+shop.Documents+") d")
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	prints := map[string]fingerprint{}
	for rows.Next() {
		var id string
		var source []byte
		if err := rows.Scan(&id, &source); err != nil {
			return nil, err
		}
		if prints[id], err = fingerprintOf(source); err != nil {
			return nil, err
		}
	}
	return prints, rows.Err()
}

func (s server) eachDocument(ctx context.Context, index string, take func(id string, source []byte) error) error {
	if err := s.do(ctx, http.MethodPost, "/"+index+"/_refresh", ""); err != nil {
		return err
	}
	path, body := "/"+index+"/_search?scroll=1m", `{"size":5000,"sort":["_doc"]}`
	for {
		page, err := call[struct {
			Scroll string `json:"_scroll_id"`
			Hits   struct {
				Hits []struct {
					ID     string          `json:"_id"`
					Source json.RawMessage `json:"_source"`
				}
			}
		}](ctx, s, http.MethodPost, path, body)
		if err != nil {
			return err
		}
		if len(page.Hits.Hits) == 0 {
			return s.do(ctx, http.MethodDelete, "/_search/scroll", fmt.Sprintf(`{"scroll_id":%q}`, page.Scroll))
		}
		for _, hit := range page.Hits.Hits {
			if err := take(hit.ID, hit.Source); err != nil {
				return err
			}
		}
		path, body = "/_search/scroll", fmt.Sprintf(`{"scroll_id":%q,"scroll":"1m"}`, page.Scroll)
	}
}
