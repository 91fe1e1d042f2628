package simulation

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/esthread/esthread/adapter"
	"github.com/esthread/esthread/adapter/thread"
	"github.com/esthread/esthread/internal/testkit/memserver"
)

// mostRounds is enough for an edit to pass from one channel to the others, and its links after it.
const mostRounds = 5

const (
	writeCalls = "calls that write"
	dataCalls  = "calls that write to a side"
)

func (w *world) runStep(step words, meanwhile []string) {
	c := w.channel(step[1])
	if slices.ContainsFunc(w.running, func(a *account) bool { return a.channel == c && !a.overtaken }) {
		return
	}
	o := operation{
		kind: step[0], overwrite: step.has("overwrite"), merge: step.has("merge"), all: step.has("all"),
		dry: step.has("dry"), full: step.has("full"), allowDeletes: step.has("allow"), orphans: step.has("orphans"), only: step.value("only"),
	}
	var twin *world
	if memory, simulated := w.server.(*memserver.Server); simulated && !w.marksAVersion(c) && !o.full && !o.dry && o.only == "" && o.kind != verifying && o.kind != reset {
		twin = w.fork(memory)
	}
	if a := w.run(c, o, parseFaults(step), meanwhile); twin != nil && !a.disturbed && a.report.FullReason == "" {
		w.compareWithFull(a, twin)
	}
}

// marksAVersion reports whether a surviving mark names an item's version, which a fork would not have.
func (w *world) marksAVersion(c *channel) bool {
	return slices.ContainsFunc(contents(w.ledgers[c.name]), func(entry thread.Entry) bool {
		return strings.Contains(entry.Key, "/m/") && bytes.Contains(entry.Value, []byte(`"version"`))
	})
}

// compareWithFull repeats a delta run as a full one, on a copy of the world as it was.
func (w *world) compareWithFull(delta *account, twin *world) {
	o := delta.operation
	o.full = true
	full := twin.run(delta.channel, o, nil, nil)
	w.oracle.tally["delta runs repeated in full"]++
	if differences := difference("delta", delta.outcome(w.now), "full", full.outcome(twin.now)); differences != "" {
		w.oracle.fail("delta", "%s on %s ends otherwise than a full run:%s", o.kind, delta.channel.name, differences)
	}
}

func (a *account) outcome(after sides) []string {
	records := a.report.Counts
	if slices.ContainsFunc(keysOf(after.items), func(id string) bool { return len(after.items[id].Shapes) > 1 }) {
		// A copy is unchanged or skipped, as the run meets it before or after the edit to another copy.
		records.Unchanged, records.Skipped = records.Unchanged+records.Skipped, 0
	}
	lines := append(after.lines(), fmt.Sprint("failed: ", a.err != nil),
		fmt.Sprintf("records %+v", records), fmt.Sprintf("links %+v", a.report.Links))
	for _, c := range a.conflicts {
		lines = append(lines, fmt.Sprintf("conflict %s %s %v %q: %s lost %s", c.ItemID, c.Locator, c.Link, c.Property, c.Loser, c.Lost))
	}
	return lines
}

// run carries out an operation on a channel that is made for it, as a new process would.
func (w *world) run(c *channel, o operation, faults []fault, meanwhile []string) *account {
	a := newAccount(c, o, w.now.clone())
	if a.versionless = w.setup.has("versionless"); w.oracle != nil {
		a.hidByRun = maps.Clone(w.oracle.hidByRun)
	}
	for _, index := range append(keysOf(c.shapes), c.relations) {
		a.missing[index] = !w.exists(index)
	}
	ctx, kill := context.WithCancel(context.Background())
	defer kill()
	g := &gate{
		world: w, account: a, view: w.store.Channel(c.name), ledger: w.ledgers[c.name], faults: faults, meanwhile: meanwhile,
		kill: kill, turn: make(chan struct{}, 1), calls: map[string]int{},
	}
	ledgerBefore, viewsBefore := contents(g.ledger), w.openViews()

	w.running = append(w.running, a)
	a.report, a.err = operate(ctx, got(adapter.New(g.wired(w.config(c)))), o, g)
	w.running, w.calls = w.running[:len(w.running)-1], g.calls
	if w.trace != nil {
		fmt.Fprintf(w.trace, "  %s: %v %q %q\n", a.report.State, a.err, a.report.Failures, a.report.Warnings)
	}

	reader := g.wired(w.config(c))
	reader.Ledger = g.ledger
	for conflict, err := range got(adapter.New(reader)).Conflicts(context.Background()) {
		a.conflicts = append(a.conflicts, got(conflict, err))
	}
	if w.oracle == nil {
		return a
	}
	w.oracle.tally.add(tally{"runs": 1, "calls": g.calls["call"], writeCalls: g.calls["write"], dataCalls: g.calls["data"]})
	if (o.dry || o.kind == verifying) && !a.overtaken && !reflect.DeepEqual(ledgerBefore, contents(g.ledger)) {
		w.oracle.fail("rights", "a run that only looks has changed the ledger")
	}
	if !a.disturbed && w.openViews() > viewsBefore {
		w.oracle.fail("leak", "%s left a point in time open", o.kind)
	}
	if w.oracle.finished(a, w.now); a.excused {
		w.outwaitLease()
	}
	return a
}

