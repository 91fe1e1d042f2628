package verify

import (
	"cmp"
	"context"
	"crypto/sha256"
	_ "embed" // For the page's files.
	"encoding/base64"
	"fmt"
	"html/template"
	"io"
	"io/fs"
	"maps"
	"slices"
	"sync"

	"github.com/esthread/esthread/mapping"
)

const (
	defaultMaxFindings = 5000
	// inSyncShare is how many times fewer in-sync rows than findings a page may hold.
	inSyncShare = 10
	// bytesPerFinding limits a page of large documents before the number of findings does.
	bytesPerFinding = 8 << 10
)

var (
	//go:embed page/page.html
	pageMarkup string
	//go:embed page/page.css
	pageStyle string
	//go:embed page/page.js
	pageScript string

	pageTemplate = sync.OnceValue(func() *template.Template {
		return template.Must(template.New("").Funcs(template.FuncMap{"visible": visible}).Parse(pageMarkup))
	})
)

// HTMLOptions are the settings of an [HTMLLog].
type HTMLOptions struct {
	// Title heads the page. Empty means "Item log".
	Title string
	// MaxFindings is the most findings of verify that the page shows, and fewer if they average more
	// than 8 KiB. Beside them it shows a tenth as many records that are in sync. Zero means 5000.
	// The entries of other operations are never left out, and no value is ever cut.
	MaxFindings int
	// IndexName and ThreadName are what the page calls the sides, as where both are indices. Empty means
	// "index" and "thread".
	IndexName, ThreadName string

	_ [0]func()
}

// HTMLLog is a [Log] that is one self-contained page. It keeps only counts in memory. A page that
// was never closed shows every entry that was written, and says that it is unfinished.
type HTMLLog struct {
	file        *logFile
	maxFindings int
	sides       sideNames

	operations       []string
	counts           map[Outcome]*tally
	conflicts        int
	findings, inSync allowance
	closed           bool
}

// tally is one outcome's part of the summary.
type tally struct {
	Outcome        Outcome
	Label          string
	Records, Links int
}

// allowance counts the rows of one kind that may be left out.
type allowance struct{ Shown, Total int }

// NewHTMLLog begins a page. If the writer has the method Flush or Sync, every call ends with it. A
// failure to begin is returned by the next call.
func NewHTMLLog(to io.Writer, options HTMLOptions) *HTMLLog {
	log := &HTMLLog{
		file: newLogFile(to), maxFindings: cmp.Or(max(options.MaxFindings, 0), defaultMaxFindings), counts: map[Outcome]*tally{},
		sides: sideNames{Index: options.IndexName, Thread: options.ThreadName},
	}
	digest := sha256.Sum256([]byte(pageScript))
	_ = log.file.save(func() error {
		return log.render("head", struct {
			Title, ScriptDigest string
			Style               template.CSS
			Script              template.JS
		}{
			cmp.Or(options.Title, "Item log"), base64.StdEncoding.EncodeToString(digest[:]),
			template.CSS(pageStyle), template.JS(pageScript), //nolint:gosec // Both are this package's own files.
		})
	})
	return log
}

// Write implements [Log]. It writes even when the context has ended, to record how a run stopped.
func (l *HTMLLog) Write(_ context.Context, entries []Entry) error {
	if l.closed {
		return fmt.Errorf("write the item log: %w", fs.ErrClosed)
	}
	return l.file.save(func() error {
		for _, entry := range entries {
			if l.count(entry); !l.admit(entry) {
				continue
			}
			if err := l.render("entry", l.sides.rowOf(entry)); err != nil {
				return err
			}
		}
		return nil
	})
}

// Close adds the summary and ends the page. It does not close the writer.
func (l *HTMLLog) Close() error {
	if l.closed {
		return l.file.failed
	}
	l.closed = true
	tallies := slices.SortedFunc(maps.Values(l.counts), func(a, b *tally) int {
		return cmp.Or(rankOf(a.Outcome)-rankOf(b.Outcome), cmp.Compare(a.Outcome, b.Outcome))
	})
	return l.file.save(func() error {
		return l.render("end", struct {
			Operations       []string
			Tallies          []*tally
			Conflicts        int
			Findings, InSync allowance
		}{l.operations, tallies, l.conflicts, l.findings, l.inSync})
	})
}

func (l *HTMLLog) count(entry Entry) {
	operation := string(entry.Operation)
	if entry.DryRun {
		operation += " (dry run: nothing was written)"
	}
	if !slices.Contains(l.operations, operation) {
		l.operations = append(l.operations, operation)
	}
	if l.counts[entry.Outcome] == nil {
		l.counts[entry.Outcome] = &tally{Outcome: entry.Outcome, Label: l.sides.labelOf(entry.Outcome)}
	}
	if entry.Link == (mapping.Link{}) {
		l.counts[entry.Outcome].Records++
	} else {
		l.counts[entry.Outcome].Links++
	}
	if entry.Conflict {
		l.conflicts++
	}
}

// admit reports whether an entry gets a row. Rows in sync have an allowance of their own, so they
// never crowd out a finding.
func (l *HTMLLog) admit(entry Entry) bool {
	if entry.Operation != "verify" {
		return true
	}
	kind, most := &l.findings, l.maxFindings
	if entry.Outcome == InSync {
		kind, most = &l.inSync, l.maxFindings/inSyncShare
	}
	kind.Total++
	if kind.Shown >= most || l.file.size/bytesPerFinding > l.maxFindings+1 {
		return false
	}
	kind.Shown++
	return true
}

func (l *HTMLLog) render(part string, data any) error {
	return pageTemplate().ExecuteTemplate(l.file, part, data)
}
