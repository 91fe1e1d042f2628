# Installs the last commit as a user would, and cross-compiles it. It takes minutes until the build cache is warm.

.PHONY: test-install

test-install:
	go test -tags install -count=1 -timeout=60m -v -run '^TestInstalling' $(TESTFLAGS) ./internal/releasetest
