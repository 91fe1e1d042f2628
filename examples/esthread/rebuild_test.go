package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/esthread/esthread/adapter"
)

func TestADeployCanAlwaysRunRebuild(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, r shopRig) {
		assert.Contains(t, r.ok(t, "rebuild"), r.Expand("@products: @products-gen1, as declared\n"))
		r.save(r.Expand(strings.Replace(shopSettings, "{type: keyword}", "{type: text}", 1)))
		for range 2 {
			printed := r.ok(t, "rebuild")
			assert.Contains(t, printed, r.Expand("@products-gen2, live, as declared\n"))
			assert.Contains(t, printed, r.Expand("@categories: @categories-gen1, as declared\n"))
		}
		r.exec("UPDATE products SET title = 'drill' WHERE id = 1")
		assert.Contains(t, r.ok(t, "rebuild", "--rollback"), r.Expand("@products-gen1, live, not made from"))
		assert.Contains(t, r.Source("@products/1"), "drill")
		assert.Contains(t, r.ok(t, "status"), r.Expand("@products-gen2, kept, as declared"))
		assert.NotContains(t, r.ok(t, "rebuild", "--abandon"), "gen2")
		r.ok(t, "rebuild", r.Expand("@categories"), "--force")
		assert.Contains(t, r.ok(t, "rebuild", "--retire"), r.Expand("@categories: @categories-gen2, as declared\n"))
		r.gives(exitOK, adapter.Counts{InSync: 3}, "verify")

		assert.Equal(t, exitUsage, r.run(t, "rebuild", "--rollback", "--retire").status)
		assert.Contains(t, r.run(t, "rebuild", "produce").stderr, "is not among the declared indices")
	})
}

func TestAMirrorWithNoViewsIsRebuiltFromASchema(t *testing.T) {
	r := newSyncRig(t)
	assert.Contains(t, r.run(t, "rebuild").stderr, "rebuild is for a mirror")
	r.stdin = `{"id":"1","shapes":["ship"],"owner":"fleet","properties":{"n":1}}`
	r.ok(t, "thread", "import", "-")
	r.ok(t, "refresh", "--mirror")
	rebuild := []string{"rebuild", r.Index, "--mirror", "--schema", tempFile(t, "schema.json", `{"n":"keyword"}`)}
	assert.Contains(t, r.run(t, rebuild...).stderr, "--take-over")
	r.ok(t, append(rebuild, "--take-over")...)
	assert.Contains(t, r.ok(t, "schema", r.Index), "keyword")
	r.gives(exitOK, adapter.Counts{Unchanged: 1}, "refresh", "--mirror")
}
