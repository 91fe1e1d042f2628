package dump

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/elastic/go-elasticsearch/v8/esapi"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/es/catalog"
	"github.com/esthread/esthread/internal/es/wire"
	"github.com/esthread/esthread/internal/value/digest"
	"github.com/esthread/esthread/mapping"
	"github.com/esthread/esthread/sink"
)

// target is an index that is being restored. Until all is done it has a marker: an alias that names the dump,
// and says how many of the index's documents are stored.
type target struct {
	Index
	dumped definition
	// marker is empty while the index does not exist.
	marker        string
	expected, met int64
}

var (
	pipelineSettings = []string{"index.default_pipeline", "index.final_pipeline"}
	// lateSettings would rewrite the documents, act on half an index, or keep its shards from starting.
	lateSettings = []string{
		"default_pipeline", "final_pipeline", "lifecycle", "plugins.index_state_management", "opendistro.index_state_management", "routing.allocation",
	}
)

func isLate(setting mapping.Member) bool {
	return catalog.SettingIsAmong(setting.Name, lateSettings...)
}

const markerStart = "esthread-restoring-"

func isMarker(alias string) bool { return strings.HasPrefix(alias, markerStart) }

func (r *restorer) markerPrefix() string { return markerStart + r.dump.ID + "-" }

// inspect finds how far an earlier restore of this dump has got, and refuses any other index.
func (r *restorer) inspect(ctx context.Context, t *target) error {
	present, _, err := describe(ctx, r.client, t.Name)
	if errors.Is(err, eserr.ErrIndexNotFound) {
		return nil
	}
	if err != nil && !errors.Is(err, errNoIndex) {
		return err
	}
	for _, alias := range object(present.Aliases) {
		if count, ours := strings.CutPrefix(alias.Name, r.markerPrefix()); ours {
			t.marker = alias.Name
			t.Resumed, _ = strconv.ParseInt(count, 10, 64) // Anything else begins anew.
			t.Documents = t.Resumed
			return nil
		}
	}
	return invalid("%q exists, and is no unfinished restore of this dump. If an earlier restore made it, that is complete; "+
		"to restore beside it, give another name with As (--as)", t.Name)
}

func (r *restorer) create(ctx context.Context, t *target) error {
	if t.marker != "" {
		return nil
	}
	settings := slices.DeleteFunc(object(t.dumped.Settings), isLate)
	for _, name := range pipelineSettings { // A template could bring one.
		settings = settings.With(mapping.Member{Name: name, Value: json.RawMessage(`"_none"`)})
	}
	marker := mapping.Object{{Name: r.markerPrefix() + "0", Value: json.RawMessage("{}")}}
	client, err := sink.NewClient(sink.Config{Transport: r.options.Transport, Retry: r.options.Retry})
	if err != nil {
		return err
	}
	for {
		_, err := client.EnsureIndex(ctx, t.Name, mapping.Object{
			{Name: "settings", Value: settings.JSON()}, {Name: "mappings", Value: object(t.dumped.Mappings).JSON()}, {Name: "aliases", Value: marker.JSON()},
		}.JSON())
		if err == nil {
			return r.inspect(ctx, t) // Someone else may have made it first.
		}
		unknown := "index." + catalog.UnknownSetting(err)
		switch {
		case !errors.Is(err, eserr.ErrInvalid):
			return err
		case settings.Get(unknown) == nil:
			return fmt.Errorf("%w; the definition is in the dump's first line, where it can be edited", err)
		}
		settings = settings.With(mapping.Member{Name: unknown})
		r.report.warnf("%q is made without the setting %s, which this server does not know", t.Name, unknown)
	}
}

// aliasAction is one of a request that changes several aliases at once.
func aliasAction(verb, index, alias string, details json.RawMessage) json.RawMessage {
	quotedIndex, _ := json.Marshal(index)
	quotedAlias, _ := json.Marshal(alias)
	action := object(details).With(mapping.Member{Name: "index", Value: quotedIndex}, mapping.Member{Name: "alias", Value: quotedAlias})
	return mapping.Object{{Name: verb, Value: action.JSON()}}.JSON()
}

func (r *restorer) changeAliases(ctx context.Context, operation string, actions ...json.RawMessage) error {
	body, err := json.Marshal(map[string][]json.RawMessage{"actions": actions})
	if err != nil {
		return err
	}
	err = send(ctx, r.client, operation, wire.Raw{Method: http.MethodPost, Path: "/_aliases", Body: body})
	if refusal, ok := errors.AsType[*eserr.ServerError](err); ok && refusal.Type == "aliases_not_found_exception" {
		return nil // It was sent twice, and the marker went the first time.
	}
	return err
}

func (r *restorer) mark(ctx context.Context, t *target, stored int64) error {
	next := r.markerPrefix() + strconv.FormatInt(stored, 10)
	if next == t.marker {
		return nil
	}
	err := r.changeAliases(ctx, fmt.Sprintf("note the progress of %q", t.Name), aliasAction("remove", t.Name, t.marker, nil), aliasAction("add", t.Name, next, nil))
	if err == nil {
		t.marker = next
	}
	return err
}

