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
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter/estest"
	"github.com/esthread/esthread/internal/dialecttest"
	"github.com/esthread/esthread/internal/faultproxy"
)

// audit checks requests as they pass, and keeps one example of each fault.
type audit struct {
	checkers map[dialecttest.Release]dialecttest.Checker

	mu               sync.Mutex
	library, fixture int
	faults           map[string]string
}

var generatedName = regexp.MustCompile(`test-[a-z2-7]{16}`)

func (a *audit) record(request faultproxy.Request, status int) {
	fixture := request.Header.Get("User-Agent") == "estest"
	faults := map[string]string{}
	for release, check := range a.checkers {
		// The list for 7.16 covers only the library. Tests send bad requests on purpose, to see them refused.
		if fixture && release.Major == 7 {
			continue
		}
		if err := check(request); err != nil && status != http.StatusBadRequest {
			fault := generatedName.ReplaceAllString(fmt.Sprintf("%s: %v", release, err), "INDEX")
			faults[fault] = fmt.Sprintf("%s %s?%s %.300s", request.Method, request.Path, request.Query.Encode(), dialecttest.PlainBody(request))
		}
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	maps.Copy(a.faults, faults)
	if fixture {
		a.fixture++
	} else {
		a.library++
	}
}

// TestSuite runs the command in ESTHREAD_TEST_COMMAND at the module's root, against the proxy.
func TestSuite(t *testing.T) {
	require.NotEmpty(t, os.Getenv(specificationsVariable), "run this by make test-dialect")
	a := &audit{checkers: map[dialecttest.Release]dialecttest.Checker{}, faults: map[string]string{}}
	for _, release := range []dialecttest.Release{dialecttest.V7, {Major: 8}, dialecttest.V9} {
		a.checkers[release] = checkerFor(t, release)
	}
	server := estest.Start(t)
	pose := dialecttest.Pose(dialecttest.V9, isOpenSearch(t, server))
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
