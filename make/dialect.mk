# The releases of Elasticsearch that cannot be started here. See docs/contributing/testing.md.

# Elastic publishes its specification inside this npm package. It is fetched, checked and never committed.
SPECIFICATION_PACKAGE = @elastic/request-converter
SPECIFICATION_VERSION = 9.5.0
SPECIFICATION_SHA256 = 3481289bd62cc662a460fdff5475f28ae7396e86e87f66a966ffffcb3e990fb7
SPECIFICATION = $(or $(ESTHREAD_TEST_CACHE),$(or $(XDG_CACHE_HOME),$(HOME)/.cache)/esthread)/specification-$(SPECIFICATION_VERSION).json
WITH_SPECIFICATION = ESTHREAD_TEST_SPECIFICATION='$(SPECIFICATION)' $(call on_server,elasticsearch-8)

.PHONY: test-specification test-dialect

$(SPECIFICATION):
	mkdir -p $(@D)
	cd $(@D) && archive=$$(npm pack --silent --ignore-scripts $(SPECIFICATION_PACKAGE)@$(SPECIFICATION_VERSION)) && \
		echo "$(SPECIFICATION_SHA256)  $$archive" | shasum -a 256 -c && \
		tar -xzOf $$archive package/dist/schema.json >$(@F).part && mv $(@F).part $(@F) && rm $$archive

# The channel's operations on each stand-in, with each request checked against the specification.
test-specification: $(SPECIFICATION)
	$(WITH_SPECIFICATION) go test -count=1 $(TESTFLAGS) ./internal/dialecttest

# The whole suite through the stand-in for 9.5, with each request checked.
test-dialect: $(SPECIFICATION)
	@path="$$(.ci/install test)" && PATH="$$path" && set -x && $(WITH_SPECIFICATION) \
		ESTHREAD_TEST_COMMAND="$(GO_TEST) $(PACKAGES)" \
		go test -tags dialect -count=1 -timeout=60m -v -run '^TestSuite$$' ./internal/dialecttest
