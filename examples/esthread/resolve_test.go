package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter"
)

func TestAConflictIsSeenAndSettledFromTheCommandLine(t *testing.T) {
	r := newSyncRig(t)
	for _, id := range []string{"1", "2"} {
		r.put(id, `{"crew":1,"t":"x"}`)
	}
	r.ok(t, "publish")
	for _, id := range []string{"1", "2"} {
		r.put(id, `{"crew":2,"t":"x"}`)
		r.ok(t, "thread", "set", r.id(id), "crew=3")
	}
	verified := r.run(t, "verify")
	assert.Equal(t, exitDifferences, verified.status)
	assert.Contains(t, verified.stdout, r.id("1")+": crew is 2 in the index and 3 in the thread\n")
	left := r.run(t, "refresh", "--soft")
	assert.Contains(t, left.stdout, "skipped 2: both sides changed; a resolve settles it\n")
	assert.Contains(t, left.stderr, "esthread resolve ID --keep index")
	assert.Contains(t, r.ok(t, "conflicts", "--item", "1"), `"property":"crew","open":true,"index":2,"thread":3`)

	r.ok(t, "sync")
	assert.Equal(t, 2, strings.Count(r.ok(t, "conflicts"), `"open":false`))
	assert.Equal(t, exitUsage, r.run(t, "resolve", "1").status)
	logged := r.run(t, "resolve", "1", "--keep", "thread", "--log", "-")
	require.Equal(t, exitOK, logged.status, logged.stderr)
	assert.Regexp(t, `^(\{"format":1,"operation":"resolve".*\n)+$`, logged.stdout)
	assert.Contains(t, logged.stderr, "resolve of fleet: succeeded")
	assert.Equal(t, `{"crew":3,"t":"x"}`, r.source("1"))

	assert.Contains(t, r.run(t, "resolve", "1", "--keep", "index").stderr, `no conflict is listed for "1"`)
	r.ok(t, "conflicts", "--item", r.id("2"), "--clear")
	assert.Empty(t, r.ok(t, "conflicts"))
	assert.Equal(t, cliResult{}, r.run(t, "verify", "--quiet"))
}

func TestSmallEditsLeaveTheRestOfAnItemAlone(t *testing.T) {
	r := newSyncRig(t)
	r.stdin = `{"id":"a","owner":"fleet","properties":{"n":1.10,"gone":1}} {"id":"b","owner":"fleet"}`
	r.ok(t, "thread", "import", "-")
	r.ok(t, "thread", "link", "a", "Near", "b")
	stamped := r.ok(t, "thread", "get", "a", "--stamp")
	r.ok(t, "thread", "set", "a", `t="x=y"`, "list=[1, 2]", "--unset", "gone")
	want := `{"id":"a","shapes":[],"name":"","owner":"fleet","properties":{"n":1.10,"t":"x=y","list":[1,2]},"links":[{"name":"Near","target":"b"}]}` + "\n"
	assert.Equal(t, want, r.ok(t, "thread", "get", "a"))

	for line, message := range map[string]string{
		"set a t=Falcon": `t='"some text"'`, "set a t": "NAME=JSON", "set c t=1": `"c"`, "get c": `"c"`,
		"link a Near c": `"c"`, "unlink a Far b": `no link "Far"`, "import -": "changed or deleted since it was exported",
	} {
		r.stdin = stamped
		result := r.run(t, strings.Fields("thread "+line)...)
		assert.NotEqual(t, exitOK, result.status, line)
		assert.Contains(t, result.stderr, message, line)
	}
	r.stdin = `{"id":"a","links":[]}`
	dry := r.run(t, "thread", "import", "-", "--dry-run")
	assert.Contains(t, dry.stderr, `line 1: item "a" would lose all its properties`)
	assert.Contains(t, dry.stdout, "1 updated")
	assert.Equal(t, want, r.ok(t, "thread", "get", "a"))
	r.ok(t, "thread", "unlink", "a", "Near", "b")
	assert.Contains(t, r.ok(t, "thread", "get", "a"), `"list":[1,2]},"links":[]`)
}

func TestSubscriptionsAreShownAndEndedAndSlipsAreNamed(t *testing.T) {
	r := newSyncRig(t)
	r.put("1", `{"crew":1}`)
	r.ok(t, "publish")
	assert.Contains(t, r.run(t, "verify", "--channel", "flete").stderr, `channel "flete" has never run here, and has no subscription; the nearest one is "fleet"`)
	assert.Contains(t, r.run(t, "publish", "--channel", "Fleet", "--dry-run").stderr, `the nearest one is "fleet"`)

	depot := func(args ...string) []string {
		return append(args, "--channel", "depot", "--indices", r.Expand("@copies:ship"))
	}
	assert.Contains(t, r.run(t, depot("thread", "subscribe", "--shape", "shipp")...).stderr, `no item has the shape "shipp"; the nearest one is "ship"`)
	r.ok(t, depot("thread", "subscribe", r.id("1"))...)
	assert.Regexp(t, `depot +nobody +0 +shipp, 1 by id +never\nfleet +nobody +0 +none +publish \S+ succeeded\n`, r.ok(t, "status", "--channel", ""))
	r.gives(0, adapter.Counts{Created: 1}, depot("refresh")...)
	assert.Regexp(t, `subscriptions +shipp, 1 by id\nlast refresh`, r.ok(t, depot("status")...))

	assert.Equal(t, exitUsage, r.run(t, depot("reset", "--unsubscribe")...).status)
	r.gives(0, adapter.Counts{Deleted: 1}, depot("reset", "--all", "--unsubscribe")...)
	r.gives(0, adapter.Counts{}, depot("refresh")...)
}
