package sqlconn

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// coded is the error of any driver that tells its SQLSTATE.
type coded interface {
	error
	SQLState() string
}

const (
	duplicatePreparedStatement = "42P05"
	unknownPreparedStatement   = "26000"
)

// Explain adds the remedy to an error of PostgreSQL that does not hint at its cause.
func Explain(err error) error {
	refusal, ok := errors.AsType[coded](err)
	if !ok || refusal.SQLState() != duplicatePreparedStatement && refusal.SQLState() != unknownPreparedStatement {
		return err
	}
	return fmt.Errorf("%w; behind a pooler in transaction mode, such as PgBouncer, add default_query_exec_mode=exec "+
		"to pgx's connection string, or set the pooler's max_prepared_statements", err)
}

// State is the SQLSTATE of an error of PostgreSQL, and empty for any other.
func State(err error) string {
	if failure, ok := errors.AsType[coded](err); ok {
		return failure.SQLState()
	}
	return ""
}

// StateClass is the first two characters of that.
func StateClass(err error) string {
	state := State(err)
	return state[:min(len(state), 2)]
}

// SQLiteSays tells SQLite's errors by their text, which is the same under every driver.
func SQLiteSays(err error, text string) bool {
	return err != nil && strings.Contains(err.Error(), text)
}

// IsBusy reports that another connection has a SQLite file locked.
func IsBusy(err error) bool {
	return SQLiteSays(err, "database is locked") || SQLiteSays(err, "database table is locked")
}

// IsMistake reports an error that lies in the statement, and that no further try will mend.
func IsMistake(err error) bool {
	sqliteMistakes := []string{"SQL logic error", "syntax error", "no such ", "ambiguous", "missing argument", "missing named"}
	if State(err) == "" {
		return slices.ContainsFunc(sqliteMistakes, func(text string) bool { return SQLiteSays(err, text) }) && !SQLiteSays(err, "no such host")
	}
	return slices.Contains([]string{"0A", "22", "3F", "42"}, StateClass(err))
}
