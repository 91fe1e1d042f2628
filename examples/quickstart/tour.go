package main

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/elastic/go-elasticsearch/v8/esapi"
	_ "modernc.org/sqlite" // Registers the driver "sqlite".

	"github.com/esthread/esthread/adapter"
	"github.com/esthread/esthread/adapter/sqlstore"
	"github.com/esthread/esthread/mapping"
	"github.com/esthread/esthread/sink"
	"github.com/esthread/esthread/verify"
)

const channelName = "fleet"

// host is all that a service wires together.
type host struct {
	out       io.Writer
	index     string
	documents *sink.Client
	store     *sqlstore.Store
	channel   *adapter.Channel
}

func openHost(ctx context.Context, out io.Writer, server esapi.Transport, index string, db *sql.DB) (*host, error) {
	store, err := sqlstore.Open(ctx, db)
	if err != nil {
		return nil, err
	}
	ledger, err := sqlstore.OpenLedger(ctx, db)
	if err != nil {
		return nil, err
	}
	channel, err := adapter.New(adapter.Config{
		Name:      channelName,
		Transport: server,
		Thread:    store.Channel(channelName),
		Ledger:    ledger,
		Indices:   mapping.Indices{{Index: index, Shape: "ship"}},
		Shapes:    mapping.Shapes{"ship": {NameProperty: "name"}},
	})
	if err != nil {
		return nil, err
	}
	documents, err := sink.NewClient(sink.Config{Transport: server})
	return &host{out: out, index: index, documents: documents, store: store, channel: channel}, err
}

func tour(ctx context.Context, out io.Writer, server esapi.Transport, index string, db *sql.DB) error {
	h, err := openHost(ctx, out, server, index, db)
	if err != nil {
		return err
	}

	logged := adapter.Options{Log: h}
	verifyAll := func() error { return h.summarize(h.channel.Verify(ctx, adapter.VerifyOptions{Options: logged})) }
	for _, step := range []struct {
		title string
		do    func() error
	}{
		{"Two-way sync: publish three documents into the thread", func() error {
			err := errors.Join(
				h.putDocument(ctx, "1", `{"name":"Albatross","crew":12,"serial":9007199254740993}`),
				h.putDocument(ctx, "2", `{"name":"Bittern","crew":4}`),
				h.putDocument(ctx, "3", `{"name":"Curlew","crew":7}`))
			return errors.Join(err, h.summarize(h.channel.Publish(ctx, adapter.PublishOptions{})))
		}},
		{"Edit Albatross in the thread, Bittern in the index, and Curlew in both; then verify", func() error {
			return errors.Join(
				h.editItem(ctx, "1", `{"name":"Albatross","crew":12,"serial":9007199254740995}`),
				h.putDocument(ctx, "2", `{"name":"Bittern","crew":5}`),
				h.putDocument(ctx, "3", `{"name":"Curlew","crew":8}`),
				h.editItem(ctx, "3", `{"name":"Curlew","crew":9}`),
				verifyAll())
		}},
		{"A soft refresh keeps the edits made in the index", func() error {
			return h.summarize(h.channel.Refresh(ctx, adapter.RefreshOptions{Options: logged, Soft: true}))
		}},
		{"A hard refresh lets the thread win", func() error {
			return h.summarize(h.channel.Refresh(ctx, adapter.RefreshOptions{Options: logged}))
		}},
		{"Both sides now agree", verifyAll},
		{"The ledger keeps each value that a conflict passed over or overwrote", func() error { return h.listConflicts(ctx) }},
	} {
		h.printf("\n%s\n", step.title)
		if err := step.do(); err != nil {
			return err
		}
	}
	return nil
}

func (h *host) printf(format string, arguments ...any) {
	_, _ = fmt.Fprintf(h.out, format, arguments...)
}

func (h *host) putDocument(ctx context.Context, id, source string) error {
	return h.documents.Write(ctx, sink.Item{Action: sink.Index, Index: h.index, ID: id, Body: []byte(source)})[0].Err
}

func (h *host) editItem(ctx context.Context, documentID, properties string) error {
	item, err := h.store.Get(ctx, mapping.PublishedID(channelName, mapping.Locator{Index: h.index, ID: documentID}))
	if err != nil {
		return err
	}
	item.Properties = json.RawMessage(properties)
	return h.store.Put(ctx, []mapping.Item{item})
}

// Write makes the host an item log, which prints each property that differs.
func (h *host) Write(_ context.Context, entries []verify.Entry) error {
	for _, entry := range entries {
		for _, d := range entry.Differences {
			h.printf("  %-9s %-9s %s is %s in the index and %s in the thread (moved: %s)\n", entry.Name, entry.Outcome, d.Name, d.Index, d.Thread, d.Moved)
		}
	}
	return nil
}

func (h *host) summarize(report adapter.Report, err error) error {
	var counts []string
	add := func(count int64, label string) {
		if count > 0 {
			counts = append(counts, fmt.Sprintf("%d %s", count, label))
		}
	}
	add(report.Created, "created")
	add(report.Updated, "updated")
	add(report.Unchanged, "unchanged")
	add(report.Skipped, "skipped")
	add(report.Conflicts, "in conflict")
	add(report.InSync, "in sync")
	add(report.Different, "different")
	h.printf("  => %s: %s\n", report.Operation, strings.Join(counts, ", "))
	return err
}

func (h *host) listConflicts(ctx context.Context) error {
	for conflict, err := range h.channel.Conflicts(ctx) {
		if err != nil {
			return err
		}
		h.printf("  document %s, %s: in the %s, the %s's %s lost to %s\n",
			conflict.Locator.ID, conflict.Property, conflict.Operation, conflict.Loser, conflict.Lost, conflict.Kept)
	}
	return nil
}

func deleteIndex(ctx context.Context, server esapi.Transport, index string) error {
	response, err := esapi.IndicesDeleteRequest{Index: []string{index}}.Do(ctx, server)
	if err != nil {
		return err
	}
	return response.Body.Close()
}
