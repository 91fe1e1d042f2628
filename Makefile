# Each target installs what it lacks. See docs/testing.md.

PACKAGES ?= ./...
TESTFLAGS ?=
# proj needs the PROJ C library. hostclient compiles all of go-elasticsearch, which takes minutes once.
TAGS ?= hostclient$(shell pkg-config --exists proj 2>/dev/null && echo ,proj)

GO_TEST = go test -tags '$(TAGS)' -count=1 -timeout=20m $(TESTFLAGS)

.PHONY: test test-opensearch2 lint vet

test:
	@path="$$(.ci/install test)" && PATH="$$path" && set -x && $(GO_TEST) $(PACKAGES)

# The packages whose requests differ between the server's major versions.
test-opensearch2:
	ESTHREAD_TEST_URL= ESTHREAD_TEST_OPENSEARCH=2.19.1 $(GO_TEST) ./source/... ./control ./relations

lint:
	@path="$$(.ci/install lint)" && PATH="$$path" && set -x && actionlint && golangci-lint run --build-tags '$(TAGS)' $(PACKAGES)

vet:
	go vet -tags '$(TAGS)' $(PACKAGES)

include $(wildcard make/*.mk)
