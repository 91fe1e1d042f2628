package dump_test

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"os"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter/dump"
	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/adapter/esretry"
	"github.com/esthread/esthread/internal/releasetest"
	"github.com/esthread/esthread/internal/testkit/faultproxy"
	"github.com/esthread/esthread/internal/testkit/servertest"
)

type rig struct{ *servertest.Sandbox }

func newRig(t *testing.T) rig {
	t.Parallel()
	return rig{servertest.NewSandbox(t)}
}

func (r rig) options() dump.Options {
	return dump.Options{Transport: r.Proxy, Retry: &esretry.Policy{Retries: 2, Delay: time.Millisecond}}
}

func (r rig) dump(plain bool, names string) []byte {
	r.Helper()
	var file bytes.Buffer
	report, err := dump.Write(r.Context(), &file, dump.WriteOptions{Options: r.options(), Plain: plain, Indices: strings.Fields(r.Expand(names))})
	require.NoError(r, err)
	require.Empty(r, report.Warnings)
	return file.Bytes()
}

func (r rig) restore(file []byte, options dump.RestoreOptions) (dump.Report, error) {
	if options.Transport == nil {
		options.Options = r.options()
	}
	return dump.Restore(r.Context(), bytes.NewReader(file), options)
}

var ownedByTheServer = regexp.MustCompile(`"(uuid|creation_date)":"[^"]*",?`)

// state is all that the server tells of some indices and their documents.
func (r rig) state(names ...string) (all []string) {
	r.Helper()
	for _, name := range names {
		all = append(all, ownedByTheServer.ReplaceAllString(string(r.Do(http.MethodGet, "/"+name, "")), ""))
		r.Do(http.MethodPost, "/"+name+"/_refresh", "")
		for _, hit := range servertest.Search(r, r.Server, r.Expand("/"+name+"/_search?size=1000"), "") {
			all = append(all, hit.ID+" "+hit.Routing+" "+string(hit.Source))
		}
	}
	return all
}

func (r rig) isEmpty() bool {
	return strings.TrimSpace(string(r.Do(http.MethodGet, "/@*", ""))) == "{}"
}

func (r rig) fleet() {
	r.Do(http.MethodPut, "/@ships", `{"settings":{"number_of_shards":2,"refresh_interval":"1h","analysis":{"analyzer":{"own":{"tokenizer":"standard"}}}},
		"mappings":{"_meta":{"by":"<us>"},"properties":{"t":{"type":"text","analyzer":"own"},"free":{"type":"object","enabled":false}}},
		"aliases":{"@all":{"is_write_index":true},"@some":{"filter":{"term":{"t":"x"}},"routing":"1"}}}`)
	r.Do(http.MethodPut, "/@empty", `{"aliases":{"@all":{}}}`)
	r.Do(http.MethodPost, "/@ships/_bulk", `{"index":{"_id":"a/#?\""}}
{"t": "x",  "free":{"n":[1.10,-0,1E400,99926275868403174266],"s":"\ud800<"}}
{"index":{"_id":"twice","routing":"1"}}
{"t":"one"}
{"index":{"_id":"twice","routing":"4"}}
{"t":"other"}
`)
}

func TestIndicesComeBackExactly(t *testing.T) {
	r := newRig(t)
	r.fleet()
	file := r.dump(false, "@all")
	before := r.state("@ships", "@empty")
	require.Len(t, before, 5)
	r.Do(http.MethodDelete, "/@ships,@empty", "")

	// A pipe cannot be read twice.
	report, err := dump.Restore(t.Context(), io.MultiReader(bytes.NewReader(file)), dump.RestoreOptions{Options: r.options()})
	require.NoError(t, err)
	assert.Equal(t, dump.Report{Indices: []dump.Index{{Name: r.Expand("@empty")}, {Name: r.Expand("@ships"), Documents: 3}}}, report)
	assert.ElementsMatch(t, before, r.state("@ships", "@empty"))

	_, err = r.restore(file, dump.RestoreOptions{})
	require.ErrorContains(t, err, "exists, and is no unfinished restore")
}

