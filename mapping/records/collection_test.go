package records_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/mapping/records"
)

const (
	typed    = `"type":"FeatureCollection"`
	features = `"features":[` + feature + `]`
	two      = `"features":[` + feature + "," + feature + `]`
	located  = `"crs":` + grid
)

func object(members ...string) string { return "{" + strings.Join(members, ",") + "}" }

// long is a list of features that reaches past where a document is looked for.
var long = `"features":[` + strings.Repeat(feature+",", 12_000) + feature + `]`

func TestADocumentIsNotTakenForACollection(t *testing.T) {
	for file, want := range map[string]string{
		object(`"_id":"r1"`, `"owner":"x"`, typed, `"features":[]`): "r1/" + object(`"owner":"x"`, typed, `"features":[]`),
		object(`"_id":"p7"`, `"name":"parcel"`, features):           "p7/" + object(`"name":"parcel"`, features),
		object(`"_id":"p7"`, typed, located, long):                  "p7/" + object(typed, located, long),
		object(typed, features, `"_routing":"r"`):                   "/r" + object(typed, features),
		object(features, typed, `"_index":"i"`):                     "/" + object(features, typed),
		object(`"name":"parcel"`, located, features):                "/" + object(`"name":"parcel"`, located, features),
		object(features, `"owner":"x"`):                             "/" + object(features, `"owner":"x"`),
		object(features, `"type":"parcel"`):                         "/" + object(features, `"type":"parcel"`),
	} {
		got, err := summarise(strings.NewReader("{}\n"+file+"\n{}"), records.ReadOptions{})
		require.NoError(t, err)
		assert.Equal(t, []string{"/{}", want, "/{}"}, got, "%.80s", file)
	}
}

func TestTheLineAfterABulkActionIsItsDocument(t *testing.T) {
	for _, document := range []string{
		object(typed, features), object(typed, `"features":[]`), object(features), feature,
		`{"type":"Feature","geometry":"round"}`, `{"_shards":1,"hits":{"hits":[]}}`,
	} {
		got, err := summarise(strings.NewReader(`{"index":{"_id":"1"}}`+"\n"+document+"\n"+`{"index":{"_id":"2"}}`+"\n{}"), records.ReadOptions{})
		require.NoError(t, err)
		assert.Equal(t, []string{"1/" + document, "2/{}"}, got)
	}
}

func TestADocumentThatIsKnownTooLateFails(t *testing.T) {
	for _, c := range []struct {
		file, cause string
		want        []string
	}{
		{object(typed, long, `"_id":"a"`), `has "_id", so it was not read`, nil},
		{object(`"name":"parcel"`, located, long), `no type "FeatureCollection", so it was not read`, nil},
		{object(long, `"type":"parcel"`), `a "type" other than`, nil},
		{object(typed, located, features, `"_routing":"r"`), `has "_routing", so it was not read`, nil},
		{object(typed, located, two, `"_id":"a"`), `has "_id", and only its features were read`, []string{onGrid, onGrid}},
		{object(`"owner":"x"`, typed, `"features":[]`), "members of its own and no feature", nil},
	} {
		file := "{}\n" + c.file + "\n{}"
		got, err := summarise(strings.NewReader(file), records.ReadOptions{})
		require.NoError(t, err)
		assert.Equal(t, append(append([]string{"/{}"}, c.want...), "!2", "/{}"), got, c.cause)

		_, err = summarise(strings.NewReader(file), records.ReadOptions{Strict: true})
		require.ErrorIs(t, err, eserr.ErrInvalid)
		require.ErrorContains(t, err, c.cause)
		require.ErrorContains(t, err, `put it under "_source"`)
	}
}

func TestACollectionsForeignMembersAreNamed(t *testing.T) {
	for file, want := range map[string][][]string{
		object(typed, `"name":"roads"`, located, `"bbox":[1,2,1,2]`, two):   {nil, nil},
		object(`"name":"roads"`, located, two, typed):                       {nil, nil},
		object(typed, `"metadata":{}`, two, `"totalFeatures":2`):            {{"metadata", "totalFeatures"}, nil},
		object(typed, `"a":1`, located, two, `"exceededTransferLimit":1`):   {{"a"}, {"exceededTransferLimit"}},
		object(typed, `"features":[]`, `"totalFeatures":0`):                 nil,
		object(`"owner":"x"`, typed, `"features":[]`) + "\n" + `{"crew":1}`: {{"owner"}},
	} {
		var got [][]string
		for record, err := range records.Read(strings.NewReader(file), records.ReadOptions{}) {
			require.NoError(t, errors.Join(err, record.Err))
			got = append(got, record.Ignored)
		}
		assert.Equal(t, want, got, file)
	}
}

func TestACollectionThatIsCutShortGivesItsWholeFeatures(t *testing.T) {
	got, err := summarise(strings.NewReader(strings.TrimSuffix(object(typed, located, two), "]}")), records.ReadOptions{})
	require.ErrorContains(t, err, "the input ends")
	assert.Equal(t, []string{onGrid, onGrid}, got)
}

func TestTheMembersOfALastEmptyCollectionAreNotLostInSilence(t *testing.T) {
	file := object(typed, located, two) + "\n" + object(`"owner":"x"`, typed, `"features":[]`)
	got, err := summarise(strings.NewReader(file), records.ReadOptions{})
	require.NoError(t, err)
	assert.Equal(t, []string{onGrid, onGrid, "!2"}, got)
}
