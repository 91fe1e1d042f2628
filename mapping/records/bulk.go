package records

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/esthread/esthread/mapping"
	"github.com/esthread/esthread/mapping/geo"
)

var actionMembers = []string{"_index", "_id", "_type", "routing", "_routing"}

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

// pair gives the action that a line is the document of, or takes the line as an action and waits for
// its document. An action that is no use comes back at once, as does a line that lacks its other half.
func (b *bulkLines) pair(members mapping.Object, line int) (action *bulkAction, waits bool, err error) {
	first, next := !b.started, parseAction(members, line)
	b.started = true
	if first {
		b.active = next != nil && (next.addressed() || len(otherThan(actionMembers, next.target)) == 0)
	}
	action, b.pending = b.pending, nil
	switch {
	case !b.active:
		return nil, false, nil
	case action != nil && next != nil && next.addressed():
		b.pending = next
		return nil, false, invalid("the bulk action on line %d has no document", action.line)
	case action != nil:
		return action, false, nil
	case next == nil:
		return nil, false, invalid("the file is the body of a bulk request, and this line follows no action")
	case next.name == "delete": // It has no second line.
		return next, false, nil
	}
	b.pending = next
	return nil, true, nil
}

func parseAction(members mapping.Object, line int) *bulkAction {
	if len(members) != 1 || !slices.Contains([]string{"index", "create", "update", "delete"}, members[0].Name) {
		return nil
	}
	target, err := mapping.ParseObject(members[0].Value)
	if err != nil {
		return nil
	}
	return &bulkAction{name: members[0].Name, target: target, line: line}
}

// addressed tells an action from a document that has just a field of that name.
func (a *bulkAction) addressed() bool {
	return a.target.Get("_id") != nil || a.target.Get("_index") != nil
}

func (c *content) fromBulk(a *bulkAction, body []byte, options *ReadOptions) (change Change, _ error) {
	known := actionMembers
	if a.name != "index" && a.name != "create" {
		// Without retries, an update that meets another write fails, and says so.
		change, known = Change(a.name), append([]string{"retry_on_conflict", "_retry_on_conflict"}, actionMembers...)
	}
	switch others := otherThan(known, a.target); {
	case change != "" && !options.Changes:
		return "", invalid(`the bulk action %q holds no whole document; only "index" and "create" can be read`, a.name)
	case len(others) > 0:
		return "", invalid("the bulk action's settings %q cannot be honoured", others)
	case change == Update && (options.Latitude != "" || cmp.Or(options.CRS, geo.WGS84) != geo.WGS84):
		return "", invalid("an update is sent as it is, so no point is made of it and nothing in it is reprojected")
	case change != Delete:
		c.feature.Properties = body
	}
	routing := a.target.Get("routing")
	if routing == nil {
		routing = a.target.Get("_routing") // Its name before version 7.
	}
	return change, c.identify(a.target.Get("_id"), routing, a.target.Get("_index"))
}

func (b *bulkLines) finish() error {
	if b.pending != nil {
		return fmt.Errorf("line %d: %w", b.pending.line, invalid("the input ends before the document of this bulk action"))
	}
	return nil
}
