// Package bridge lets adapter/temporal reach a channel's engine, which package adapter does not export.
package bridge

import (
	"context"
	"time"

	"github.com/esthread/esthread/internal/engine"
	"github.com/esthread/esthread/verify"
)

// Adapter is what package adapter lends. That package imports this one, so its types are parameters.
type Adapter[Channel, Report any] struct {
	// Config gives a channel's settings, with an item log that may be nil.
	Config func(channel Channel, log verify.Log) engine.Config
	// Check refuses a request that the channel cannot carry out.
	Check func(channel Channel, request engine.Request) error
	// Report gives the account of a run that has ended, and records it in the channel's telemetry. The
	// run was canceled if ctx has ended.
	Report func(ctx context.Context, channel Channel, request engine.Request, started time.Time, result engine.Result, err error) Report
}

var lent any

// Lend is called once, as package adapter is initialised.
func Lend[Channel, Report any](adapter Adapter[Channel, Report]) { lent = adapter }

// Borrow returns what was lent.
func Borrow[Channel, Report any]() Adapter[Channel, Report] { return lent.(Adapter[Channel, Report]) }
