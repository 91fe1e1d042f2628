//go:build unix

package followtest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter"
	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/lists"
	"github.com/esthread/esthread/internal/testkit/servertest"
	"github.com/esthread/esthread/internal/testkit/testworld"
)

// glance is the time in which a follower mends a write that was not its own: 11 s, and some to spare.
const glance = 20 * time.Second

type row = map[string]any

func (w *world) rows(query string) (all []row) {
	rows, err := w.db.QueryContext(w.t.Context(), query)
	require.NoError(w.t, err)
	defer rows.Close()
	names, err := rows.Columns()
	require.NoError(w.t, err)
	for rows.Next() {
		cells := lists.Map(names, func(string) any { return new(any) })
		require.NoError(w.t, rows.Scan(cells...))
		r := row{}
		for i, name := range names {
			r[name] = *cells[i].(*any)
		}
		all = append(all, r)
	}
	require.NoError(w.t, rows.Err())
	return all
}

// describe is a document as one line, with its fields in order.
func (w *world) describe(id, routing string, fields row) string {
	source, err := json.Marshal(fields)
	require.NoError(w.t, err)
	return fmt.Sprintf("%s (routing %q) %s", id, routing, source)
}

// expected puts the documents together from plain rows, without the view's query.
func (w *world) expected() (documents []string) {
	variantsOf, tagsOf := map[any][]row{}, map[any][]any{}
	for _, v := range w.rows("SELECT * FROM variants ORDER BY id") {
		variantsOf[v["product_id"]] = append(variantsOf[v["product_id"]], row{"sku": v["sku"], "stock": v["stock"]})
	}
	for _, t := range w.rows("SELECT product_id, name FROM product_tags JOIN tags ON id = tag_id ORDER BY id") {
		tagsOf[t["product_id"]] = append(tagsOf[t["product_id"]], t["name"])
	}
	for _, p := range w.rows("SELECT products.*, name AS category FROM products JOIN categories ON categories.id = category_id WHERE hidden = 0") {
		p["variants"], p["tags"] = variantsOf[p["id"]], tagsOf[p["id"]]
		routing := ""
		if w.Routed {
			routing = fmt.Sprint(p["category_id"])
		}
		documents = append(documents, w.describe(fmt.Sprint(p["id"]), routing, p))
	}
	require.Greater(w.t, len(documents), products/3, "the load has emptied the shop")
	return documents
}

// differences searches once, and refreshes nothing.
func (w *world) differences(expected []string) (lines []string) {
	wanted := lists.Set(expected)
	for _, hit := range servertest.Search(w.t, w.server, "/"+w.Index+"/_search", `{"size":10000}`) {
		var fields row
		require.NoError(w.t, json.Unmarshal(hit.Source, &fields))
		found := w.describe(hit.ID, hit.Routing, fields)
		if !wanted[found] {
			lines = append(lines, found+" is only in the index")
		}
		delete(wanted, found)
	}
	for missing := range wanted {
		lines = append(lines, missing+" is only in the tables")
	}
	slices.Sort(lines)
	return lines
}

func (w *world) wait() error {
	ctx, cancel := context.WithTimeout(w.t.Context(), testworld.Patience)
	defer cancel()
	for {
		// On a busy machine, a process can take longer to start than a wait allows.
		if err := w.channel.Wait(ctx, adapter.WaitOptions{}); !errors.Is(err, eserr.ErrNotFollowed) {
			return err
		}
	}
}

// settle looks twice: at what the wait has made searchable, and at any write that it has not.
func (w *world) settle(expected []string) []string {
	if err := w.wait(); err != nil {
		return []string{"the wait failed: " + err.Error()}
	}
	if differences := w.differences(expected); len(differences) > 0 {
		return differences
	}
	w.server.Do(w.t, http.MethodPost, "/"+w.Index+"/_refresh", "")
	return w.differences(expected)
}

// check demands that the index equals the tables as soon as a wait returns. Only after a pause may it take longer.
func (w *world) check() {
	if w.heldWrite != nil {
		require.NoError(w.t, w.wait())
		w.heldWrite()
		w.heldWrite = nil
	}
	expected := w.expected()
	differences := w.settle(expected)
	if len(differences) > 0 && w.lateWrite {
		for deadline := time.Now().Add(glance); len(differences) > 0 && time.Now().Before(deadline); differences = w.settle(expected) {
			time.Sleep(500 * time.Millisecond)
		}
		w.count("checks: held up by a late write")
	}
	compared := w.listings.Swap(0) > 0
	if len(differences) > 0 {
		w.t.Fatalf("since the last check (with a full comparison: %t):\n%s\n\n%d differences:\n%s", compared,
			strings.Join(w.history, "\n"), len(differences), strings.Join(differences[:min(len(differences), 20)], "\n"))
	}
	if compared {
		w.count("checks: after a full comparison")
	} else {
		w.count(byFeedAlone)
	}
	w.history, w.lateWrite = nil, false
}

const byFeedAlone = "checks: with no full comparison since the last"
