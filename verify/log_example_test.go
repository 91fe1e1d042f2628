package verify_test

import (
	"context"
	"log"
	"os"

	"github.com/esthread/esthread/verify"
)

func ExampleNewJSONLog() {
	// A channel makes these calls, given the log in a request.
	err := verify.NewJSONLog(os.Stdout).Write(context.Background(), []verify.Entry{{
		Operation: "refresh", Outcome: verify.Deleted, Written: verify.Index, Document: []byte(`{"cost": 1.10}`),
	}})
	if err != nil {
		log.Fatal(err)
	}
	// Output: {"format":1,"operation":"refresh","outcome":"deleted","written":"index","document":{"cost":1.10}}
}
