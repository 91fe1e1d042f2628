// Package shop is the host of the live suites: its tables, its documents and a load of changes.
package shop

import (
	"context"
	"database/sql"
	_ "embed"
	"fmt"
	"strconv"
	"strings"

	"github.com/esthread/esthread/internal/bench/task"
)

var (
	// Documents is the query that gives a row for each document.
	//go:embed documents.sql
	Documents string
	// Changes is a script for pgbench.
	//go:embed changes.pgbench
	Changes string
	// Mappings are those of every contender's index.
	//go:embed mappings.json
	Mappings string
	// PGSyncNodes is Documents in PGSync's terms.
	//go:embed pgsync.json
	PGSyncNodes string

	//go:embed schema.sql
	schema string
	//go:embed extras.sql
	extras string
)

// Settings are those of every contender's index. Unless the interval is given, an index that nobody searches stops refreshing.
var Settings = fmt.Sprintf(`{"number_of_shards":%d,"number_of_replicas":0,"refresh_interval":"1s"}`, task.Shards)

// Index is the body of a request that creates one.
var Index = fmt.Sprintf(`{"settings":%s,"mappings":%s}`, Settings, Mappings)

// Tables are those that Documents reads.
var Tables = []string{"products", "variants", "product_tags", "categories", "tags"}

// Rename changes one row, and with it the document of every second product.
const Rename = "UPDATE tags SET name = name || ' again' WHERE id = 5001"

// Probes is the number of further products, which only the measurement of lag changes.
const Probes = 100

// ProbeID is the product that the nth probe changes.
func ProbeID(products, n int) int { return 3*products + n%Probes }

// Create makes and fills the tables, and leaves the server no work to do during a measurement.
func Create(ctx context.Context, db *sql.DB, products int) error {
	sizes := strings.NewReplacer(":products", strconv.Itoa(products), ":probes", strconv.Itoa(Probes))
	for _, script := range []string{schema, extras, "VACUUM ANALYZE", "CHECKPOINT"} {
		if _, err := db.ExecContext(ctx, sizes.Replace(script)); err != nil {
			return err
		}
	}
	return nil
}
