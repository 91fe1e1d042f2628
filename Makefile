# Each target installs what it lacks. See docs/contributing/testing.md.

PACKAGES ?= ./...
TESTFLAGS ?=
# proj needs the PROJ C library. hostclient compiles all of go-elasticsearch, which takes minutes once.
TAGS ?= hostclient$(shell pkg-config --exists proj 2>/dev/null && echo ,proj)

GO_TEST = go test -tags '$(TAGS)' -count=1 -timeout=20m $(TESTFLAGS)

# Unless PACKAGES is given, a workspace brings the other two modules into the same go command, so that
# all share one compilation, one linter run and one test server.
ifeq ($(origin PACKAGES),file)
test lint vet: export GOWORK = $(CURDIR)/make/modules.work
test lint vet: PACKAGES += ./adapter/temporal/... ./internal/bench/...
endif

# The tags of the long runs, which are checked and not run, and the packages with files that tags leave out.
ALL_TAGS = $(TAGS),between,dialect,faults,install,limits
UNTAGGED = ./internal/faulttest ./mapping/geo/proj

.PHONY: test lint vet

test:
	@path="$$(.ci/install test)" && PATH="$$path" && set -x && $(GO_TEST) $(PACKAGES)

# The linter's cache holds paths. Shared with a checkout that has gone, it gives findings that a nolint had silenced.
lint: export GOLANGCI_LINT_CACHE ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/golangci-lint-by-checkout$(CURDIR)
lint:
	@path="$$(.ci/install lint)" && PATH="$$path" && set -x && actionlint && \
		golangci-lint run --build-tags '$(ALL_TAGS)' $(PACKAGES) && golangci-lint run $(UNTAGGED)

vet:
	go vet -tags '$(ALL_TAGS)' $(PACKAGES)
	go vet $(UNTAGGED)

include $(wildcard make/*.mk)
