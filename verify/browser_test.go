package verify

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/mapping"
)

// browser is one tab of a headless Chromium, driven over the DevTools protocol on a pair of pipes.
type browser struct {
	commands io.Writer
	replies  *bufio.Reader
	session  string
	calls    int
}

func startBrowser(t *testing.T) *browser {
	t.Helper()
	program := os.Getenv("ESTHREAD_TEST_CHROMIUM")
	for _, name := range []string{"chromium", "chromium-browser", "google-chrome"} {
		path, _ := exec.LookPath(name)
		program = cmp.Or(program, path)
	}
	require.NotEmpty(t, program, "put chromium on PATH, or set ESTHREAD_TEST_CHROMIUM")
	command := exec.Command(program, "--headless", "--disable-gpu", "--disable-quic", "--no-first-run", //nolint:noctx // It is closed below.
		"--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-dev-shm-usage",
		"--host-resolver-rules=MAP * ~NOTFOUND", "--remote-debugging-pipe", "--window-size=1280,900", "--user-data-dir="+t.TempDir())
	if os.Geteuid() == 0 {
		command.Args = append(command.Args, "--no-sandbox")
	}
	theirInput, commands, err := os.Pipe()
	require.NoError(t, err)
	replies, theirOutput, err := os.Pipe()
	require.NoError(t, err)
	require.NoError(t, replies.SetDeadline(time.Now().Add(3*time.Minute)))
	var messages bytes.Buffer
	command.ExtraFiles, command.Stderr, command.WaitDelay = []*os.File{theirInput, theirOutput}, &messages, 30*time.Second
	require.NoError(t, command.Start())
	_, _ = theirInput.Close(), theirOutput.Close()
	t.Cleanup(func() {
		// Chromium quits when its pipe closes.
		_, _ = commands.Close(), replies.Close()
		defer time.AfterFunc(30*time.Second, func() { _ = command.Process.Kill() }).Stop()
		if _ = command.Wait(); t.Failed() {
			t.Log(messages.String())
		}
	})

	b := &browser{commands: commands, replies: bufio.NewReader(replies)}
	var tab struct{ TargetID, SessionID string }
	b.call(t, "Target.createTarget", `{"url":"about:blank"}`, &tab)
	b.call(t, "Target.attachToTarget", fmt.Sprintf(`{"targetId":%q,"flatten":true}`, tab.TargetID), &tab)
	b.session = tab.SessionID
	return b
}

func (b *browser) call(t *testing.T, method, params string, result any) {
	t.Helper()
	b.calls++
	_, err := fmt.Fprintf(b.commands, `{"id":%d,"sessionId":%q,"method":%q,"params":%s}`+"\x00", b.calls, b.session, method, params)
	require.NoError(t, err)
	for {
		message, err := b.replies.ReadBytes(0)
		require.NoError(t, err)
		var reply struct {
			ID            int
			Result, Error json.RawMessage
		}
		require.NoError(t, json.Unmarshal(message[:len(message)-1], &reply))
		if reply.ID == b.calls {
			require.Empty(t, string(reply.Error), method)
			require.NoError(t, json.Unmarshal(reply.Result, result))
			return
		}
	}
}

// evaluate gives the value of a JavaScript expression as text.
func (b *browser) evaluate(t *testing.T, expression string) string {
	t.Helper()
	var reply struct {
		Result           struct{ Value string }
		ExceptionDetails json.RawMessage
	}
	b.call(t, "Runtime.evaluate", fmt.Sprintf(`{"expression":%q}`, "String("+expression+")"), &reply)
	require.Empty(t, string(reply.ExceptionDetails), expression)
	return reply.Result.Value
}

func (b *browser) open(t *testing.T, page string) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "log.html")
	require.NoError(t, os.WriteFile(path, []byte(page), 0o600))
	b.call(t, "Page.navigate", fmt.Sprintf(`{"url":%q}`, "file://"+path), new(struct{}))
	for b.evaluate(t, "location.pathname + document.readyState") != path+"complete" {
		time.Sleep(10 * time.Millisecond)
	}
}

// filter sets a control as a user's input would, and returns the outcomes of the rows that then show.
func (b *browser) filter(t *testing.T, id, property, value string) string {
	t.Helper()
	control := fmt.Sprintf("document.getElementById(%q)", id)
	b.evaluate(t, fmt.Sprintf(`(%s.%s = %s, %[1]s.dispatchEvent(new Event("input", {bubbles: true})))`, control, property, value))
	return b.evaluate(t, `[...document.querySelectorAll("article")].filter(row => row.offsetHeight).map(row => row.dataset.outcome)`)
}

