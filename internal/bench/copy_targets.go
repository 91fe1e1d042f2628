package main

// copyTargets are those of copies, diffs and rebuilds. Some have no value.
func copyTargets(costs results, r readings) []target {
	seconds := func(work, contender string) figure { return costs.figure(wall, work, contender) }
	our := func(work string) figure { return seconds(work, ours) }
	all := []target{
		{"Copy: speed over elasticdump's", seconds(firstCopy, elasticdump).over(our(firstCopy)), atLeast(2)},
		{"Copy: time over the server's reindex", our(firstCopy).over(seconds(firstCopy, reindex)), atMost(1.3)},
		{"Copy, 1% updated: speed over the first's", our(firstCopy).over(our(copyUpdated)), atLeast(15)},
		{"Copy, 1% deleted: speed over the first's", our(firstCopy).over(our(copyDeleted)), atLeast(15)},
		{"Diff: time over that of reading both", our(diffing).over(our(readingBoth)), atMost(2)},
		{"Swap: seconds of refused writes", r.figure(blockedFor, swapping, ours), atMost(3)},
		{"Rebuild: time over a first load's", our(rebuilding).over(our(loadBeforeRebuild)), atMost(2)},
		{"Lag during a rebuild: p99 ms", r.figure(p99Lag, duringRebuild, ours), atMost(1000)},
	}
	for _, work := range []string{firstCopy, diffing, rebuilding} {
		for _, size := range []string{"", atTenTimes} {
			all = append(all, target{"Peak MB: " + work + size, costs.figure(peak, work+size, ours), atMost(256)})
		}
	}
	return all
}
