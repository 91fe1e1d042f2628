// Package engine is what adapter/temporal may use of internal/sync. A host can build an older release of
// that module against this one, so these names, as api/temporal-internals.txt lists them, never change.
package engine

import (
	"github.com/esthread/esthread/internal/sync/plan"
	"github.com/esthread/esthread/internal/sync/report"
	"github.com/esthread/esthread/internal/sync/shared"
)

// The settings and the request.
type (
	Config    = plan.Config
	Operation = plan.Operation
	Request   = plan.Request
	Stage     = plan.Stage
)

// The account of a run.
type (
	Counts = report.Counts
	Result = report.Result
)

// A run across processes.
type (
	Shared  = shared.Shared
	Turn    = shared.Turn
	Attempt = shared.Attempt
	Beat    = shared.Beat
)
