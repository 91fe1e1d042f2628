package records

import (
	"fmt"
	"slices"

	"github.com/esthread/esthread/mapping"
	"github.com/esthread/esthread/mapping/geo"
)

var actionMembers = []string{"_index", "_id", "_type", "routing"}

// bulkLines pairs the lines of a bulk request's body, which a file is if it begins with an action.
type bulkLines struct {
	started, active bool
	pending         *bulkAction
}

type bulkAction struct {
	name   string
	target mapping.Object
	line   int
}

func (b *bulkLines) takeAction(members mapping.Object, line int) bool {
	first := !b.started
	b.started = true
	if !first && !b.active || b.pending != nil || len(members) != 1 {
		return false
	}
	action := bulkAction{name: members[0].Name, line: line}
	target, err := mapping.ParseObject(members[0].Value)
	if err != nil || !slices.Contains([]string{"index", "create", "update", "delete"}, action.name) ||
		first && len(otherThan(actionMembers, target)) > 0 {
		return false
	}
	action.target = target
	b.active, b.pending = true, &action
	// A delete has no second line, so it is a record by itself.
	return action.name != "delete"
}

func (a *bulkAction) apply(document []byte) (content, error) {
	if a.name != "index" && a.name != "create" {
		return content{}, invalid(`the bulk action %q holds no whole document; only "index" and "create" can be read`, a.name)
	}
	if others := otherThan(actionMembers, a.target); len(others) > 0 {
		return content{}, invalid("the bulk action's settings %q cannot be honoured", others)
	}
	c := content{feature: geo.Feature{Properties: document}}
	err := c.identify(a.target.Get("_id"), a.target.Get("routing"), a.target.Get("_index"))
	return c, err
}

func (b *bulkLines) finish() error {
	if b.pending != nil {
		return fmt.Errorf("line %d: %w", b.pending.line, invalid("the input ends before the document of this bulk action"))
	}
	return nil
}
