// Package pgtest gives a test an empty database on a real PostgreSQL.
//
// The server is the one that ESTHREAD_TEST_POSTGRES_URL names. Without it, each test process starts
// its own on loopback, which ends with that process however the process ends.
package pgtest

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"sync"
	"testing"

	_ "github.com/jackc/pgx/v5/stdlib" // Registers the driver "pgx".

	"github.com/esthread/esthread/internal/testenv"
)

const urlVariable = "ESTHREAD_TEST_POSTGRES_URL"

var (
	quickServer   = sync.OnceValues(func() (*url.URL, error) { return serverURL(false) })
	durableServer = sync.OnceValues(func() (*url.URL, error) { return serverURL(true) })
)

func serverURL(durable bool) (*url.URL, error) {
	given := testenv.Setting(urlVariable)
	if given == "" {
		return start(context.Background(), durable)
	}
	address, err := url.Parse(given)
	if err != nil || !strings.HasPrefix(address.Scheme, "postgres") {
		return nil, errors.New(urlVariable + " is not a postgres:// URL")
	}
	return address, nil
}

// URL makes an empty database, which is dropped when the test ends, and returns its URL for the
// driver "pgx".
func URL(t testing.TB) string {
	t.Helper()
	address, drop, err := create(t.Context(), quickServer)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := drop(); err != nil {
			t.Errorf("drop the PostgreSQL database: %v", err)
		}
	})
	return address
}

// Durable is [URL] for a benchmark, on a server that syncs its commits and allows logical decoding.
func Durable(ctx context.Context) (address string, drop func() error, err error) {
	return create(ctx, durableServer)
}

func create(ctx context.Context, find func() (*url.URL, error)) (address string, drop func() error, err error) {
	server, err := find()
	if err != nil {
		return "", nil, fmt.Errorf("no PostgreSQL to test on: %w", err)
	}
	name := "esthread_" + strings.ToLower(rand.Text())
	if err := run(ctx, server, "CREATE DATABASE "+name); err != nil {
		return "", nil, fmt.Errorf("create a PostgreSQL database: %w", err)
	}
	database := *server
	database.Path = "/" + name
	return database.String(), func() error {
		return run(context.WithoutCancel(ctx), server, "DROP DATABASE "+name+" WITH (FORCE)")
	}, nil
}

// Open is [URL] with a pool that is closed when the test ends.
func Open(t testing.TB) *sql.DB {
	t.Helper()
	db, err := sql.Open("pgx", URL(t))
	if err != nil {
		t.Fatalf("open the PostgreSQL database: %v", err)
	}
	t.Cleanup(func() { _ = db.Close() })
	return db
}

func run(ctx context.Context, server *url.URL, statement string) error {
	db, err := sql.Open("pgx", server.String())
	if err != nil {
		return err
	}
	_, err = db.ExecContext(ctx, statement)
	return errors.Join(err, db.Close())
}
