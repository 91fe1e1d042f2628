package main

import (
	"io"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

// unknownTotal makes a progress bar a spinner with a count.
const unknownTotal = -1

// progress is a bar on standard error. Where that is no terminal, its methods do nothing.
type progress struct {
	bar *progressbar.ProgressBar
	// open says that there is no total.
	open bool
}

// startProgress shows a bar until finish is called or the command ends.
func (a *app) startProgress(label string, total int64) progress {
	terminal, ok := a.stderr.(*os.File)
	if !ok || !term.IsTerminal(int(terminal.Fd())) {
		return progress{}
	}
	started := drawProgress(terminal, label, total)
	a.releases = append(a.releases, started.finish)
	return started
}

func drawProgress(screen io.Writer, label string, total int64) progress {
	if total <= 0 {
		total = unknownTotal
	}
	return progress{progressbar.NewOptions64(total,
		progressbar.OptionSetWriter(screen),
		progressbar.OptionSetDescription(label),
		progressbar.OptionShowCount(),
		progressbar.OptionSetWidth(20),
		progressbar.OptionThrottle(100*time.Millisecond),
		progressbar.OptionSetSpinnerChangeInterval(0),
		progressbar.OptionClearOnFinish(),
	), total == unknownTotal}
}

func (p progress) add(count int64) {
	if p.bar != nil {
		_ = p.bar.Add64(count)
	}
}

// show sets the bar to a count. A total that proves too low gives way to it.
func (p progress) show(count int64) {
	if p.bar == nil {
		return
	}
	if total := p.bar.GetMax64(); !p.open && count >= total {
		p.bar.ChangeMax64(count + 1)
	}
	_ = p.bar.Set64(count)
}

// finish takes the bar off the screen.
func (p progress) finish() {
	if p.bar != nil && !p.bar.IsFinished() {
		_ = p.bar.Finish()
	}
}
