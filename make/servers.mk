# The suite on a chosen server, whatever the environment says: make test-on-elasticsearch-8.19.4. See docs/contributing/testing.md.

# Those that .ci/run leaves out.
SERVERS ?= elasticsearch-7 opensearch-2.19.1

version_of = $(patsubst $1-%,%,$(filter $1-%,$2))
on_server = ESTHREAD_TEST_URL= ESTHREAD_TEST_ELASTICSEARCH=$(call version_of,elasticsearch,$1) ESTHREAD_TEST_OPENSEARCH=$(call version_of,opensearch,$1)

.PHONY: test-servers test-between test-race

test-servers: $(addprefix test-on-,$(SERVERS))

test-on-elasticsearch-%:
	$(call on_server,elasticsearch-$*) $(MAKE) test

test-on-opensearch-%:
	$(call on_server,opensearch-$*) $(MAKE) test

# Copies between Elasticsearch 6.8, 7 and 8 and OpenSearch, which all run at once.
test-between:
	$(MAKE) test TAGS=between PACKAGES=./internal/betweentest

# The packages that start goroutines of their own. Built apart from the rest, they leave out the slow clients.
CONCURRENT = ./source ./sink/... ./internal/sync/... ./examples/esthread ./examples/indexing

test-race:
	$(MAKE) test TAGS= TESTFLAGS='-race $(TESTFLAGS)' PACKAGES='$(CONCURRENT)'