// checkCount also shows an index that was deleted meanwhile, and made again by the next write.
func (r *restorer) checkCount(ctx context.Context, t *target) error {
	if err := refresh(ctx, r.client, t.Name); err != nil {
		return err
	}
	stored, err := r.options.count(ctx, t.Name)
	if err != nil || stored == t.expected {
		return err
	}
	return errors.Join(fmt.Errorf("%w: %q has %d documents, and the dump %d; the next restore writes them all again",
		eserr.ErrIncomplete, t.Name, stored, t.expected), r.mark(ctx, t, 0))
}

// applyLateSettings takes each alone, since another product may not know one.
func (r *restorer) applyLateSettings(ctx context.Context, t *target) error {
	var late mapping.Object
	for _, name := range pipelineSettings {
		late = append(late, mapping.Member{Name: name, Value: json.RawMessage("null")})
	}
	for _, setting := range late.With(slices.DeleteFunc(object(t.dumped.Settings), func(m mapping.Member) bool { return !isLate(m) })...) {
		request := wire.Raw{Method: http.MethodPut, Path: pathOf(t.Name) + "/_settings", Body: mapping.Object{setting}.JSON()}
		err := send(ctx, r.client, fmt.Sprintf("set %s of %q", setting.Name, t.Name), request)
		if errors.Is(err, eserr.ErrInvalid) {
			r.report.warnf("%v", err)
		} else if err != nil {
			return err
		}
		var pipeline string
		if !slices.Contains(pipelineSettings, setting.Name) || json.Unmarshal(setting.Value, &pipeline) != nil || pipeline == "" || pipeline == "_none" {
			continue
		}
		err = send(ctx, r.client, "look for a pipeline", wire.Raw{Method: http.MethodGet, Path: "/_ingest/pipeline" + pathOf(pipeline)})
		if isNotFound(err) {
			r.report.warnf("this cluster lacks the pipeline %q, so writes to %q will fail until it is made", pipeline, t.Name)
		}
	}
	return nil
}

func isNotFound(err error) bool {
	refusal, ok := errors.AsType[*eserr.ServerError](err)
	return ok && refusal.Status == http.StatusNotFound
}

// compare tells of what a template or another kind of server has made of the definition.
func (r *restorer) compare(ctx context.Context, t *target) error {
	present, _, err := describe(ctx, r.client, t.Name)
	if err != nil {
		return err
	}
	if !digest.Equal(present.Mappings, t.dumped.Mappings) {
		r.report.warnf("the mapping of %q differs from the dump's: a template or a document has added to it, or this server writes it in another way", t.Name)
	}
	dumped, aliases := object(t.dumped.Settings), object(t.dumped.Aliases)
	for _, setting := range object(present.Settings) {
		if dumped.Get(setting.Name) == nil {
			r.report.warnf("%q has the setting %s from a template, and the dump does not", t.Name, setting.Name)
		}
	}
	for _, alias := range object(present.Aliases) {
		if aliases.Get(alias.Name) == nil && !strings.HasPrefix(alias.Name, r.markerPrefix()) {
			r.report.warnf("%q has the alias %q from a template, and the dump does not", t.Name, alias.Name)
		}
	}
	return nil
}

// publish exchanges every marker for the aliases, in one step.
func (r *restorer) publish(ctx context.Context) error {
	var actions []json.RawMessage
	for _, t := range r.chosen {
		actions = append(actions, aliasAction("remove", t.Name, t.marker, nil))
		for _, alias := range object(t.dumped.Aliases) {
			other, err := r.otherBehind(ctx, alias.Name)
			switch {
			case err != nil:
				return err
			case other == "" || r.options.JoinAliases:
				actions = append(actions, aliasAction("add", t.Name, alias.Name, alias.Value))
			default:
				r.report.warnf("%q does not get the alias %q, which leads to %q here; JoinAliases (--join-aliases) adds such an alias", t.Name, alias.Name, other)
			}
		}
	}
	return r.changeAliases(ctx, "add the aliases", actions...)
}

// otherBehind names an index that a name leads to and that is not being restored, if there is one.
func (r *restorer) otherBehind(ctx context.Context, name string) (string, error) {
	found, err := wire.Call[map[string]json.RawMessage](ctx, r.client, fmt.Sprintf("look for %q", name), func() esapi.Request {
		return wire.Raw{Method: http.MethodGet, Path: pathOf(name) + "/_alias"}
	})
	for _, index := range slices.Sorted(maps.Keys(found)) {
		if !slices.ContainsFunc(r.chosen, func(t *target) bool { return t.Name == index }) {
			return index, nil
		}
	}
	if isNotFound(err) {
		return "", nil
	}
	return "", err
}
