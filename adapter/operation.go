package adapter

import "github.com/esthread/esthread/verify"

// Operation is what a run does. Reports, conflicts and the entries of the item log name it alike.
type Operation = verify.Operation

// The operations. Refresh is the hard one.
const (
	Publish     Operation = "publish"
	Refresh     Operation = "refresh"
	SoftRefresh Operation = "soft-refresh"
	Verify      Operation = "verify"
	Reset       Operation = "reset"
	Resolve     Operation = "resolve"
	Rebuild     Operation = "rebuild"
	Rollback    Operation = "rollback"
	Retire      Operation = "retire"
	Abandon     Operation = "abandon"
	// Copying is that of [Copy].
	Copying Operation = "copy"
)