func sampleFindings() []Entry {
	entries := []Entry{
		{Outcome: InSync, Name: "Y-wing"},
		{Outcome: Different, Name: "X-wing", Moved: Both, Conflict: true, Differences: []Difference{
			{Name: "cost", Index: []byte("9007199254740993"), Thread: []byte("9007199254740992"), Moved: Index},
			{Name: "pilot", Index: []byte(`{"name":"Wedge","rank":1.10}`), Thread: []byte(`{"name":"Biggs","rank":1.10}`), Moved: Both, Conflict: true},
			{Name: "retired", Thread: []byte("null"), Moved: Thread},
		}},
		{Outcome: Different, Name: "Falcon", Moved: Thread, Differences: []Difference{
			{Name: "shape", Metadata: true, Index: []byte(`"starship"`), Thread: []byte(`"freighter"`), Moved: Thread},
		}},
		{Outcome: OnlyInIndex, Moved: Index, Document: []byte(`{"title":"A-wing","crew":1 /* not JSON */}`)},
		{Outcome: OnlyInThread, Link: mapping.Link{Source: "es:fleet:people:1", Name: "Flies", Target: "es:fleet:ships:2"}},
		{Outcome: Failed, Reason: `property "built": "soon" is not a timestamp`},
	}
	for i := range entries {
		entries[i].Operation = "verify"
		if entries[i].Link == (mapping.Link{}) {
			entries[i].Locator = mapping.Locator{Index: "ships", ID: strconv.Itoa(i)}
		}
		if entries[i].Name != "" {
			entries[i].ItemID = mapping.PublishedID("fleet", entries[i].Locator)
		}
	}
	return entries
}

func TestPageInABrowser(t *testing.T) {
	b := startBrowser(t)
	box := func(selector, side string) string {
		return fmt.Sprintf("document.querySelector(%q).getBoundingClientRect().%s", selector, side)
	}

	t.Run("summary and both sides", func(t *testing.T) {
		b.open(t, pageOf(t, HTMLOptions{Title: "Channel fleet"}, sampleFindings()...))
		assert.Equal(t, "1 failed,2 different,1 only in index,1 link only in thread,1 in sync,1 in conflict",
			b.evaluate(t, `[...document.querySelectorAll("#summary li")].map(item => item.textContent)`))
		assert.Equal(t, "true", b.evaluate(t, box("#summary", "bottom")+"<="+box("main", "top")))
		assert.Equal(t, "0", b.evaluate(t, box("#unfinished", "height")))
		assert.Equal(t, "moved 9007199254740993,9007199254740992",
			b.evaluate(t, `[...document.querySelector("tbody tr").querySelectorAll("td")].map(cell => cell.textContent)`))
		assert.Equal(t, b.evaluate(t, box("td", "right")), b.evaluate(t, box("td + td", "left")))
		if path := os.Getenv("ESTHREAD_TEST_SCREENSHOT"); path != "" {
			var picture struct{ Data []byte }
			b.call(t, "Page.captureScreenshot", "{}", &picture)
			require.NoError(t, os.WriteFile(path, picture.Data, 0o600))
		}
	})

	t.Run("filter", func(t *testing.T) {
		b.open(t, pageOf(t, HTMLOptions{}, sampleFindings()...))
		assert.Equal(t, "inSync,different,onlyInIndex", b.filter(t, "text", "value", `"-WING"`))
		assert.Equal(t, "3 of 6 entries", b.evaluate(t, `document.querySelector("output").value`))
		assert.Equal(t, "onlyInIndex", b.filter(t, "moved", "value", `"index"`))
		assert.Empty(t, b.filter(t, "text", "value", `"9007199254740993"`))
		assert.Equal(t, "different", b.filter(t, "moved", "value", `""`))
		b.filter(t, "text", "value", `""`)
		assert.Equal(t, "different,different", b.filter(t, "outcome", "value", `"different"`))
		assert.Equal(t, "different", b.filter(t, "conflicts", "checked", "true"))
		assert.NotEqual(t, "0", b.evaluate(t, box("#conflicts", "width")))

		b.open(t, pageOf(t, HTMLOptions{}, Entry{Outcome: Different, Moved: Both}))
		assert.Equal(t, "0", b.evaluate(t, box("#conflicts", "width")), "no filter is offered that can match nothing")
	})

	t.Run("markup stays text", func(t *testing.T) {
		const markup = `'"></title></pre></article><script>window.ran=1</script><img src=x onerror=window.ran=1><!--&amp;`
		value := []byte(strconv.Quote(markup))
		b.open(t, pageOf(t, HTMLOptions{Title: markup}, Entry{
			Operation: markup, Outcome: markup, Moved: markup, Written: markup, ItemID: markup, Name: markup, Reason: markup,
			Locator: mapping.Locator{Index: markup, ID: markup}, Differences: []Difference{{Name: markup, Index: value, Thread: value}},
			Document: []byte(markup), Item: &mapping.Item{ID: markup, Properties: value},
		}, Entry{Link: mapping.Link{Source: markup, Name: markup, Target: markup}}))
		assert.Equal(t, "undefined,0,1,2", b.evaluate(t,
			`[typeof ran, document.images.length, document.scripts.length, document.querySelectorAll("article").length]`))
		for _, selector := range []string{"title", "h1", "h2", "code", "article p", "tbody tr:last-child pre"} {
			assert.Equal(t, markup, b.evaluate(t, fmt.Sprintf("document.querySelector(%q).textContent", "body "+selector+", head "+selector)), selector)
		}
		assert.Equal(t, string(value), b.evaluate(t, `document.querySelector("pre").textContent`))
	})

	t.Run("killed in the middle of an entry", func(t *testing.T) {
		var page bytes.Buffer
		require.NoError(t, NewHTMLLog(&page, HTMLOptions{}).Write(t.Context(), sampleFindings()))
		b.open(t, page.String()+`<article data-outcome="deleted"><header><spa`)
		assert.NotEqual(t, "0", b.evaluate(t, box("#unfinished", "height")))
		assert.Equal(t, "different", b.filter(t, "text", "value", `"9007199254740993"`))
	})
}
