.PHONY: faults swap-faults

# Every real fault, of which make test runs a sample. See docs/contributing/faults.md.
# With no package named, go test shows the counts that the tests print.
faults:
	@path="$$(.ci/install test)" && PATH="$$path" && set -x && \
		cd internal/faulttest && go test -tags faults -count=1 -timeout=2h -parallel=8 $(TESTFLAGS)

# Rebuilds, rollbacks, retirements and swaps under writes, killed at each of their steps.
swap-faults:
	@path="$$(.ci/install test)" && PATH="$$path" && set -x && \
		go test -count=1 -v -run 'KilledAtAnyStep|WhereverItIsKilled' $(TESTFLAGS) ./adapter -every-step
