package history

import (
	"context"
	"slices"

	"github.com/esthread/esthread/internal/sync/reconcile"
	"github.com/esthread/esthread/internal/sync/side"
)

// sign is what a glance at the end of a shard's history shows. A greater one is worse.
type sign int

const (
	carriedOn sign = iota
	// restarted is a primary with a new term, which may have come up with less than the last one had.
	restarted
	lostWrites
)

var signReasons = map[sign]string{
	restarted:  "a primary shard was restarted or reopened, and may have lost writes",
	lostWrites: "it has lost writes",
}

// worstSign looks at some shards of one index, as the checkpoint has them and as they are now.
func (in inspection) worstSign(ctx context.Context, before, now []side.Shard, covered bool) (worst sign, _ error) {
	for _, was := range before {
		at := slices.IndexFunc(now, func(is side.Shard) bool { return is.Number == was.Number })
		if at < 0 {
			continue
		}
		found, err := in.signOf(ctx, was, now[at], covered)
		if err != nil || found == lostWrites {
			return found, err
		}
		worst = max(worst, found)
	}
	return worst, nil
}

func (in inspection) signOf(ctx context.Context, was, is side.Shard, covered bool) (sign, error) {
	if is.Max < was.Global {
		return lostWrites, nil
	}
	lastCovered, err := in.newest(ctx, was, was.Global, 1)
	if err != nil {
		return carriedOn, err
	}
	var knownTerm int64
	for _, seen := range lastCovered {
		token := seen.Document().Token
		switch {
		case isNews(seen) && covered:
			return lostWrites, nil // Its number was given out a second time.
		case seen.Row.DocumentToken == token && token.SeqNo == was.Global:
			return carriedOn, nil
		case !isNews(seen):
			knownTerm = token.Term
		}
	}
	// The checkpoint's last write is gone: superseded, or lost under numbers that were superseded in turn.
	newest, err := in.newest(ctx, is, is.Max, 1)
	for _, seen := range newest {
		// No shard restarts within its first term.
		if seen.Document().Token.Term > max(1, knownTerm, seen.Row.DocumentToken.Term) {
			return restarted, nil
		}
	}
	return carriedOn, err
}

// isNews reports a version of a document that the ledger has not met.
func isNews(seen reconcile.Candidate) bool {
	token := seen.Row.DocumentToken
	return !seen.Row.Exists() || !token.IsZero() && token != seen.Document().Token
}
