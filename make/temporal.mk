# adapter/temporal is a module of its own.

.PHONY: test-temporal pin-temporal

test-temporal:
	go -C adapter/temporal test -count=1 -timeout=20m $(TESTFLAGS) ./...

# Users ignore the module's "replace", so it has to require a commit or a tag that is published.
PIN ?= $(shell TZ=UTC git log -1 --abbrev=12 --date=format-local:%Y%m%d%H%M%S --format=v0.0.0-%cd-%h)

pin-temporal:
	go -C adapter/temporal mod edit -require=github.com/esthread/esthread@$(PIN)
	go -C adapter/temporal mod tidy
