package adapter

import (
	"context"
	"fmt"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/engine"
	"github.com/esthread/esthread/internal/sync/plan"
	"github.com/esthread/esthread/verify"
)

// ResolveOptions holds the options of a resolve. Keep and Only are required, and an id is as for
// [Channel.ConflictsOf].
type ResolveOptions struct {
	Options
	// Keep is verify.Index or verify.Thread.
	Keep verify.Side

	_ [0]func()
}

// Resolve gives both sides the value that one of them had in a conflict, even if the other has won since, and
// then forgets the conflict. It writes nothing else. An item fails, and keeps its conflicts, if that would
// overwrite a value which they do not list.
func (c *Channel) Resolve(ctx context.Context, options ResolveOptions) (Report, error) {
	request := engine.Request{Operation: plan.Refresh}
	if options.Keep == verify.Index {
		request.Operation = plan.Publish
	}
	var err error
	switch chosen, sound := options.selection(); {
	case options.Keep != verify.Index && options.Keep != verify.Thread:
		err = fmt.Errorf("%w: the side to keep is index or thread, not %q", eserr.ErrInvalid, options.Keep)
	case !chosen.named || !sound:
		err = fmt.Errorf("%w: name the items, with Only alone", eserr.ErrInvalid)
	default:
		request.Conflicts, err = c.findConflicts(ctx, chosen.ids)
	}
	if err != nil {
		err = failureOf(ctx, Resolve, err)
		return Report{Operation: Resolve, Channel: c.config.Channel}.finished(ctx, engine.Result{}, err), err
	}
	options.Only, options.IDs = Items(itemsOf(request.Conflicts)...), nil
	return c.run(ctx, options.Options, request)
}
