# The benchmark is a module of its own. "make bench BENCHFLAGS=-help" lists its flags.

BENCHFLAGS ?=

.PHONY: bench test-bench

bench:
	go -C internal/bench run . $(BENCHFLAGS)

test-bench:
	go -C internal/bench test -count=1 .
