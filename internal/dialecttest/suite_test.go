//go:build dialect

package dialecttest_test

import (
	"fmt"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter/estest"
	"github.com/esthread/esthread/internal/dialecttest"
	"github.com/esthread/esthread/internal/testkit/faultproxy"
	"github.com/esthread/esthread/internal/testkit/servertest"
)

// audit checks requests as they pass, and keeps one example of each fault.
type audit struct {
	check dialecttest.Checker

	mu               sync.Mutex
	library, fixture int
	faults           map[string]string
}

var generatedName = regexp.MustCompile(`test-[a-z2-7]{16}`)

func (a *audit) record(request faultproxy.Request, status int) {
	err := a.check(request)
	a.mu.Lock()
	defer a.mu.Unlock()
	// Tests send bad requests on purpose, to see them refused.
	if err != nil && status != http.StatusBadRequest && !strings.Contains(request.Path, servertest.InTheURL) {
		a.faults[generatedName.ReplaceAllString(err.Error(), "INDEX")] =
			fmt.Sprintf("%s %s?%s %.300s", request.Method, request.Path, request.Query.Encode(), dialecttest.PlainBody(request))
	}
	if request.Header.Get("User-Agent") == "estest" {
		a.fixture++
	} else {
		a.library++
	}
}

// TestSuite runs the command in ESTHREAD_TEST_COMMAND at the module's root, against the proxy.
func TestSuite(t *testing.T) {
	require.NotEmpty(t, os.Getenv(specificationVariable), "run this by make test-dialect")
	a := &audit{check: checkerFor(t, dialecttest.V9), faults: map[string]string{}}
	server := estest.Start(t)
	pose := dialecttest.Pose(t, server, dialecttest.V9)
	proxy := faultproxy.Start(t, server.URL(), func(call *faultproxy.Call) {
		sent := call.Request
		a.record(sent, pose(call).Status)
	})

	suite := exec.CommandContext(t.Context(), "sh", "-c", os.Getenv("ESTHREAD_TEST_COMMAND"))
	suite.Dir, suite.Stdout, suite.Stderr = "../..", os.Stdout, os.Stderr
	suite.Env = append(os.Environ(), "ESTHREAD_TEST_URL="+proxy.URL())
	if err := suite.Run(); err != nil {
		t.Errorf("the suite: %v", err)
	}

	a.mu.Lock()
	defer a.mu.Unlock()
	t.Logf("checked %d requests of the library, and %d of the tests' own", a.library, a.fixture)
	require.Positive(t, a.library)
	for _, fault := range slices.Sorted(maps.Keys(a.faults)) {
		t.Errorf("%s\n\t%s", fault, a.faults[fault])
	}
}
