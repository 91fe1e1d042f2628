package temporal

import (
	"encoding/json"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/internal/releasetest"
)

const manualPage = "docs/temporal.md"

func TestTheManualsGoSnippetsCompile(t *testing.T) {
	const adapterPackage = "github.com/esthread/esthread/adapter"
	checker := releasetest.NewTypeChecker(t, "context", "time", "go.temporal.io/sdk/client", adapterPackage, adapterPackage+"/temporal")
	for _, snippet := range releasetest.Snippets(t, "go", manualPage) {
		assert.NoError(t, checker.Check(snippet, "var (ctx context.Context; connection client.Client; channel *adapter.Channel)"))
	}
}

func TestTheManualsWorkflowInputIsAccepted(t *testing.T) {
	var commands []string
	for _, snippet := range releasetest.Snippets(t, "sh", manualPage) {
		commands = append(commands, regexp.MustCompile(`(?m)^temporal .*`).FindAllString(snippet.Text, -1)...)
	}
	require.NotEmpty(t, commands)
	for _, command := range commands {
		_, input, found := strings.Cut(command, " --type "+OperationWorkflow+" --input '")
		require.True(t, found, command)
		decoder := json.NewDecoder(strings.NewReader(input))
		decoder.DisallowUnknownFields()
		var request Request
		require.NoError(t, decoder.Decode(&request))
		assert.NoError(t, request.check())
	}
}
