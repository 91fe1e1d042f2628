package sqlstore

import (
	"context"
	"database/sql"
	"fmt"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/adapter/thread"
	"github.com/esthread/esthread/internal/storerule"
	"github.com/esthread/esthread/mapping"
)

const (
	cursorVersion = 1
	cursorFormat  = "sqlstore.%d.%d.%d.%s"
)

// cursor is a place in the feed, with the latest mark at the time that it was given. A database that
// does not reach that mark has another history.
type cursor struct {
	place  int64
	latest mark
}

func (c cursor) String() string {
	return fmt.Sprintf(cursorFormat, cursorVersion, c.place, c.latest.seq, c.latest.token)
}

// parseCursor gives the zero cursor, which no database knows, for text that is not a cursor.
func parseCursor(text string) (cursor, error) {
	var parsed cursor
	var version int
	_, _ = fmt.Sscanf(text, cursorFormat, &version, &parsed.place, &parsed.latest.seq, &parsed.latest.token)
	if version > cursorVersion {
		return cursor{}, fmt.Errorf("%w: the feed's cursor has version %d, and this release knows up to %d",
			eserr.ErrNewerFormat, version, cursorVersion)
	}
	if parsed.String() != text {
		return cursor{}, nil
	}
	return parsed, nil
}

// Changes implements [thread.Feed]. It names each item and link once, at its latest change, and
// names those that the channel does not see too.
func (v *View) Changes(ctx context.Context, request thread.ChangesRequest) (page thread.ChangePage, err error) {
	if err := storerule.CheckLimit(request.Limit); err != nil {
		return page, err
	}
	from, err := parseCursor(request.Cursor)
	if err != nil {
		return page, err
	}
	err = v.store.db.snapshot(ctx, func(s *session) error {
		latest, err := latestMark(s)
		if err != nil || request.Cursor == "" {
			page = thread.ChangePage{Cursor: cursor{place: latest.seq, latest: latest}.String()}
			return err
		}
		reach, err := reachOf(s, from.latest.token)
		if err != nil || reach == 0 || reach < from.latest.seq {
			page = thread.ChangePage{Expired: true}
			return err
		}
		next, err := nextToRead(s, from.place, request.Except, latest)
		if err == nil {
			page, err = v.changesIn(s, next, latest, request.Limit)
		}
		return err
	})
	return page, err
}

func (v *View) changesIn(s *session, places stretch, latest mark, limit int) (page thread.ChangePage, err error) {
	// An item's row has no target, and its version in the place of a link's name.
	statement := `SELECT * FROM (SELECT i.seq, i.id, CASE WHEN ` + v.audience.condition + ` THEN i.version ELSE '' END, CAST(NULL AS ` + s.dialect.columnTypes("TEXT") + `)
			FROM esthread_items i WHERE i.seq > ? AND i.seq <= ? ORDER BY i.seq LIMIT ?) AS items
		UNION ALL SELECT * FROM (SELECT seq, source, name, target FROM esthread_links WHERE seq > ? AND seq <= ? ORDER BY seq LIMIT ?) AS links
		ORDER BY 1 LIMIT ?`
	place, most := places.after, int64(limit)
	err = s.query(statement, v.audience.with(place, places.reach, most, place, places.reach, most, most), func(rows *sql.Rows) error {
		var id, nameOrVersion string
		var target sql.NullString
		err := rows.Scan(&place, &id, &nameOrVersion, &target)
		if target.Valid {
			page.Links = append(page.Links, mapping.Link{Source: id, Name: nameOrVersion, Target: target.String})
		} else {
			page.Items = append(page.Items, thread.Changed{ID: id, Version: nameOrVersion})
		}
		return err
	})
	if len(page.Items)+len(page.Links) < limit {
		place = places.reach
	}
	page.More = place < latest.seq
	page.Cursor = cursor{place: place, latest: latest}.String()
	return page, err
}
