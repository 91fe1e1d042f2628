package sqlstore

// keptStretches is how many stretches are remembered. Forgetting one only makes the feed name more.
const keptStretches = 1000

// stretch is the places of the feed after one and up to another, which requests of one origin filled.
// The feed leaps over it for the channel that wrote it, however long it is.
type stretch struct{ after, reach int64 }

var originTable = table{name: "esthread_origins", columns: []string{"seq", "reach", "origin"}}

// filledBy notes the origin of some places, which must hold only what its request itself wrote.
func (c *change) filledBy(origin string, filled stretch) error {
	if origin == "" || filled.after == filled.reach {
		return nil
	}
	var last stretch
	var lastOrigin string
	err := c.queryRow("SELECT seq, reach, origin FROM esthread_origins ORDER BY seq DESC LIMIT 1", nil, &last.after, &last.reach, &lastOrigin)
	if err != nil {
		return err
	}
	if lastOrigin == origin && last.reach == filled.after {
		filled.after = last.after
	} else if err := c.keepLatest(originTable, keptStretches); err != nil {
		return err
	}
	return c.insert(originTable, []any{filled.after, filled.reach, origin})
}

// nextToRead is the first places after a given one that the origin did not fill.
func nextToRead(s *session, place int64, origin string, latest mark) (stretch, error) {
	for origin != "" {
		var filled stretch
		err := s.queryRow("SELECT seq, reach FROM esthread_origins WHERE origin = ? AND reach > ? ORDER BY seq LIMIT 1",
			[]any{origin, place}, &filled.after, &filled.reach)
		if err != nil || filled.after > place {
			return stretch{after: place, reach: filled.after}, err
		}
		if filled.reach == 0 {
			break
		}
		place = filled.reach
	}
	return stretch{after: place, reach: latest.seq}, nil
}
