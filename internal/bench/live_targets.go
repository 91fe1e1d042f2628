package main

// liveTargets are those of following. Some have no value.
func liveTargets(costs results, r readings) []target {
	our := func(of quantity, work string) figure { return r.figure(of, work, ours) }
	load := func(contender string) figure { return costs.figure(wall, firstLoad, contender) }
	all := []target{
		{"First load: time over the floor's", load(ours).over(load(floor)), atMost(1.5)},
		{"First load: speed over PGSync's", load(pgsync).over(load(ours)), atLeast(3)},
		{"Lag when idle: median ms", our(medianLag, whenQuiet), atMost(50)},
		{"Lag when idle: worst ms", our(worstLag, whenQuiet), atMost(200)},
		{"Lag at 200 commits a second: median ms", our(medianLag, steadyLoad), atMost(50)},
		{"Lag at 200 commits a second: p99 ms", our(p99Lag, steadyLoad), atMost(200)},
		{"Lag at 1000 commits a second: p99 ms", our(p99Lag, heavyLoad), atMost(500)},
		{"Lag at 1000 commits a second: growth of the median, ms", our(lagGrowth, heavyLoad), atMost(50)},
		{"Lag at 1000 commits a second: rate reached", our(commitRate, heavyLoad), atLeast(950)},
		{"Lag during a repair: p99 ms", our(p99Lag, duringRepair), atMost(1000)},
		{"Lag during a rename: p99 ms", our(p99Lag, duringRename), atMost(1000)},
		{"One changed row: requests", our(requestsARow, whenQuiet), atMost(2)},
		{"One changed row: forced refreshes", our(refreshCount, whenQuiet), atMost(0)},
		{"Idle: writes", our(writeCount, whenIdle), atMost(0)},
		{"Idle: requests in 10 s", our(requestRate, whenIdle), atMost(1)},
		{"Idle: % of a core", our(coreShare, whenIdle), atMost(1)},
		{"Unthrottled commits: rate with capture over that without", our(commitRate, unthrottled).over(our(bareCommitRate, unthrottled)), atLeast(0.75)},
	}
	for _, work := range []string{firstLoad, following, repairing, firstLoad + atTenTimes, following + atTenTimes} {
		all = append(all, target{"Peak MB: " + work, costs.figure(peak, work, ours), atMost(128)})
	}
	return all
}
