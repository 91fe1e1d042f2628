//go:build unix

package faulttest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"testing"

	"github.com/elastic/go-elasticsearch/v8/esapi"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter/dump"
	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/testkit/servertest"
	"github.com/esthread/esthread/mapping/geo"
	"github.com/esthread/esthread/sink"
	"github.com/esthread/esthread/source"
)

// bench is what a task of the source or the sink works on: an index with the documents 1 and 2, and an unused name.
type bench struct {
	transport     esapi.Transport
	index, unused string
}

type task func(context.Context, bench) error

var tasks = map[string]task{
	"Read by point in time":   reading(func(b *source.Builder[string]) *source.Builder[string] { return b }),
	"Read by scroll":          reading((*source.Builder[string]).EnableScroll),
	"Read co-located":         reading((*source.Builder[string]).EnableCoLocatedReading),
	"List indices and fields": listing,
	"Read only the changes":   readingChanges,

	"Create documents":            writing(sink.Config{}, sink.Item{Action: sink.Create, ID: "3", Body: []byte(`{"n":3}`)}),
	"Delete documents":            writing(sink.Config{}, sink.Item{Action: sink.Delete, ID: "1"}),
	"Write with `Config.Refresh`": writing(sink.Config{Refresh: true}, sink.Item{ID: "1", Body: []byte(`{"n":3}`)}),
	"Replace or update documents": writing(sink.Config{},
		sink.Item{ID: "1", Body: []byte(`{"n":3}`)}, sink.Item{Action: sink.Update, ID: "2", Body: []byte(`{"doc":{"n":3}}`)}),
	"Create an index": creatingAnIndex,

	"Write features to a new index":        writingFeatures(func(b bench) sink.FeatureIndex { return sink.FeatureIndex{Name: b.unused} }),
	"Write features to an existing index":  writingFeatures(func(b bench) sink.FeatureIndex { return sink.FeatureIndex{Name: b.index} }),
	"Write features with `OverwriteIndex`": writingFeatures(func(b bench) sink.FeatureIndex { return sink.FeatureIndex{Name: b.index, OverwriteIndex: true} }),
}

func TestTheDocumentedPrivilegesOfSourceAndSinkAreTheLeast(t *testing.T) {
	t.Parallel()
	rows := documented(t, "Task")
	require.Len(t, rows, len(tasks))
	for name, do := range tasks {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			require.Contains(t, rows, name)
			server := servertest.Secure(t)
			as := func(r row) error {
				b := bench{index: server.IndexName(t)}
				b.unused = b.index + "-unused"
				server.Do(t, http.MethodPut, b.index, `{"settings":{"number_of_replicas":0},"mappings":{"properties":{"n":{"type":"long"},"place":{"type":"geo_point"}}}}`)
				server.Do(t, http.MethodPost, b.index+"/_bulk?refresh", `{"index":{"_id":"1"}}`+"\n{\"n\":1}\n"+`{"index":{"_id":"2"}}`+"\n{\"n\":2}\n")
				b.transport = servertest.As(t, server, servertest.Role{Cluster: r[1]}.With(b.index, r[0]...).With(b.unused, r[0]...))
				return do(t.Context(), b)
			}
			require.NoError(t, as(rows[name]))
			count("runs with exactly the documented privileges")
			for missing, less := range scaled(nil, rows[name].lessOne()) {
				require.ErrorIs(t, as(less), eserr.ErrForbidden, missing)
				count("runs with one privilege too few")
			}
		})
	}
}

var quiet = slog.New(slog.DiscardHandler)

func reading(choose func(*source.Builder[string]) *source.Builder[string]) task {
	return func(ctx context.Context, b bench) error {
		ids, err := choose(source.NewBuilder[string]().Logger(quiet).PageSize(1).
			ClientFn(func(context.Context) (esapi.Transport, error) { return b.transport, nil }).
			SearchRequestFn(func() source.Request { return source.Request{Indices: []string{b.index}} }).
			MapToItemFn(func(hit source.Hit) (string, error) { return hit.ID, nil })).Build()
		if err != nil {
			return err
		}
		var read string
		for id, err := range ids.All(ctx) {
			if err != nil {
				return err
			}
			read += id
		}
		if read != "12" {
			return fmt.Errorf("read %q", read)
		}
		return nil
	}
}

