package main

import (
	"io"
	"time"

	"github.com/schollz/progressbar/v3"
)

// unknownTotal makes a progress bar a spinner with a count.
const unknownTotal = -1

// unit is what a bar counts.
type unit bool

const (
	inRecords unit = false
	inBytes   unit = true
)

// progress is a bar on standard error. Where that is no terminal it is nil, and its methods do nothing.
type progress struct {
	app *app
	bar *progressbar.ProgressBar
	// open says that there is no total.
	open  bool
	count int64
}

func (a *app) showsProgress() bool {
	return !a.quiet && isTerminal(a.stderr) && (!a.outputIsTaken || !a.stdout.terminal)
}

// startProgress shows a bar until finish is called or the command ends.
func (a *app) startProgress(label string, total int64, counted unit) *progress {
	if !a.showsProgress() {
		return nil
	}
	return a.drawProgress(a.stderr, label, total, counted)
}

func (a *app) drawProgress(screen io.Writer, label string, total int64, counted unit) *progress {
	if total <= 0 {
		total = unknownTotal
	}
	p := &progress{app: a, open: total == unknownTotal, bar: progressbar.NewOptions64(total,
		progressbar.OptionSetWriter(screen),
		progressbar.OptionSetDescription(label),
		progressbar.OptionShowCount(),
		progressbar.OptionShowBytes(bool(counted)),
		progressbar.OptionSetWidth(16),
		progressbar.OptionThrottle(100*time.Millisecond),
		progressbar.OptionSetSpinnerChangeInterval(0),
		progressbar.OptionClearOnFinish(),
	)}
	a.printing.Lock()
	defer a.printing.Unlock()
	a.bar, a.releases = p, append(a.releases, p.finish)
	return p
}

// show moves the bar on to a count, and never back. Past a total that was too low, it waits just short of it.
func (p *progress) show(count int64) {
	if p == nil {
		return
	}
	p.app.printing.Lock()
	defer p.app.printing.Unlock()
	if p.count = max(p.count, count); !p.open {
		p.count = min(p.count, p.bar.GetMax64()-1)
	}
	_ = p.bar.Set64(p.count)
}

// hide clears the bar's line for a message, and gives what draws it again. The caller holds the lock.
func (p *progress) hide() (redraw func()) {
	if p == nil {
		return func() {}
	}
	_ = p.bar.Clear()
	return func() { _, _ = io.WriteString(p.app.stderr, p.bar.String()) }
}

// finish takes the bar off the screen.
func (p *progress) finish() {
	if p == nil {
		return
	}
	p.app.printing.Lock()
	defer p.app.printing.Unlock()
	if p.app.bar == p {
		p.app.bar = nil
		_ = p.bar.Finish()
	}
}

// countedReader moves a bar by the bytes that are read.
type countedReader struct {
	from  io.Reader
	bar   *progress
	count int64
}

func (r *countedReader) Read(into []byte) (int, error) {
	count, err := r.from.Read(into)
	r.count += int64(count)
	r.bar.show(r.count)
	return count, err
}
