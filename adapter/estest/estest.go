// Package estest gives a test a real server.
package estest

import (
	"os"
	"testing"
)

// Start returns the server that the tests of a run share.
func Start(t testing.TB) *Server {
	t.Helper()
	address := os.Getenv("ESTHREAD_TEST_URL")
	if address == "" {
		t.Fatal("estest: set ESTHREAD_TEST_URL")
	}
	server, err := newServer(address)
	if err != nil {
		t.Fatalf("estest: %v", err)
	}
	return server
}
