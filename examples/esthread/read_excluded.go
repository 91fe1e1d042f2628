package main

import (
	"context"
	"errors"
	"log/slog"

	"github.com/elastic/go-elasticsearch/v8/esapi"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/source"
)

// warnOfExcluded names the fields that an index's documents are printed without.
func (a *app) warnOfExcluded(ctx context.Context, server esapi.Transport, index string) error {
	reader, err := source.NewReader(source.Config{Transport: server, Retry: a.readRetries(), SilenceLimit: a.silence, Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		return err
	}
	fields, err := reader.Schema(ctx, index)
	if errors.Is(err, eserr.ErrForbidden) {
		return nil
	}
	var excluded []string
	for _, field := range fields {
		if field.Excluded {
			excluded = append(excluded, field.Name)
		}
	}
	if len(excluded) > 0 {
		a.messagef("warning: index %q keeps the fields %q out of _source, so they are not printed, and a copy will lack them", index, excluded)
	}
	return err
}
