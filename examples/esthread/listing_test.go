package main

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"

	"github.com/esthread/esthread/internal/releasetest"
)

func TestTheCommandsAndFlagsAreTheListedOnes(t *testing.T) {
	var lines []string
	list := func(owner string, flags *pflag.FlagSet) {
		flags.VisitAll(func(flag *pflag.Flag) {
			lines = append(lines, fmt.Sprintf("%s --%s %s, default %q", owner, flag.Name, flag.Value.Type(), flag.DefValue))
		})
	}
	list("esthread", new(app).generalFlags())
	for _, c := range commands {
		lines = append(lines, strings.TrimSpace(c.invocation()+" "+c.args))
		if one, several := strings.CutSuffix(c.args, " FILE..."); several {
			lines = append(lines, c.invocation()+" "+one+" FILE")
		}
		flags := newFlagSet()
		c.setup(flags)
		list(c.invocation(), flags)
	}
	releasetest.RequireListing(t, "../../api/command.txt", lines)
}

func TestVersion(t *testing.T) {
	printed := cli{}.ok(t, "version")
	assert.Contains(t, printed, runtime.Version())
	assert.Equal(t, printed, cli{}.ok(t, "--version"))
	assert.JSONEq(t, fmt.Sprintf(`{"version":%q,"go":%q}`, strings.Fields(printed)[1], runtime.Version()), cli{}.ok(t, "version", "--json"))
}
