.PHONY: faults

# Every real fault, of which make test runs a sample. See docs/faults.md.
# With no package named, go test shows the counts that the tests print.
faults:
	@path="$$(.ci/install test)" && PATH="$$path" && set -x && \
		cd internal/faulttest && go test -tags faults -count=1 -timeout=2h -parallel=8 $(TESTFLAGS)
