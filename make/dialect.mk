# Elasticsearch without an Elasticsearch. See docs/servers.md.

# Elastic publishes its specification inside this npm package. It is fetched, checked and never committed.
SPECIFICATION_PACKAGE = @elastic/request-converter
SPECIFICATION_8 = 8.15.3 0fbcc921bf035bb47844dfe16025debfebc5f8afd463d08b6fced6a16fbe42d4
SPECIFICATION_9 = 9.5.0 3481289bd62cc662a460fdff5475f28ae7396e86e87f66a966ffffcb3e990fb7
SPECIFICATIONS = $(or $(ESTHREAD_TEST_CACHE),$(or $(XDG_CACHE_HOME),$(HOME)/.cache)/esthread)/specifications-$(firstword $(SPECIFICATION_8))-$(firstword $(SPECIFICATION_9))
WITH_SPECIFICATIONS = ESTHREAD_TEST_SPECIFICATIONS='$(SPECIFICATIONS)'

.PHONY: test-specification test-dialect test-both-opensearch

$(SPECIFICATIONS)/%.json:
	mkdir -p $(@D)
	cd $(@D) && archive=$$(npm pack --silent --ignore-scripts $(SPECIFICATION_PACKAGE)@$(firstword $(SPECIFICATION_$*))) && \
		echo "$(lastword $(SPECIFICATION_$*))  $$archive" | shasum -a 256 -c && \
		tar -xzOf $$archive package/dist/schema.json >$(@F).part && mv $(@F).part $(@F) && rm $$archive

# The channel's operations on each release, with each request checked against that release's specification.
test-specification: $(SPECIFICATIONS)/8.json $(SPECIFICATIONS)/9.json
	$(WITH_SPECIFICATIONS) go test -count=1 $(TESTFLAGS) ./internal/dialecttest

# The whole suite through the proxy, with each request checked against 7.16, 8.0 and 9.5.
test-dialect: $(SPECIFICATIONS)/8.json $(SPECIFICATIONS)/9.json
	@path="$$(.ci/install test)" && PATH="$$path" && set -x && $(WITH_SPECIFICATIONS) \
		ESTHREAD_TEST_COMMAND="$(GO_TEST) $(PACKAGES)" \
		go test -tags dialect -count=1 -timeout=60m -v -run '^TestSuite$$' ./internal/dialecttest

test-both-opensearch:
	ESTHREAD_TEST_URL= ESTHREAD_TEST_OPENSEARCH=3.5.0 $(MAKE) test
	ESTHREAD_TEST_URL= ESTHREAD_TEST_OPENSEARCH=2.19.1 $(MAKE) test
