# Seeded histories of edits, runs and faults, judged by an oracle. See docs/simulation.md.

SEED ?= 1
HISTORIES ?= 10000
REAL_HISTORIES ?= 50

.PHONY: simulate

simulate:
	GOGC=400 go test -count=1 -timeout=0 -v $(TESTFLAGS) ./internal/simulation -seed $(SEED) -histories $(HISTORIES) -real $(REAL_HISTORIES)
