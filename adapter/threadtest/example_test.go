package threadtest_test

import (
	"context"
	"fmt"

	"github.com/esthread/esthread/adapter/threadtest"
	"github.com/esthread/esthread/mapping"
)

func ExampleCheckThread() {
	store := threadtest.NewStore() // A host puts its own store here.
	err := threadtest.CheckThread(context.Background(), threadtest.Host{
		Channel: "fleet",
		Thread:  store.Channel("fleet"),
		Put:     func(ctx context.Context, item mapping.Item) error { return store.Put(ctx, []mapping.Item{item}) },
		Delete:  func(ctx context.Context, id string) error { return store.Delete(ctx, id) },
	})
	fmt.Println(err)
	// Output: <nil>
}

func ExampleCheckLedger() {
	fmt.Println(threadtest.CheckLedger(context.Background(), threadtest.NewLedger()))
	// Output: <nil>
}
