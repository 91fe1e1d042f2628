package thread_test

import (
	"context"
	"fmt"
	"log"

	"github.com/esthread/esthread/adapter/thread"
	"github.com/esthread/esthread/adapter/threadtest"
	"github.com/esthread/esthread/mapping"
)

// Every change has a condition. Sent again, a create finds its own item in the way.
func ExampleThread() {
	var view thread.Thread = threadtest.NewStore().Channel("fleet") // A host has its own.
	ship := mapping.Item{ID: "x-wing", Shapes: []string{"starship"}, Properties: []byte(`{"crew":1}`)}
	ship.Owner = "fleet"
	for range 2 {
		results, err := view.Apply(context.Background(), thread.ApplyRequest{Changes: []thread.Change{{After: &ship}}})
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println("stale:", results[0].Outcome == thread.Stale)
	}
	// Output:
	// stale: false
	// stale: true
}

// The swaps of one call happen together or not at all.
func ExampleLedger() {
	ctx := context.Background()
	var ledger thread.Ledger = threadtest.NewLedger() // A host has its own.
	swapped, err := ledger.CompareAndSwap(ctx, []thread.Swap{
		{Key: "a", New: []byte("1")},
		{Key: "b", Old: []byte("not there"), New: []byte("2")},
	})
	if err != nil {
		log.Fatal(err)
	}
	values, err := ledger.Load(ctx, []string{"a"})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("swapped:", swapped, "a exists:", values[0] != nil)
	// Output: swapped: false a exists: false
}
