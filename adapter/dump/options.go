package dump

import (
	"cmp"
	"fmt"
	"log/slog"
	"time"

	"github.com/elastic/go-elasticsearch/v8/esapi"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/adapter/esretry"
	"github.com/esthread/esthread/internal/es/retry"
	"github.com/esthread/esthread/internal/es/wire"
)

// Options holds what both a dump and a restore take. Only Transport is required.
type Options struct {
	Transport esapi.Transport
	// Retry is esretry.Default when nil.
	Retry *esretry.Policy
	// SilenceLimit is how long the server may send nothing. Zero means 45 seconds, or two minutes for a write.
	SilenceLimit time.Duration
	// BatchSize is the most documents in a request. Zero means 1000.
	BatchSize int
	// OnProgress, unless nil, is told how many documents are done, and how many there are.
	OnProgress func(done, total int64)
	// Logger is told of long waits. Nil means [slog.Default].
	Logger *slog.Logger

	_ [0]func()
}

// Report is the account of a dump or a restore. After a failure it holds what was done until then.
type Report struct {
	Indices []Index `json:"indices"`
	// Warnings say what is not as in the original.
	Warnings []string `json:"warnings,omitzero"`
	// Failures has the first hundred documents that the server refused.
	Failures []string `json:"failures,omitzero"`

	_ [0]func()
}

// Index is what became of one index.
type Index struct {
	Name      string `json:"name"`
	Documents int64  `json:"documents"`
	// Resumed is how many of the documents an earlier restore had written.
	Resumed int64 `json:"resumed,omitzero"`
	Failed  int64 `json:"failed,omitzero"`

	_ [0]func()
}

func (r *Report) warnf(format string, arguments ...any) {
	r.Warnings = append(r.Warnings, fmt.Sprintf(format, arguments...))
}

func invalid(format string, arguments ...any) error {
	return fmt.Errorf("%w: %w", eserr.ErrInvalid, fmt.Errorf(format, arguments...))
}

// connect fills in the defaults, and gives a client for all but the documents.
func (o *Options) connect() (*wire.Client, error) {
	switch fault := retry.Fault(o.Retry, 0, 0); {
	case o.Transport == nil:
		return nil, invalid("a Transport is required")
	case fault != "":
		return nil, invalid("%s", fault)
	}
	o.Retry, o.Logger = cmp.Or(o.Retry, esretry.Default()), cmp.Or(o.Logger, slog.Default())
	return &wire.Client{
		Transport: wire.Watch(o.Transport, wire.Patience{Silence: o.SilenceLimit, Logger: o.Logger}),
		Retry:     retry.From(o.Retry, 0, 0, 0),
	}, nil
}

// progressStep is how many documents go by between two calls of OnProgress.
const progressStep = 1000

func (o *Options) tell(done, total int64) {
	if o.OnProgress != nil && (done%progressStep == 0 || done == total) {
		o.OnProgress(done, total)
	}
}
