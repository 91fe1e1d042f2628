//go:build unix

package faulttest

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/esthread/esthread/adapter"
)

type operation string

const (
	publish     operation = "publish"
	softRefresh operation = "soft refresh"
	hardRefresh operation = "refresh"
	reset       operation = "reset"
	resetAll    operation = "reset all"
	verifyAll   operation = "verify"
)

var writingOperations = []operation{publish, softRefresh, hardRefresh, reset, resetAll}

func (o operation) on(ctx context.Context, channel *adapter.Channel, options adapter.Options, dryRun bool) (adapter.Report, error) {
	switch o {
	case publish:
		return channel.Publish(ctx, adapter.PublishOptions{Options: options, DryRun: dryRun})
	case softRefresh, hardRefresh:
		return channel.Refresh(ctx, adapter.RefreshOptions{Options: options, DryRun: dryRun, Soft: o == softRefresh})
	case reset, resetAll:
		return channel.Reset(ctx, adapter.ResetOptions{Options: options, DryRun: dryRun, All: o == resetAll})
	default:
		return channel.Verify(ctx, adapter.VerifyOptions{Options: options})
	}
}

// origin says where a record comes from.
type origin int

const (
	native origin = iota
	own
	subscribed
	// ended is a subscription that ends after the two sides have agreed.
	ended
)

// sides is a record's state as "document/item". Each side has one letter for each of two properties:
// 0 is the agreed value, D one written into the document and T one written into the thread. A side
// that does not exist is "-". For a link it is "entry/link", with x for one that exists.
type sides string

const (
	agreed = "00"
	absent = "-"
)

func (s sides) inIndex() string  { return strings.Split(string(s), "/")[0] }
func (s sides) inThread() string { return strings.Split(string(s), "/")[1] }

// outcomes is a state before an operation, and after each that changes it.
type outcomes struct{ before, publish, soft, hard sides }

func (o outcomes) after(op operation) sides {
	if changed := map[operation]sides{publish: o.publish, softRefresh: o.soft, hardRefresh: o.hard}[op]; changed != "" {
		return changed
	}
	return o.before
}

// record is one case of the rules of sync. Its id begins with "new" if the sides never agreed on it.
type record struct {
	id     string
	origin origin
	outcomes
}

var records = []record{
	{"same", native, outcomes{"00/00", "", "", ""}},
	{"anchor", native, outcomes{"00/00", "", "", ""}},
	{"document-edited", native, outcomes{"D0/00", "D0/D0", "", "00/00"}},
	{"item-edited", native, outcomes{"00/T0", "", "T0/T0", "T0/T0"}},
	{"edited-apart", native, outcomes{"D0/0T", "D0/DT", "", "0T/0T"}},
	{"clash", native, outcomes{"D0/T0", "D0/D0", "", "T0/T0"}},
	{"document-deleted", native, outcomes{"-/00", "-/-", "", "00/00"}},
	{"item-deleted", native, outcomes{"00/-", "", "-/-", "-/-"}},
	{"edit-against-delete", native, outcomes{"D0/-", "D0/D0", "", "-/-"}},
	{"new-document", native, outcomes{"DD/-", "DD/DD", "", ""}},
	{"new-neighbour", native, outcomes{"DD/-", "DD/DD", "", ""}},

	{"own-document-edited", own, outcomes{"D0/00", "D0/D0", "", "00/00"}},
	{"own-item-edited", own, outcomes{"00/T0", "", "T0/T0", "T0/T0"}},
	{"own-clash", own, outcomes{"D0/T0", "D0/D0", "", "T0/T0"}},
	{"own-document-deleted", own, outcomes{"-/00", "-/-", "", "00/00"}},
	{"own-item-deleted", own, outcomes{"00/-", "", "-/-", "-/-"}},
	{"new-own", own, outcomes{"-/TT", "", "TT/TT", "TT/TT"}},

	{"subscribed-same", subscribed, outcomes{"00/00", "", "", ""}},
	{"subscribed-document-edited", subscribed, outcomes{"D0/00", "D0/D0", "", "00/00"}},
	{"subscribed-item-edited", subscribed, outcomes{"00/T0", "", "T0/T0", "T0/T0"}},
	{"subscribed-clash", subscribed, outcomes{"D0/T0", "", "", "T0/T0"}},
	{"subscribed-document-deleted", subscribed, outcomes{"-/00", "", "", "00/00"}},
	{"new-subscribed", subscribed, outcomes{"-/TT", "", "TT/TT", "TT/TT"}},
	{"new-subscribed-too", subscribed, outcomes{"-/TT", "", "TT/TT", "TT/TT"}},

	{"ended-same", ended, outcomes{"00/00", "", "", ""}},
	{"ended-edited", ended, outcomes{"D0/00", "", "", ""}},
}

func isNew(id string) bool { return strings.HasPrefix(id, "new") }

func recordNamed(id string) record {
	return records[slices.IndexFunc(records, func(r record) bool { return r.id == id })]
}

func (r record) removedBy(op operation) bool {
	return op == reset && r.origin == ended || op == resetAll && (r.origin == ended || r.origin == subscribed)
}

func (r record) after(op operation) sides {
	if r.removedBy(op) {
		return sides(absent + "/" + r.before.inThread())
	}
	return r.outcomes.after(op)
}

// controlled reports whether the record has a control entry after an operation. A copy that was deleted
// by hand keeps its entry as long as the item could restore it.
func (r record) controlled(op operation) bool {
	after := r.after(op)
	return r.origin != native && !r.removedBy(op) && (after.inIndex() != absent || !isNew(r.id) && after.inThread() != absent)
}

// value is a text that only this property of this record ever has, so that it can be looked for.
func (r record) value(property int, letter byte) string {
	return fmt.Sprintf("(%s %d %c)", r.id, property, letter)
}

// content is a side's JSON, with its keys in order.
func (r record) content(side string) string {
	return fmt.Sprintf(`{"a":%q,"b":%q,"n":9007199254740993}`, r.value(0, side[0]), r.value(1, side[1]))
}

// link is one case of the rules for links. Its name begins with "new" if the sides never agreed on it.
type link struct {
	name, source, target string
	outcomes
}

var links = []link{
	{"kept", "same", "anchor", outcomes{"x/x", "", "", ""}},
	{"entry-deleted", "same", "anchor", outcomes{"-/x", "-/-", "", "x/x"}},
	{"link-deleted", "anchor", "same", outcomes{"x/-", "", "-/-", "-/-"}},
	{"new-entry", "anchor", "same", outcomes{"x/-", "x/x", "", ""}},
	{"new-link", "same", "anchor", outcomes{"-/x", "", "x/x", "x/x"}},
	{"new-between-documents", "new-document", "new-neighbour", outcomes{"x/-", "x/x", "", ""}},
	{"new-between-copies", "new-subscribed", "new-own", outcomes{"-/x", "", "x/x", "x/x"}},
	{"from-a-copy", "subscribed-same", "anchor", outcomes{"x/x", "", "", ""}},
	{"to-a-copy", "anchor", "subscribed-same", outcomes{"x/x", "", "", ""}},
	{"from-an-ended-copy", "ended-same", "anchor", outcomes{"x/x", "", "", ""}},
}

func (l link) after(op operation) sides {
	if recordNamed(l.source).removedBy(op) || recordNamed(l.target).removedBy(op) {
		return sides(absent + "/" + l.before.inThread())
	}
	return l.outcomes.after(op)
}
