package storetest_test

import (
	"context"
	"database/sql"
	"fmt"
	"log"

	_ "modernc.org/sqlite"

	"github.com/esthread/esthread/sink/commitlog"
	"github.com/esthread/esthread/sink/commitlog/storetest"
)

func ExampleCheckStore() {
	ctx := context.Background()
	db, err := sql.Open("sqlite", ":memory:")
	if err != nil {
		log.Fatal(err)
	}
	db.SetMaxOpenConns(1)
	store, err := commitlog.OpenSQLite(ctx, db, commitlog.SQLConfig{}) // A host puts its own store here.
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(storetest.CheckStore(ctx, storetest.Host{Store: store, DB: db}), db.Close())
	// Output: <nil> <nil>
}
