package sqlview

import (
	"regexp"
	"strings"

	"github.com/esthread/esthread/internal/lists"
	"github.com/esthread/esthread/internal/sqltext"
)

var plainName = regexp.MustCompile(`^[a-z_][a-z0-9_]*$`)

// reserved holds the words that either database refuses as a bare name.
var reserved = lists.Set(strings.Fields(`add all alter analyse analyze and any array as asc asymmetric authorization
	autoincrement between binary both case cast check collate collation column commit concurrently constraint create
	cross current_catalog current_date current_role current_schema current_time current_timestamp current_user default
	deferrable delete desc distinct do drop else end escape except exists false fetch for foreign freeze from full grant
	group having ilike in index initially inner insert intersect into is isnull join lateral leading left like limit
	localtime localtimestamp natural not nothing notnull null offset on only or order outer overlaps placing primary
	raise references returning right select session_user set similar some symmetric system_user table tablesample then to
	trailing transaction true union unique update user using values variadic verbose when where window with`))

// readable quotes a name only where it must, for SQL that people are to read and edit.
func readable(name string) string {
	if plainName.MatchString(name) && !reserved[name] {
		return name
	}
	return sqltext.Name(name)
}

func readableTable(t table) string {
	if t.label == t.name {
		return readable(t.name)
	}
	return t.sql
}
