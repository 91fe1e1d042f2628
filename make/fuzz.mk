# Plain "go test" runs the seeds of each fuzz target. This looks for new inputs, one target at a time.

FUZZ ?= Fuzz
FUZZTIME ?= 15s
FUZZWORKERS ?= 1
LIMITS ?= .

.PHONY: fuzz test-limits

fuzz:
	@failed=; ran=0; \
	for folder in $$(go list -f '{{.Dir}}' $(PACKAGES)); do \
		for target in $$(cat $$folder/*_test.go 2>/dev/null | sed -nE 's/^func (Fuzz[[:alnum:]_]*)\(.*/\1/p' | grep -E '$(FUZZ)'); do \
			echo "== $$target in $$folder"; ran=$$((ran + 1)); \
			go test -run '^$$' -fuzz "^$$target\$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 50x -parallel $(FUZZWORKERS) $$folder || failed="$$failed $$target"; \
		done; \
	done; \
	echo "== $$ran targets; failed:$${failed:- none}"; [ $$ran -gt 0 ] && [ -z "$$failed" ]

# Input past every limit, in a process that is killed past 1.5 GiB of memory or 90 s of CPU time.
test-limits:
	@folder=$$(mktemp -d) && trap 'rm -r $$folder' EXIT && go test -tags limits -c -o $$folder/limits ./internal/limittest && \
		(ulimit -d 1572864 && ulimit -t 90 && $$folder/limits -test.v -test.skip Slices -test.run '$(LIMITS)')