func (w *world) openViews() int {
	if memory, simulated := w.server.(*memserver.Server); simulated {
		return memory.OpenViews()
	}
	return 0
}

func (g *gate) wired(config adapter.Config) adapter.Config {
	var host thread.Thread = g
	if g.world.setup.has("feedless") {
		host = struct {
			thread.Thread
			thread.Linker
		}{g, g}
	}
	if config.Transport, config.Ledger, config.Thread = g, g, host; g.account.channel.mirror {
		config.Thread, config.Mirror = nil, host
	}
	return config
}

func operate(ctx context.Context, channel *adapter.Channel, o operation, log *gate) (adapter.Report, error) {
	options := adapter.Options{Log: log}
	if o.only != "" {
		options.IDs = []string{o.only}
	}
	switch o.kind {
	case publish:
		return channel.Publish(ctx, adapter.PublishOptions{Options: options, Overwrite: o.overwrite, DryRun: o.dry, AllowMassDelete: o.allowDeletes, Full: o.full})
	case reset:
		return channel.Reset(ctx, adapter.ResetOptions{Options: options, All: o.all, Orphans: o.orphans, DryRun: o.dry})
	case verifying:
		return channel.Verify(ctx, adapter.VerifyOptions{Options: options})
	}
	return channel.Refresh(ctx, adapter.RefreshOptions{
		Options: options, Soft: o.kind == softRefresh, Merge: o.merge, DryRun: o.dry, AllowMassDelete: o.allowDeletes, Full: o.full,
	})
}

// settle reruns the channels without faults until the sides agree, which verify must confirm.
func (w *world) settle() {
	w.clearObstacles()
	var active []*channel
	for _, c := range w.channels {
		for _, at := range w.oracle.stuck(c, w.now) {
			w.remove(at)
		}
		if len(c.places(w.now))+len(contents(w.ledgers[c.name]))+len(c.named(w.now)) > 0 || slices.ContainsFunc(keysOf(w.now.subscriptions), func(s subscription) bool { return s.channel == c.name }) {
			active = append(active, c)
		}
	}
	for range mostRounds {
		if w.round(active); w.oracle.broken != nil || w.oracle.settled(w.now) {
			break
		}
	}
	if len(w.oracle.unlinked) > 0 {
		w.round(active) // The oracle lets a link with a spoiled entry be, and another entry may have just become whole.
	}
	if before := w.now.lines(); w.setup.has("thorough") {
		w.round(active) // It looks at the last writes, so that the next has no reason for any.
		requests := w.oracle.tally[dataCalls]
		if w.round(active); w.oracle.tally[dataCalls] > requests {
			w.oracle.fail("converges", "the sides agreed, and a further round of runs wrote to them")
		}
		if changes := difference("before", before, "after", w.now.lines()); changes != "" {
			w.oracle.fail("converges", "the sides agreed, and a further round of runs changed them:%s", changes)
		}
	}
	for _, c := range active {
		w.oracle.checkSettled(c, w.now)
		if a := w.settlingRun(c, verifying); a.report.HasDifferences() {
			w.oracle.fail("verify", "the sides of %s have settled, yet verify counts %+v and for links %+v", c.name, a.report.Counts, a.report.Links)
		}
	}
}

// round leaves out a reset that can have nothing to do, unless the setup is thorough.
func (w *world) round(active []*channel) {
	for _, kind := range []string{publish, hardRefresh, reset} {
		for _, c := range active {
			idle := kind == reset && !w.setup.has("thorough") && w.oracle.settled(w.now)
			if (!c.mirror || kind == hardRefresh) && !idle {
				w.settlingRun(c, kind)
			}
		}
	}
}

func (w *world) settlingRun(c *channel, kind string) *account {
	if w.trace != nil {
		fmt.Fprintln(w.trace, "settling:", kind, c.name)
	}
	return w.run(c, operation{kind: kind, allowDeletes: true, orphans: true}, nil, nil)
}
