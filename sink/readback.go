package sink

import "context"

// explainConflicts turns the conflicts that are no failure into successes.
func (c *Client) explainConflicts(_ context.Context, _ *batch, conflicts []*entry) {
	for _, e := range conflicts {
		switch {
		case e.generatedID:
			e.succeed(Created) // Nobody else knows the id.
		case e.ignoreExisting:
			e.succeed(Noop)
		}
	}
}