func TestACopyBesideTheOriginalTakesNoAliasUnasked(t *testing.T) {
	r := newRig(t)
	r.fleet()
	file := r.dump(true, "@ships @empty")
	_, err := r.restore(file, dump.RestoreOptions{As: r.Expand("@again")})
	require.ErrorContains(t, err, "--only")

	report, err := r.restore(file, dump.RestoreOptions{As: r.Expand("@again"), Only: []string{r.Expand("@ships")}})
	require.NoError(t, err)
	require.Len(t, report.Warnings, 2)
	assert.Contains(t, string(r.Do(http.MethodGet, "/@again/_alias", "")), `"aliases":{}`)

	_, err = r.restore(file, dump.RestoreOptions{As: r.Expand("@joined"), Only: []string{r.Expand("@empty")}, JoinAliases: true})
	require.NoError(t, err)
	assert.Contains(t, string(r.Do(http.MethodGet, "/_alias/@all", "")), r.Expand("@joined"))
}

func TestAFileThatIsNotWholeTouchesNothing(t *testing.T) {
	r := newRig(t)
	r.fleet()
	packed, plain := r.dump(false, "@ships"), r.dump(true, "@ships")
	r.Do(http.MethodDelete, "/@ships,@empty", "")
	for _, whole := range [][]byte{packed, plain[:len(plain)-1]} {
		for length := 3; length < len(whole); length++ {
			_, err := r.restore(whole[:length], dump.RestoreOptions{})
			require.ErrorIs(t, err, eserr.ErrInvalid, length)
			if length > 20 {
				require.ErrorContains(t, err, "cut short", length)
			}
		}
	}
	lines := strings.SplitAfter(string(plain), "\n")
	for text, message := range map[string]string{
		lines[0] + lines[1] + lines[4]:                 "has 1 documents",
		lines[0] + "{\n" + strings.Join(lines[1:], ""): "line 2",
		string(plain) + string(plain):                  "line 6: it follows the dump's last line",
		lines[1]:                                       "this is no dump",
		`{"esthreadDump":2,"indices":7}`:               eserr.ErrNewerFormat.Error(),
	} {
		_, err := r.restore([]byte(text), dump.RestoreOptions{})
		require.ErrorContains(t, err, message)
	}
	assert.True(t, r.isEmpty())
}

func TestARestoreResumesWhereverItIsCutOff(t *testing.T) {
	r := newRig(t)
	r.Do(http.MethodPut, "/@ships", `{"aliases":{"@all":{}}}`)
	r.Fill("@ships", 120)
	file, before := r.dump(true, "@ships"), r.state("@ships")
	r.Do(http.MethodDelete, "/@ships", "")

	options := dump.RestoreOptions{Options: r.options()}
	options.BatchSize = 1
	var resumed []int64
	// Each try gets one request further that is not a bulk, whose reply is then lost.
	for lost := int32(1); ; lost++ {
		ctx, kill := context.WithCancel(t.Context())
		var steps atomic.Int32
		r.Proxy.SetHook(func(call *faultproxy.Call) {
			if call.Method != http.MethodGet && call.Method != http.MethodHead && !call.Is(http.MethodPost, "_bulk") && steps.Add(1) == lost {
				call.Forward()
				kill()
			}
		})
		report, err := dump.Restore(ctx, bytes.NewReader(file), options)
		resumed = append(resumed, report.Indices[0].Resumed)
		if kill(); err == nil || !strings.Contains(string(r.Do(http.MethodGet, "/@ships/_alias", "")), "esthread-restoring") {
			break
		}
		require.ErrorIs(t, err, context.Canceled)
		require.NotContains(t, string(r.Do(http.MethodGet, "/@ships/_alias", "")), r.Expand("@all"))
		_, err = dump.Write(t.Context(), io.Discard, dump.WriteOptions{Options: r.options(), Indices: []string{r.Expand("@ships")}})
		require.ErrorContains(t, err, "is unfinished")
	}
	assert.Equal(t, []int64{0, 0, 100, 120}, resumed[:4])
	assert.ElementsMatch(t, before, r.state("@ships"))
}

func TestEachRequestMayBeSentTwice(t *testing.T) {
	r := newRig(t)
	r.fleet()
	file := r.dump(true, "@all")
	before := r.state("@ships", "@empty")
	r.Do(http.MethodDelete, "/@ships,@empty", "")
	r.Proxy.SetHook(func(call *faultproxy.Call) { call.Forward(); call.Forward() })
	_, err := r.restore(file, dump.RestoreOptions{})
	require.NoError(t, err)
	assert.ElementsMatch(t, before, r.state("@ships", "@empty"))
}

