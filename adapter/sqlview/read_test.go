package sqlview_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter/thread"
)

func TestEachRowIsADocument(t *testing.T) {
	onBoth(t, func(d *database) {
		all := d.list(d.open(d.shop()))
		assert.Len(d, all, 6)
		assert.JSONEq(d, `{"id":1,"title":"a","category":"odd","skus":["a1","a2"]}`, all["1"])
	})
}

func TestValuesOfPostgresStayExactInAnySession(t *testing.T) {
	d := onPostgres(t)
	d.db.SetMaxOpenConns(1)
	d.exec(`SET TimeZone = 'Asia/Tokyo'; SET DateStyle = 'German'; SET extra_float_digits = -3; SET bytea_output = 'escape';
		CREATE TABLE t (id bigint PRIMARY KEY, price numeric, ratio float8, at timestamptz, day date, nothing text,
			list int[], doc jsonb, blob bytea, yes bool, named text);
		INSERT INTO t VALUES (9007199254740993, 12345678901234567890.10, 0.1234567890123456, '2024-01-01 09:00+09', '2024-02-03', NULL,
			'{1,2}', '{"a": [1.50]}', '\xff00', true, '{"b":{}}')`)
	config := plain()
	config.JSON = []string{"named"}
	assert.Equal(t, documents{"9007199254740993": `{"id":9007199254740993,"price":12345678901234567890.10,"ratio":0.1234567890123456,` +
		`"at":"2024-01-01T00:00:00+00:00","day":"2024-02-03","nothing":null,"list":[1,2],"doc":{"a": [1.50]},"blob":"/wA=","yes":true,"named":{"b":{}}}`,
	}, d.list(d.open(config)))
}

func TestValuesOfSQLiteStayAsTheyAreStored(t *testing.T) {
	d := onSQLite(t)
	d.exec(`CREATE TABLE t (id INTEGER PRIMARY KEY, ratio REAL, at DATETIME, absent TEXT, doc JSON, looks TEXT, named TEXT, blob BLOB, yes BOOLEAN);
		INSERT INTO t VALUES (9007199254740993, 2, '2024-01-01 09:00:00', NULL, '{"a": [1.50]}', '[1]', '[2]', x'ff00', 1)`)
	config := plain()
	config.Query, config.JSON = "SELECT *, json_object('n', id) AS made FROM t", []string{"named"}
	assert.Equal(t, documents{"9007199254740993": `{"id":9007199254740993,"ratio":2.0,"at":"2024-01-01 09:00:00","absent":null,"doc":{"a":[1.50]},` +
		`"looks":"[1]","named":[2],"blob":"/wA=","yes":true,"made":{"n":9007199254740993}}`,
	}, d.list(d.open(config)))
}

func TestANullOrRepeatedIDFailsAlone(t *testing.T) {
	onBoth(t, func(d *database) {
		// The repeated one lies across the end of a page.
		d.exec("CREATE TABLE t (id int, n int); INSERT INTO t VALUES (1, 1), (2, 2), (2, 3), (3, 4), (NULL, 77)")
		r := d.replicate(plain())
		assert.Len(d, r.documents, 4)
		assert.JSONEq(d, `{"id":3,"n":4}`, r.documents["3"])
		assert.Contains(d, r.documents["2"], `more than one row with the id "2"`)
		assert.Contains(d, r.documents["(no id)"], `"n":77`)

		d.exec("DELETE FROM t WHERE n IN (3, 77)")
		r.gets("2", "(no id)")
		assert.Len(d, r.documents, 3)
	})
}

func TestARowThatTheQueryCannotWorkOutFailsAlone(t *testing.T) {
	onBoth(t, func(d *database) {
		d.exec(`CREATE TABLE t (id int PRIMARY KEY, doc text); INSERT INTO t VALUES (1, '1'), (2, '{'), (3, '3'), (4, '4')`)
		config := plain()
		config.Query = "SELECT id, " + d.pick("doc::json", "json(doc)") + " AS doc FROM t"
		all := d.list(d.open(config))
		assert.Contains(d, all["2"], "the query fails for its row")
		delete(all, "2")
		assert.Equal(d, documents{"1": `{"id":1,"doc":1}`, "3": `{"id":3,"doc":3}`, "4": `{"id":4,"doc":4}`}, all)
	})
}

func TestAnIDThatNoRowCouldHaveIsDeleted(t *testing.T) {
	onBoth(t, func(d *database) {
		d.things()
		strangers := []string{"abc", "99999999999999999999", "01", "1.0", " 1", "-", "1'); DROP TABLE t; --", "\x00", `"{\`}
		lookups, err := d.open(plain()).Get(d.Context(), append(strangers, "1"))
		require.NoError(d, err)
		for i, id := range strangers {
			assert.Equal(d, thread.Deleted, lookups[i].Status, id)
		}
		assert.Equal(d, thread.Found, lookups[len(strangers)].Status)
	})
}

func TestTextIDsArePagedWhateverTheirCollation(t *testing.T) {
	onBoth(t, func(d *database) {
		d.exec(`CREATE TABLE t (id text COLLATE ` + d.pick(`"und-x-icu"`, "NOCASE") + ` PRIMARY KEY);
			INSERT INTO t VALUES ('a'), ('B'), ('c'), ('É'), ('10'), ('9'), ('x"y\,}'), ('NULL')`)
		r := d.replicate(plain())
		assert.Len(d, r.documents, 8)
		d.exec(`UPDATE t SET id = 'b' WHERE id = 'B'; DELETE FROM t WHERE id IN ('x"y\,}', 'NULL')`)
		r.gets("B", "b", `x"y\,}`, "NULL")
	})
}

func TestAColumnGivesTheRouting(t *testing.T) {
	onBoth(t, func(d *database) {
		d.exec("CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t VALUES (1, 7), (2, NULL)")
		config := plain()
		config.Routing = "n"
		assert.Equal(d, documents{"1": `{"_routing":"7","id":1,"n":7}`, "2": `{"_routing":"2","id":2,"n":null}`}, d.list(d.open(config)))
	})
}
