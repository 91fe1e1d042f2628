# Followers under kills, pauses, outages and migrations, judged by an oracle. See docs/contributing/faults.md.

SEED ?= 1
KILLS ?= 200

.PHONY: follow-faults

# With no package named, go test shows the counts that the test prints.
follow-faults:
	@path="$$(.ci/install test)" && PATH="$$path" && set -x && \
		cd internal/followtest && go test -count=1 -timeout=2h $(TESTFLAGS) -seed $(SEED) -kills $(KILLS)
