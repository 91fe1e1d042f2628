package releasetest

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

const (
	mainModule     = "github.com/esthread/esthread"
	temporalFolder = "adapter/temporal"
	temporalModule = mainModule + "/" + temporalFolder
)

// givenOnPage declares what each page's snippets take for granted, beside ctx.
var givenOnPage = map[string]string{
	"docs/commit-log.md":               "var (db *sql.DB; transport esapi.Transport; id string; document []byte)",
	"docs/control-and-relations.md":    "var client esapi.Transport",
	"docs/guides/index-your-tables.md": "var (client esapi.Transport; db *sql.DB; ledger *sqlstore.Ledger; channel *adapter.Channel)",
	"docs/guides/read-and-write.md":    "var (client esapi.Transport; documents map[string]json.RawMessage)",
	"docs/guides/sync-both-ways.md":    "var (client esapi.Transport; db *sql.DB; channel *adapter.Channel)",
	// Amazon's SDK is no dependency, so this stands for what the page uses of it.
	"docs/connecting.md": `var client esapi.Transport
		type awsCredentials struct{}
		var config struct {
			LoadDefaultConfig func(context.Context) (struct {
				Region      string
				Credentials interface{ Retrieve(context.Context) (awsCredentials, error) }
			}, error)
		}
		var v4 struct {
			NewSigner func() interface {
				SignHTTP(context.Context, awsCredentials, *http.Request, string, string, string, time.Time) error
			}
		}`,
	"docs/csv.md":                     "var (file *os.File; client *sink.Client)",
	"docs/guides/copy-and-compare.md": "var (client esapi.Transport; ledger *sqlstore.Ledger)",
	"docs/guides/change-a-mapping.md": "var channel *adapter.Channel",
	"docs/guides/your-own-store.md": `var openEmptyLedger func(*testing.T) thread.Ledger
		var openEmptyStore func(*testing.T) interface {
			View(channel string) thread.Thread
			Put(context.Context, mapping.Item) error
			Delete(ctx context.Context, id string) error
		}`,
	"docs/item-log.md": "var channel *adapter.Channel",
	"docs/sink.md":     "var (transport esapi.Transport; client *sink.Client; item sink.Item; settings buffer.Settings; report func(sink.Item, error))",
	"docs/source.md":   "type Ship struct{}; var (client esapi.Transport; use func(Ship); reader *source.Reader; since source.Checkpoint)",
	"docs/testing.md":  "var t *testing.T",
}

func TestGoSnippetsCompile(t *testing.T) {
	packages := []string{"context", "crypto/sha256", "net/http", "database/sql", "encoding/json", "errors", "fmt", "log", "os", "testing", "time", "github.com/elastic/go-elasticsearch/v8/esapi"}
	for _, folder := range []string{
		"adapter", "adapter/connect", "adapter/dump", "adapter/eserr", "adapter/esretry", "adapter/estest", "adapter/sqlstore", "adapter/sqlview", "adapter/thread", "adapter/threadtest",
		"control", "mapping", "mapping/records", "relations", "sink", "sink/buffer", "sink/commitlog", "source", "verify",
	} {
		packages = append(packages, mainModule+"/"+folder)
	}
	checker := NewTypeChecker(t, packages...)
	for _, snippet := range Snippets(t, "go") {
		if snippet.Page == "README.md" {
			assert.Equal(t, read(t, "examples/live/main.go"), snippet.Text)
		} else if snippet.Page != "docs/temporal.md" { // Its own module checks that page.
			assert.NoError(t, checker.Check(snippet, "var ctx context.Context\n"+givenOnPage[snippet.Page]))
		}
	}

	for text, fault := range map[string]string{
		"adapter.Open()":                     "undefined: adapter.Open",
		"c := adapter.Config{Title: 1}":      "unknown field Title",
		"c := adapter.Config{Name: 1}":       "cannot use 1",
		"func f() { adapter.New(ctx) }":      "undefined: ctx",
		"c := adapter.New(adapter.Config{})": "assignment mismatch",
		"func f() { ... }":                   "expected",
	} {
		err := checker.Check(Snippet{Page: "page.md", Line: 7, Text: text + "\n"}, "")
		assert.ErrorContains(t, err, fault)
		assert.ErrorContains(t, err, "page.md:7")
	}
}
