package plan_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/esthread/esthread/internal/sync/plan"
)

func TestADeclarationsDigestIsFixed(t *testing.T) {
	declared := plan.Declaration{Mappings: json.RawMessage(`{ "dynamic": false, "_meta": {"team": "shop"} }`)}
	assert.JSONEq(t, `{"settings":{},"mappings":{"dynamic":false,"_meta":{"team":"shop","esthread":{"declaration":"ffd462b41254cc61"}}},"aliases":{"products":{}}}`,
		string(declared.Body("products")))
}
