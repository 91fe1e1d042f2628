package source

import (
	"encoding/json"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter/eserr"
)

const (
	goldenPartition = `{"version":1,"names":"ships","index":"ships-2","uuid":"u","history":"h","via":["ships"],"vectors":true,` +
		`"shard":0,"routing":["r"],"range":{"after":-1,"through":9007199254740993},"node":"n"}`
	goldenSlice      = `{"version":1,"names":"ships*","noSeqNo":true,"slice":{"id":1,"max":2}}`
	goldenCursor     = `{"version":1,"partition":"0e2100eefeee646f","after":9007199254740993,"done":true}`
	goldenCheckpoint = `{"version":1,"name":"ships","indices":[{"index":"ships-2","uuid":"u","history":"h","via":["ships"],"scope":"s",` +
		`"shards":[{"shard":1,"global":4,"max":5}]}]}`
	goldenUnavailable = `{"version":1,"name":"ships","unavailable":"why"}`
)

func decodeGolden[T any](t *testing.T, golden string) T {
	t.Helper()
	var value T
	require.NoError(t, json.Unmarshal([]byte(golden), &value))
	encoded, err := json.Marshal(value)
	require.NoError(t, err)
	require.Equal(t, golden, string(encoded))
	return value
}

func TestStoredFormats(t *testing.T) {
	p := decodeGolden[Partition](t, goldenPartition)
	assert.Equal(t, `shard 0 of "ships-2"`, p.String())
	assert.Equal(t, `slice 1 of "ships*"`, decodeGolden[Partition](t, goldenSlice).String())
	c := decodeGolden[Cursor](t, goldenCursor)
	assert.True(t, c.Done())
	assert.Equal(t, c.data.Partition, p.data.fingerprint())
	assert.Equal(t, shardMark{Shard: 1, Global: 4, Max: 5}, decodeGolden[Checkpoint](t, goldenCheckpoint).data.Indices[0].Shards[0])
	assert.Equal(t, "why", decodeGolden[Checkpoint](t, goldenUnavailable).Unavailable())
	assert.Zero(t, decodeGolden[Cursor](t, "null"))
	assert.Zero(t, decodeGolden[Checkpoint](t, "null"))
	// Processes of different releases must agree on whose shard it is.
	assert.Equal(t, 6, p.data.member(7))
}

func TestStoredFormatsRefuseWhatTheyDoNotKnow(t *testing.T) {
	for _, into := range []json.Unmarshaler{&Partition{}, &Cursor{}, &Checkpoint{}} {
		err := into.UnmarshalJSON([]byte(`{"version":2,"name":[],"names":[],"partition":[]}`))
		require.ErrorIs(t, err, eserr.ErrNewerFormat)
		require.ErrorContains(t, err, "version 2")
		for _, broken := range []string{`{}`, `{"version":1}`, `[]`, `"x"`, `{"version":1`, `{"version":1,"names":"a","shard":0}`} {
			require.ErrorIs(t, into.UnmarshalJSON([]byte(broken)), eserr.ErrInvalid, "%T of %s", into, broken)
		}
	}
}

func FuzzStoredFormats(f *testing.F) {
	for _, seed := range []string{goldenPartition, goldenSlice, goldenCursor, goldenCheckpoint, goldenUnavailable} {
		f.Add([]byte(seed), []byte(goldenCheckpoint))
	}
	f.Fuzz(func(t *testing.T, first, second []byte) {
		var p, again Partition
		if p.UnmarshalJSON(first) == nil {
			encoded, err := p.MarshalJSON()
			require.NoError(t, err)
			require.NoError(t, again.UnmarshalJSON(encoded))
			require.Equal(t, p.String(), again.String())
		}
		var since, until Checkpoint
		if since.UnmarshalJSON(first) == nil && until.UnmarshalJSON(second) == nil && until.Unavailable() == "" {
			_, err := (&Reader{}).Changes(t.Context(), since, until)
			require.NoError(t, err)
		}
	})
}

func TestBalanceIsAsEvenAsItCanBe(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 5))
	for range 300 {
		members := 1 + random.IntN(4)
		choices := make([][]int, random.IntN(9))
		for shard := range choices {
			choices[shard] = random.Perm(members)[:1+random.IntN(min(members, 2))]
		}
		loads := make([]int, members)
		for shard, owner := range balance(choices, members) {
			require.Contains(t, choices[shard], owner)
			loads[owner]++
		}
		require.Equal(t, smallestLargestShare(choices, make([]int, members)), slices.Max(loads), "%v", choices)
	}
}

func smallestLargestShare(choices [][]int, loads []int) int {
	if len(choices) == 0 {
		return slices.Max(loads)
	}
	var outcomes []int
	for _, member := range choices[0] {
		loads[member]++
		outcomes = append(outcomes, smallestLargestShare(choices[1:], loads))
		loads[member]--
	}
	return slices.Min(outcomes)
}

func TestTheWaysToNameANode(t *testing.T) {
	for address, places := range map[string][]string{
		"10.0.0.1:9200":    {"id", "name", "10.0.0.1", "10.0.0.1:9200"},
		"es1/10.0.0.1:920": {"es1", "es1:920", "10.0.0.1:920"},
		"[::1]:9200":       {"::1", "[::1]:9200"},
	} {
		node := nodeInfo{Name: "name"}
		node.HTTP.Address = address
		for _, place := range places {
			assert.True(t, node.is("id", place), "%s is %s", address, place)
		}
		for _, place := range []string{"", "10.0.0.1:9201", "10.0.0.11"} {
			assert.False(t, node.is("id", place), "%s is not %s", address, place)
		}
	}
}
