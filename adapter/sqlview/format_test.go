package sqlview_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// What an earlier release has installed must count as installed, or each upgrade would need the right to
// change the schema, and compare everything.
func TestACaptureOfVersion1IsTakenAsItIs(t *testing.T) {
	onBoth(t, func(d *database) {
		d.things()
		config := plain()
		config.NoInstall = true
		path := filepath.Join("testdata", d.pick("postgres", "sqlite")+"-1.sql")
		script, err := os.ReadFile(path)
		require.NoError(d, err)
		d.exec(string(script))
		r := d.replicate(config)
		d.exec("DELETE FROM t WHERE id = 2")
		r.gets("2")
		assert.Regexp(d, `^\{"v":1,"epoch":"[0-9a-f]{16}/[0-9a-f]{16}","from":"`+d.pick(`\d+:\d+:[\d,]*`, `2/-?\d+`)+`"\}$`, r.cursor)
	})
}
