// Package pgerr adds the remedy to errors of PostgreSQL that do not hint at their cause.
package pgerr

import (
	"errors"
	"fmt"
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

// Explain returns any other error, and nil, as it is.
func Explain(err error) error {
	refusal, ok := errors.AsType[coded](err)
	if !ok || refusal.SQLState() != duplicatePreparedStatement && refusal.SQLState() != unknownPreparedStatement {
		return err
	}
	return fmt.Errorf("%w; behind a pooler in transaction mode, such as PgBouncer, add default_query_exec_mode=exec "+
		"to pgx's connection string, or set the pooler's max_prepared_statements", err)
}
