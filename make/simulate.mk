# Seeded histories of edits, runs and faults, judged by an oracle. See docs/contributing/simulation.md.

SEED ?= 1
HISTORIES ?= 10000
SWEEPS ?= 50
REAL_HISTORIES ?= 50

.PHONY: simulate

simulate:
	GOGC=400 go test -count=1 -timeout=0 -v $(TESTFLAGS) ./internal/simulation -seed $(SEED) -histories $(HISTORIES) -sweeps $(SWEEPS) -real $(REAL_HISTORIES)
