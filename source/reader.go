package source

import (
	"cmp"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"time"

	"github.com/elastic/go-elasticsearch/v8/esapi"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/adapter/esretry"
	"github.com/esthread/esthread/internal/es/retry"
	"github.com/esthread/esthread/internal/es/wire"
)

const (
	defaultKeepAlive  = time.Minute
	defaultRetryDelay = 2 * time.Second
	defaultPageSize   = 1000
	longestKeepAlive  = 24 * time.Hour
)

// Hit is one document. It stays valid for as long as it is kept, but its raw values share the memory
// of their whole page: clone those that are to outlive their neighbours.
type Hit struct {
	// Index is the concrete index. Routing is empty unless the document was stored with one.
	Index, ID, Routing string
	// Type is the mapping type on Elasticsearch 6.8, and empty on any later server.
	Type string
	// Source holds the bytes that were stored, except that a comment in them is blanked. A source
	// filter makes the server encode them anew. It is nil only if the request asked for none.
	Source json.RawMessage
	// SeqNo and PrimaryTerm are the document's version. Where an index has no sequence numbers,
	// SeqNo is negative.
	SeqNo, PrimaryTerm int64
	// Fields and Highlight are those members of the hit, if the request asked for them.
	Fields, Highlight json.RawMessage

	_ [0]func()
}

// Config sets up a [Reader]. Only Transport is required.
type Config struct {
	Transport esapi.Transport
	// Options sees each request before it is sent, and can set its headers. Its error is not retried.
	// It is called from several goroutines.
	Options func(*http.Request) error
	// Retry says how a failed request is tried again. Nil means five times, after a first pause of 2 s.
	Retry *esretry.Policy
	// Deprecated: Use Retry. Here zero means five retries, and a negative number none.
	Retries int
	// Deprecated: Use Retry.
	RetryDelay time.Duration
	// SilenceLimit is how long the server may send nothing before a request is given up and tried
	// again. The wait for a reply to begin doubles with each such try. Zero means 45 seconds.
	SilenceLimit time.Duration
	// KeepAlive is how long the server keeps an unused search context. Zero means a minute.
	KeepAlive time.Duration
	// PageSize is the most hits in a page. Zero means the request's "size", or else 1000. Pages
	// start small, and stay near 8 MiB.
	PageSize int
	// MaxReplyBytes limits one reply. Zero means 256 MiB.
	MaxReplyBytes int64
	// Scroll pages by scroll instead of point in time. A page that is lost then ends the read.
	Scroll bool
	// Logger is told when a read takes a slower path, or waits long. Nil means [slog.Default].
	Logger *slog.Logger

	_ [0]func()
}

// Reader gives the parts that a [Source] is made of: partitions, pages with cursors, checkpoints and
// listings. It holds nothing that needs closing, and is safe for concurrent use.
type Reader struct {
	client    *wire.Client
	keepAlive time.Duration
	pageSize  int
	scroll    bool
	logger    *slog.Logger
	telemetry telemetry
}

// NewReader checks the configuration. It sends no request.
func NewReader(config Config) (*Reader, error) {
	if config.Transport == nil {
		return nil, invalid("a reader needs a transport")
	}
	if err := config.check(); err != nil {
		return nil, err
	}
	transport := config.Transport
	if config.Options != nil {
		transport = optionsTransport{transport, config.Options}
	}
	logger := cmp.Or(config.Logger, slog.Default())
	return &Reader{
		client: &wire.Client{
			Transport: wire.Watch(transport, wire.Patience{Silence: config.SilenceLimit, Logger: logger}),
			Retry:     retry.From(config.Retry, config.Retries, config.RetryDelay, defaultRetryDelay),
			MaxReply:  config.MaxReplyBytes,
		},
		keepAlive: cmp.Or(config.KeepAlive, defaultKeepAlive),
		pageSize:  config.PageSize,
		scroll:    config.Scroll,
		logger:    logger,
		telemetry: newTelemetry(),
	}, nil
}

func (c Config) check() error {
	switch fault := retry.Fault(c.Retry, c.Retries, c.RetryDelay); {
	case fault != "":
		return invalid("%s", fault)
	case c.KeepAlive != 0 && (c.KeepAlive < time.Millisecond || c.KeepAlive > longestKeepAlive):
		return invalid("the keep-alive is %v, and must be from 1ms to 24h", c.KeepAlive)
	case c.RetryDelay < 0:
		return invalid("the retry delay is negative: %v", c.RetryDelay)
	case c.SilenceLimit < 0:
		return invalid("the limit on silence is negative: %v", c.SilenceLimit)
	case c.PageSize < 0:
		return invalid("the page size is negative: %d", c.PageSize)
	case c.MaxReplyBytes < 0:
		return invalid("the limit on a reply is negative: %d", c.MaxReplyBytes)
	}
	return nil
}

func invalid(format string, args ...any) error {
	return fmt.Errorf("%w: %s", eserr.ErrInvalid, fmt.Sprintf(format, args...))
}

type optionsTransport struct {
	next    esapi.Transport
	options func(*http.Request) error
}

func (t optionsTransport) Perform(request *http.Request) (*http.Response, error) {
	if err := guard(func() error { return t.options(request) }); err != nil {
		return nil, fmt.Errorf("%w: options of the request: %w", eserr.ErrInvalid, err)
	}
	return t.next.Perform(request)
}

// guard turns a panic in the host's code into an error: on our goroutines it could not recover it.
func guard(call func() error) (err error) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case error:
			err = fmt.Errorf("panic: %w", cause)
		default:
			err = fmt.Errorf("panic: %v", cause)
		}
	}()
	return call()
}
