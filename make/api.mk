# Adds what is newly exported to the listings in api/. It refuses to drop or change a line.

.PHONY: api

api:
	ESTHREAD_EXTEND_API=1 go test -count=1 -run 'ListedOnes?$$' ./internal/releasetest ./examples/esthread
