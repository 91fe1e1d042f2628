package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"

	"github.com/esthread/esthread/mapping"
)

func (a *app) readSchema(ctx context.Context, file string) (schema mapping.Schema, _ error) {
	input, err := a.openText(ctx, file)
	if err != nil {
		return schema, fmt.Errorf("--schema: %w", err)
	}
	text, err := io.ReadAll(io.LimitReader(input, mapping.MaxDocumentBytes+1))
	if err == nil {
		schema, err = mapping.ReadSchema(text)
	}
	if err != nil {
		return schema, fmt.Errorf("--schema %s: %w", file, err)
	}
	return schema, nil
}

// readDefinition gives the settings and mappings of a schema file, if one is named.
func (a *app) readDefinition(ctx context.Context, file string) (json.RawMessage, error) {
	if file == "" {
		return nil, nil
	}
	schema, err := a.readSchema(ctx, file)
	if err != nil {
		return nil, err
	}
	for _, warning := range schema.Warnings {
		a.messagef("warning: --schema: %s", warning)
	}
	parts, _ := mapping.ParseObject(schema.Body)
	for _, part := range parts {
		if part.Name != "settings" && part.Name != "mappings" {
			return nil, fmt.Errorf(`--schema %s: it has %q, and can have only "settings" and "mappings" here`, file, part.Name)
		}
	}
	return schema.Body, nil
}
