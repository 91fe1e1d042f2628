package sqlstore

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/storerule"
)

// maxNameLength is the most bytes in the name of a subscription's channel or shape.
const maxNameLength = 255

const (
	startItem  = "INSERT INTO esthread_item_subscriptions (channel, id) VALUES (?, ?) ON CONFLICT DO NOTHING"
	endItem    = "DELETE FROM esthread_item_subscriptions WHERE channel = ? AND id = ?"
	startShape = "INSERT INTO esthread_shape_subscriptions (channel, shape) VALUES (?, ?) ON CONFLICT DO NOTHING"
	endShape   = "DELETE FROM esthread_shape_subscriptions WHERE channel = ? AND shape = ?"
)

// Subscribe lets a channel see the items with these ids, now or once they exist.
func (s *Store) Subscribe(ctx context.Context, channel string, ids ...string) error {
	return s.changeItemSubscriptions(ctx, startItem, channel, ids)
}

// Unsubscribe ends what [Store.Subscribe] began. A subscription to the item's shape still holds.
func (s *Store) Unsubscribe(ctx context.Context, channel string, ids ...string) error {
	return s.changeItemSubscriptions(ctx, endItem, channel, ids)
}

// SubscribeShapes lets a channel see every item that has one of the shapes.
func (s *Store) SubscribeShapes(ctx context.Context, channel string, shapes ...string) error {
	return s.changeShapeSubscriptions(ctx, startShape, channel, shapes)
}

// UnsubscribeShapes ends what [Store.SubscribeShapes] began.
func (s *Store) UnsubscribeShapes(ctx context.Context, channel string, shapes ...string) error {
	return s.changeShapeSubscriptions(ctx, endShape, channel, shapes)
}

// SubscribedShapes returns the shapes that a channel subscribes to, in a stable order.
func (s *Store) SubscribedShapes(ctx context.Context, channel string) (shapes []string, err error) {
	err = s.db.read(ctx, func(session *session) (err error) {
		shapes, err = session.shapes(shapesOfChannel, channel)
		return err
	})
	return shapes, err
}

const shapesOfChannel = "SELECT shape FROM esthread_shape_subscriptions WHERE channel = ? ORDER BY shape"

// shapes joins the lists in a query's one column.
func (s *session) shapes(query string, args ...any) (shapes []string, err error) {
	err = s.query(query, args, func(rows *sql.Rows) error {
		var list string
		if err := rows.Scan(&list); err != nil {
			return err
		}
		some, err := decodeShapes(list)
		shapes = append(shapes, some...)
		return err
	})
	return shapes, err
}

// Subscriptions is what one channel subscribes to.
type Subscriptions struct {
	Shapes []string `json:"shapes"`
	// Items counts the subscriptions to single items.
	Items int64 `json:"items"`

	_ [0]func()
}

// Subscriptions gives those of each channel that has any, by its name.
func (s *Store) Subscriptions(ctx context.Context) (all map[string]Subscriptions, err error) {
	err = s.db.snapshot(ctx, func(session *session) error {
		all = map[string]Subscriptions{}
		err := session.query(`SELECT channel, count(*) FROM esthread_item_subscriptions GROUP BY channel
			UNION ALL SELECT DISTINCT channel, 0 FROM esthread_shape_subscriptions`, nil, func(rows *sql.Rows) error {
			var channel string
			var items int64
			err := rows.Scan(&channel, &items)
			all[channel] = Subscriptions{Items: all[channel].Items + items}
			return err
		})
		for channel, found := range all {
			if err == nil {
				found.Shapes, err = session.shapes(shapesOfChannel, channel)
				all[channel] = found
			}
		}
		return err
	})
	return all, err
}

// UnsubscribeAll implements [thread.Unsubscriber].
func (v *View) UnsubscribeAll(ctx context.Context) error {
	return v.store.change(ctx, func(c *change) error {
		shapes, err := c.shapes(shapesOfChannel, v.channel)
		for _, shape := range shapes {
			err = cmp.Or(err, c.announceShape(v.channel, shape))
		}
		const subscribed = " IN (SELECT id FROM esthread_item_subscriptions WHERE channel = ?)"
		return cmp.Or(err,
			c.announce(itemTable, "", "id"+subscribed, v.channel),
			c.announce(linkTable, "", "source"+subscribed, v.channel),
			c.run("DELETE FROM esthread_item_subscriptions WHERE channel = ?", v.channel),
			c.run("DELETE FROM esthread_shape_subscriptions WHERE channel = ?", v.channel))
	})
}

func (s *Store) changeItemSubscriptions(ctx context.Context, statement, channel string, ids []string) error {
	if err := checkSubscription(channel, "an id", storerule.MaxIDLength, ids); err != nil {
		return err
	}
	return s.change(ctx, func(c *change) error {
		var changed []string
		for _, id := range ids {
			count, err := c.exec(statement, channel, id)
			if err != nil {
				return err
			}
			if count > 0 {
				changed = append(changed, id)
			}
		}
		if err := c.announceKeys(itemTable, "", "id", changed); err != nil {
			return err
		}
		return c.announceKeys(linkTable, "", "source", changed)
	})
}

func (s *Store) changeShapeSubscriptions(ctx context.Context, statement, channel string, shapes []string) error {
	if err := checkSubscription(channel, "a shape's name", maxNameLength, shapes); err != nil {
		return err
	}
	return s.change(ctx, func(c *change) error {
		for _, shape := range shapes {
			count, err := c.exec(statement, channel, encodeShapes(shape))
			if err == nil && count > 0 {
				err = c.announceShape(channel, shape)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

func (c *change) announceShape(channel, shape string) error {
	affected := "owner <> ? AND " + c.dialect.contains("shapes", "?")
	if err := c.announce(itemTable, "", affected, channel, encodeShapes(shape)); err != nil {
		return err
	}
	return c.announce(linkTable, "", "source IN (SELECT id FROM esthread_items WHERE "+affected+")", channel, encodeShapes(shape))
}

func checkSubscription(channel, kind string, limit int, names []string) error {
	if channel == "" || len(channel) > maxNameLength {
		return fmt.Errorf("%w: a channel's name must have 1 to %d bytes", eserr.ErrInvalid, maxNameLength)
	}
	for _, name := range names {
		if name == "" || len(name) > limit {
			return fmt.Errorf("%w: %s must have 1 to %d bytes, and %.40q has %d", eserr.ErrInvalid, kind, limit, name, len(name))
		}
	}
	return nil
}
