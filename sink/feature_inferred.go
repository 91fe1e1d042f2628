package sink

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/elastic/go-elasticsearch/v8/esapi"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/es/wire"
	"github.com/esthread/esthread/internal/fieldlist"
	"github.com/esthread/esthread/mapping"
)

// withInferred adds to a new index's body the inferred fields on which nobody else has had a say.
func (t *featureTarget) withInferred(ctx context.Context, body json.RawMessage) (json.RawMessage, error) {
	var own definition
	_ = json.Unmarshal(body, &own) // There may be none.
	templated, err := t.templated(ctx)
	if err != nil {
		return nil, err
	}
	open := t.inferredBeside(own, templated)
	if len(open) == 0 {
		return body, nil
	}
	return editMember(body, "mappings", func(mappings json.RawMessage) (json.RawMessage, error) {
		return editMember(mappings, "properties", func(text json.RawMessage) (json.RawMessage, error) {
			properties, err := mapping.ParseObject(text)
			return properties.With(open...).JSON(), err
		})
	})
}

// addInferred maps in an existing index the fields that its documents would otherwise add by a guess.
func (t *featureTarget) addInferred(ctx context.Context) error {
	if len(t.index.Inferred) == 0 {
		return nil
	}
	present, err := t.currentMappings(ctx)
	if open := t.inferredBeside(present...); err == nil && len(open) > 0 {
		body := mapping.Object{{Name: "properties", Value: open.JSON()}}.JSON()
		err = t.client.call(ctx, fmt.Sprintf("add fields to %q", t.index.Name), wire.Raw{Method: http.MethodPut, Path: t.path() + "/_mapping", Body: body})
	}
	if errors.Is(err, eserr.ErrForbidden) {
		return nil // A user who may only write has no say in the mapping.
	}
	return err
}

func (t *featureTarget) inferredBeside(others ...definition) mapping.Object {
	open := slices.Clone(t.index.Inferred)
	for _, other := range others {
		open = slices.DeleteFunc(open, other.decides())
	}
	return open
}

// templated is what templates would give the index. It is empty for a user who may not ask.
func (t *featureTarget) templated(ctx context.Context) (definition, error) {
	reply, err := wire.Call[struct{ Template definition }](ctx, t.client.wire, "look for templates", func() esapi.Request {
		return wire.Raw{Method: http.MethodPost, Path: "/_index_template/_simulate_index" + t.path()}
	})
	if wire.Transient(err) || ctx.Err() != nil {
		return definition{}, err
	}
	return reply.Template, nil
}

// decides tells whether the mappings have a field, or a rule for those that they lack.
func (d definition) decides() func(field mapping.Member) bool {
	root, _ := mapping.ParseObject(d.Mappings) // The server judges one that is broken.
	dynamic, fields := strings.Trim(string(root.Get("dynamic")), `"`), d.fields()
	return func(field mapping.Member) bool {
		// Dynamic templates are mostly for strings, and a server guesses numbers from the first that it meets.
		ruled := root.Get("dynamic_templates") != nil && strings.HasPrefix(string(field.Value), `{"type":"text"`)
		return ruled || dynamic != "" && dynamic != "true" || slices.ContainsFunc(fields, func(mapped fieldlist.Field) bool {
			return mapped.Name == field.Name || mapped.Type != "object" && strings.HasPrefix(field.Name, mapped.Name+".")
		})
	}
}
