package retry_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/esthread/esthread/internal/es/retry"
)

func TestPausesDoubleButAreNotInStep(t *testing.T) {
	firsts := map[time.Duration]bool{}
	for range 20 {
		pauses := retry.Policy{Retries: 8, Delay: time.Second}.BackOff()
		for nth, seconds := range []float64{1, 2, 4, 8, 16, 32, 60, 60} {
			pause := pauses.NextBackOff()
			assert.InEpsilon(t, seconds, pause.Seconds(), 0.251)
			if nth == 0 {
				firsts[pause] = true
			}
		}
	}
	assert.Greater(t, len(firsts), 10)
}
