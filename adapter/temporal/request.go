package temporal

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"

	"github.com/esthread/esthread/adapter"
	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/engine"
)

const (
	defaultParallel = 64
	mostParallel    = 1000
	defaultAttempts = 20
	mostAttempts    = 1_000_000
)

// Request is a workflow's input, and so stands in its history. Channel and Operation are required.
type Request struct {
	// Channel is the name of a channel that the workers have.
	Channel   string            `json:"channel"`
	Operation adapter.Operation `json:"operation"`

	// IDs limits the run to these items. Nil means every item, and an empty list that is not nil is refused.
	// Set it with [Request.On].
	IDs []string `json:"ids,omitzero"`
	// These are as in the options of package adapter. One that the operation lacks is refused.
	Overwrite       bool `json:"overwrite,omitzero"`
	Merge           bool `json:"merge,omitzero"`
	All             bool `json:"all,omitzero"`
	Orphans         bool `json:"orphans,omitzero"`
	DryRun          bool `json:"dryRun,omitzero"`
	AllowMassDelete bool `json:"allowMassDelete,omitzero"`
	Full            bool `json:"full,omitzero"`

	// Parallel is how many parts are out at a time, on all workers. Zero means 64, and the most is 1000.
	Parallel int `json:"parallel,omitzero"`
	// Attempts is how often a step is tried. A lost or stopped worker costs one. Zero means 20.
	Attempts int `json:"attempts,omitzero"`

	_ [0]func()
}

// On limits the request to these items. With no id it is refused, and never taken for every item.
func (r Request) On(ids ...string) Request {
	r.IDs = append([]string{}, ids...)
	return r
}

// UnmarshalJSON refuses an unknown key. To pass over a mistyped option, or a later release's, would run
// more than was asked for.
func (r *Request) UnmarshalJSON(text []byte) error {
	type fields Request
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode((*fields)(r)); err != nil {
		return fmt.Errorf("%w: the request: %w", eserr.ErrInvalid, err)
	}
	return nil
}

func (r Request) parallel() int { return cmp.Or(r.Parallel, defaultParallel) }

func (r Request) attempts() int32 { return int32(cmp.Or(r.Attempts, defaultAttempts)) }

func (r Request) forEngine() engine.Request {
	return engine.Request{
		Operation: r.Operation, IDs: r.IDs, Overwrite: r.Overwrite, Merge: r.Merge, All: r.All, Orphans: r.Orphans,
		DryRun: r.DryRun, AllowMassDelete: r.AllowMassDelete, Full: r.Full,
	}
}

func (r Request) check() error {
	syncs := r.Operation == adapter.Publish || r.Operation == adapter.Refresh || r.Operation == adapter.SoftRefresh
	var fault string
	switch {
	case r.Channel == "":
		fault = "the request names no channel"
	case !syncs && r.Operation != adapter.Verify && r.Operation != adapter.Reset:
		fault = fmt.Sprintf("the operation is publish, refresh, soft-refresh, verify or reset, not %q", r.Operation)
	case r.Overwrite && r.Operation != adapter.Publish:
		fault = "only a publish has Overwrite"
	case r.Merge && r.Operation != adapter.SoftRefresh:
		fault = "only a soft refresh can merge"
	case r.All && r.Operation != adapter.Reset:
		fault = "only a reset has All"
	case r.Orphans && r.Operation != adapter.Reset:
		fault = "only a reset has Orphans"
	case r.DryRun && r.Operation == adapter.Verify:
		fault = "verify changes nothing, and has no dry run"
	case (r.AllowMassDelete || r.Full) && !syncs:
		fault = "only a publish or a refresh has AllowMassDelete and Full"
	case r.Parallel < 0 || r.Parallel > mostParallel:
		fault = fmt.Sprintf("Parallel is %d, and must be from 1 to %d", r.Parallel, mostParallel)
	case r.Attempts < 0 || r.Attempts > mostAttempts:
		fault = fmt.Sprintf("Attempts is %d, and must be from 1 to %d", r.Attempts, mostAttempts)
	default:
		return nil
	}
	return fmt.Errorf("%w: %s", eserr.ErrInvalid, fault)
}

func checkSequence(requests []Request) error {
	if len(requests) == 0 {
		return fmt.Errorf("%w: a sync needs a request", eserr.ErrInvalid)
	}
	for _, request := range requests {
		if err := request.check(); err != nil {
			return err
		}
	}
	return nil
}