func listing(ctx context.Context, b bench) error {
	reader, err := source.NewReader(source.Config{Transport: b.transport, Logger: quiet})
	if err != nil {
		return err
	}
	indices, listErr := reader.Indices(ctx, b.index)
	fields, err := reader.Schema(ctx, b.index)
	if err = errors.Join(listErr, err); err == nil && (len(indices) != 1 || len(fields) != 2) {
		return fmt.Errorf("listed %v and %v", indices, fields)
	}
	return err
}

func readingChanges(ctx context.Context, b bench) error {
	reader, err := source.NewReader(source.Config{Transport: b.transport, Logger: quiet})
	if err != nil {
		return err
	}
	checkpoint, err := reader.Checkpoint(ctx, b.index)
	if err != nil {
		return err
	}
	if reason := checkpoint.Unavailable(); strings.Contains(reason, "privilege") {
		return fmt.Errorf("%w: %s", eserr.ErrForbidden, reason)
	}
	changes, err := reader.Changes(ctx, checkpoint, checkpoint)
	if err == nil && !changes.None() {
		return fmt.Errorf("found changes: %+v", changes)
	}
	if err == nil {
		_, err = reader.CountAt(ctx, checkpoint)
	}
	return err
}

func writing(config sink.Config, items ...sink.Item) task {
	return func(ctx context.Context, b bench) error {
		config.Transport = b.transport
		client, err := sink.NewClient(config)
		if err != nil {
			return err
		}
		for _, item := range items {
			item.Index = b.index
			err = errors.Join(err, client.Write(ctx, item)[0].Err)
		}
		return err
	}
}

func creatingAnIndex(ctx context.Context, b bench) error {
	client, err := sink.NewClient(sink.Config{Transport: b.transport})
	if err != nil {
		return err
	}
	created, err := client.EnsureIndex(ctx, b.unused, nil)
	if err == nil && !created {
		return errors.New("it was not created")
	}
	return err
}

func writingFeatures(target func(bench) sink.FeatureIndex) task {
	return func(ctx context.Context, b bench) error {
		client, err := sink.NewClient(sink.Config{Transport: b.transport})
		if err != nil {
			return err
		}
		feature, _, err := geo.ReadFeature([]byte(`{"n":3,"place":"POINT (1 2)"}`), []geo.Field{{Name: "place", Type: geo.Point}})
		if err != nil {
			return err
		}
		index := target(b)
		index.Geometry = []geo.Field{{Name: "place", Type: geo.Point}}
		outcome := errors.New("the feature got no result")
		writer, err := client.NewFeatureWriter(ctx, sink.FeatureWriterConfig{
			Indices: []sink.FeatureIndex{index}, OnResult: func(r sink.Result) { outcome = r.Err }, OnWarning: func(sink.FeatureWarning) {},
		})
		if err != nil {
			return err
		}
		err = errors.Join(writer.Add(ctx, sink.FeatureItem{Feature: feature}), writer.Close(ctx))
		return errors.Join(err, outcome)
	}
}

func TestTheDocumentedPrivilegesDumpAndRestore(t *testing.T) {
	t.Parallel()
	server := servertest.Secure(t)
	index := server.IndexName(t)
	server.Do(t, http.MethodPut, index, `{"aliases":{"`+index+`-alias":{}}}`)
	server.Do(t, http.MethodPut, index+"/_doc/1", `{"n":1}`)

	var file bytes.Buffer
	reader := servertest.As(t, server, servertest.Role{}.With(index, "read", "view_index_metadata", "maintenance"))
	report, err := dump.Write(t.Context(), &file, dump.WriteOptions{Options: dump.Options{Transport: reader}, Indices: []string{index}})
	require.NoError(t, err)
	require.Empty(t, report.Warnings)

	server.Do(t, http.MethodDelete, index, "")
	role := servertest.Role{}.With(index, "manage", "write", "read").With(index+"-alias", "manage").With("esthread-restoring-*", "manage")
	report, err = dump.Restore(t.Context(), &file, dump.RestoreOptions{Options: dump.Options{Transport: servertest.As(t, server, role)}})
	require.NoError(t, err)
	require.Empty(t, report.Warnings)
	require.Contains(t, string(server.Do(t, http.MethodGet, index+"-alias/_source/1", "")), `{"n":1}`)
}