func TestARefusedOrLostDocumentKeepsTheAliasesBack(t *testing.T) {
	r := newRig(t)
	r.Do(http.MethodPut, "/@ships", `{"aliases":{"@all":{}}}`)
	r.Fill("@ships", 3)
	file := r.dump(true, "@ships")
	r.Do(http.MethodDelete, "/@ships", "")

	report, err := r.restore(bytes.Replace(file, []byte(`{"n":1}`), []byte(`{"n":"x"}`), 1), dump.RestoreOptions{})
	require.ErrorIs(t, err, eserr.ErrPartial)
	assert.Equal(t, []dump.Index{{Name: r.Expand("@ships"), Documents: 2, Failed: 1}}, report.Indices)
	r.Proxy.SetHook(func(call *faultproxy.Call) {
		if call.Is(http.MethodPost, "_refresh") {
			r.Remove("@ships/0")
		}
	})
	_, err = r.restore(file, dump.RestoreOptions{})
	require.ErrorContains(t, err, "has 2 documents, and the dump 3")
	require.NotContains(t, string(r.Do(http.MethodGet, "/@ships/_alias", "")), r.Expand("@all"))

	r.Proxy.SetHook(nil)
	_, err = r.restore(file, dump.RestoreOptions{})
	require.NoError(t, err)
	assert.Len(t, r.Documents("@all"), 3)
}

func TestNoPipelineRunsAgainOnARestore(t *testing.T) {
	r := newRig(t)
	servertest.MakePipeline(t, r.Server, r.Expand("@mark"), `{"append":{"field":"marks","value":"x"}}`)
	r.Do(http.MethodPut, "/@ships", `{"settings":{"default_pipeline":"@mark","final_pipeline":"@mark"}}`)
	r.Put("@ships/1", `{}`)
	file, before := r.dump(true, "@ships"), r.state("@ships")
	r.Do(http.MethodDelete, "/@ships", "")
	report, err := r.restore(file, dump.RestoreOptions{})
	require.NoError(t, err)
	assert.Empty(t, report.Warnings)
	assert.Equal(t, before, r.state("@ships"))
}

func TestWhatADumpCannotHoldIsTold(t *testing.T) {
	r := newRig(t)
	r.Do(http.MethodPut, "/@bare", `{"mappings":{"_source":{"enabled":false}}}`)
	r.Do(http.MethodPut, "/@partial", `{"mappings":{"_source":{"excludes":["a"]}}}`)
	write := func(name string) (dump.Report, error) {
		return dump.Write(t.Context(), io.Discard, dump.WriteOptions{Options: r.options(), Indices: []string{r.Expand(name)}})
	}
	_, err := write("@bare")
	require.ErrorContains(t, err, "keeps no _source")
	_, err = write("@none")
	require.ErrorIs(t, err, eserr.ErrIndexNotFound)
	report, err := write("@partial")
	require.NoError(t, err)
	assert.Contains(t, report.Warnings[0], "keeps some fields out of _source")
}

// The file is never edited: every later release must restore it.
func TestVersion1IsRestored(t *testing.T) {
	r := newRig(t)
	file, err := os.ReadFile("testdata/version1.ndjson")
	require.NoError(t, err)
	report, err := r.restore([]byte(r.Expand(string(file))), dump.RestoreOptions{})
	require.NoError(t, err)
	assert.Empty(t, report.Warnings)
	assert.Equal(t, map[string]string{"1": `{"crew": 1.10}`, "2": `{"crew":9007199254740993}`}, r.Documents("@all"))
	assert.Contains(t, string(r.Do(http.MethodGet, "/@ships/_doc/2?routing=r", "")), `"_routing":"r"`)

	unstable := regexp.MustCompile(`"(id|created|esthreadDumpEnd)":"[^"]*"`)
	assert.ElementsMatch(t, strings.Split(unstable.ReplaceAllString(r.Expand(string(file)), ""), "\n"),
		strings.Split(unstable.ReplaceAllString(string(r.dump(true, "@ships")), ""), "\n"))
}

func TestTheManualsFileIsRestored(t *testing.T) {
	r := newRig(t)
	for _, snippet := range releasetest.Snippets(t, "json") {
		if snippet.Page == "docs/dump.md" {
			_, err := r.restore([]byte(r.Expand(strings.NewReplacer("ships", "@ships", "fleet", "@fleet").Replace(snippet.Text))), dump.RestoreOptions{})
			require.NoError(t, err)
		}
	}
	assert.Equal(t, map[string]string{"12": `{"crew":1}`}, r.Documents("@fleet"))
}
