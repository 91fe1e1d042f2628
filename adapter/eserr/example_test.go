package eserr_test

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/esthread/esthread/adapter/eserr"
)

func Example() {
	// An operation would return this.
	err := fmt.Errorf("publish: %w", &eserr.ServerError{Operation: `search "ships"`, Status: http.StatusForbidden, Type: "security_exception"})

	if errors.Is(err, eserr.ErrForbidden) {
		fmt.Println("a privilege is missing")
	}
	if refusal, ok := errors.AsType[*eserr.ServerError](err); ok {
		fmt.Println(refusal.Status, refusal.Type)
	}
	// Output:
	// a privilege is missing
	// 403 security_exception
}
