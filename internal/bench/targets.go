package main

import (
	"fmt"
	"slices"
)

type bound struct {
	limit float64
	upper bool
}

func atLeast(limit float64) bound { return bound{limit, false} }
func atMost(limit float64) bound  { return bound{limit, true} }

func (b bound) String() string {
	if b.upper {
		return fmt.Sprintf("≤ %g", b.limit)
	}
	return fmt.Sprintf("≥ %g", b.limit)
}

type target struct {
	name  string
	value figure
	bound bound
}

func (t target) met() bool {
	return t.value.median() == t.bound.limit || t.value.median() < t.bound.limit == t.bound.upper
}

func (t target) decimals() int {
	if t.bound.limit >= 50 {
		return 0
	}
	return 2
}

// targets gives those that the results bear on.
func (r results) targets(live readings) []target {
	seconds := func(work, contender string) figure { return r.figure(wall, work, contender) }
	our := func(work string) figure { return seconds(work, ours) }
	readCPU := func(contender string) figure { return r.figure(cpu, readingReplayed, contender) }
	all := []target{
		{"Read: speed over the best Go peer's", least(seconds(reading, olivere), seconds(reading, esapi)).over(our(reading)), atLeast(2)},
		{
			"Read, 1% updated: speed over the best Go peer's",
			least(seconds(readingUpdated, olivere), seconds(readingUpdated, esapi)).over(our(readingUpdated)), atLeast(2),
		},
		{"The read command: speed over elasticdump's", seconds(reading, elasticdump).over(seconds(reading, ourCommand)), atLeast(7)},
		{"Read: CPU over the best Go peer's", readCPU(ours).over(least(readCPU(olivere), readCPU(esapi))), atMost(0.25)},
		{"Write: time over the floor's", our(writing).over(seconds(writing, floor)), atMost(1.15)},
		{"First publish: speed over elasticdump's to a file", seconds(firstPublish, elasticdump).over(our(firstPublish)), atLeast(1.5)},
		{"Publish, 1% updated: speed over the first's", our(firstPublish).over(our(publishUpdated)), atLeast(15)},
		{"Publish, nothing changed: speed over the first's", our(firstPublish).over(our(publishUnchanged)), atLeast(50)},
		{"Publish, 1% deleted: speed over the first's", our(firstPublish).over(our(publishDeleted)), atLeast(3)},
		{"Refresh, 1% changed: speed over the first's", our(firstRefresh).over(our(refreshChanged)), atLeast(10)},
		{"First refresh: time over the floor's", our(firstRefresh).over(seconds(firstRefresh, floor)), atMost(1.6)},
		{"First refresh of a mirror: time over a bare bulk load's", our(firstMirror).over(seconds(firstMirror, floor)), atMost(1.4)},
		{"Verify: speed over elasticdump's to a file", seconds(firstPublish, elasticdump).over(our(verifying)), atLeast(2)},
		{"Commit log, history: time over the bare writer's", our(drainHistory).over(our(drainBare)), atMost(1.5)},
		{"Commit log, latest: time over the bare writer's", our(drainLatest).over(our(drainBare)), atMost(1.5)},
		{"Peak MB: read", r.figure(peak, reading, ours), atMost(64)},
		{"Peak MB: the read command", r.figure(peak, reading, ourCommand), atMost(64)},
		{"Peak MB: write", r.figure(peak, writing, ours), atMost(64)},
	}
	for _, work := range []string{firstPublish, publishUpdated, publishUnchanged, publishDeleted, verifying, firstRefresh, refreshChanged, firstMirror} {
		all = append(all, target{"Peak MB: " + work, r.figure(peak, work, ours), atMost(256)})
	}
	for _, work := range []string{reading, writing, firstPublish, verifying, firstRefresh} {
		growth := func(of metric) figure {
			return r.figure(of, work+atTenTimes, ours).over(r.figure(of, work+atUsualSize, ours))
		}
		all = append(all,
			target{"Ten times the size: time of " + work, growth(wall), atMost(11.5)},
			target{"Ten times the size: memory of " + work, growth(peak), atMost(1.2)})
	}
	return slices.DeleteFunc(slices.Concat(all, fileTargets(r), liveTargets(r, live), copyTargets(r, live)), func(t target) bool { return len(t.value) == 0 })
}
