package sqlview

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/esthread/esthread/adapter/thread"
)

// View is a [thread.Reader] and a [thread.Feed] over a query. It is safe for concurrent use.
type View struct {
	config Config
	db     dialect

	layout atomic.Pointer[layout]
	// inspecting is held while the layout is made again, and guards lastRepair.
	inspecting sync.Mutex
	lastRepair time.Time
	quiet      atomic.Pointer[quiet]
}

var (
	_ thread.Reader  = (*View)(nil)
	_ thread.Feed    = (*View)(nil)
	_ thread.Trimmer = (*View)(nil)
	_ thread.Gauge   = (*View)(nil)
)

// Open checks a view against the database, and then installs what is missing of its capture. A mistake
// in the settings gives [eserr.ErrInvalid], and installs nothing. A table that stays locked gives [eserr.ErrBusy].
func Open(ctx context.Context, db *sql.DB, config Config) (*View, error) {
	v, err := newView(ctx, db, config)
	if err == nil && !config.NoInstall {
		err = v.Install(ctx)
	}
	if err != nil {
		return nil, err
	}
	return v, nil
}

func newView(ctx context.Context, db *sql.DB, config Config) (v *View, err error) {
	v = &View{}
	v.config, err = config.checked()
	if err == nil {
		v.db, err = newDialect(ctx, db, config.Name)
	}
	if err == nil {
		v.layout.Store(&layout{})
		_, err = v.current(ctx)
	}
	return v, v.named(err)
}

// Shape is that of every item: the view's name. A channel refuses a view whose shape none of its indices has.
func (v *View) Shape() string { return v.config.Name }

func (v *View) named(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("view %q: %w", v.config.Name, err)
}

// current gives the layout, made again if the schema has changed.
func (v *View) current(ctx context.Context) (*layout, error) {
	known := v.layout.Load()
	fingerprint, err := v.db.fingerprint(ctx, known)
	if err != nil || fingerprint == known.fingerprint {
		return known, err
	}
	v.inspecting.Lock()
	defer v.inspecting.Unlock()
	// A layout is whole only if the schema was the same before and after it was made.
	const mostTries = 5
	for range mostTries {
		l, err := inspect(ctx, v.db, &v.config)
		if err != nil {
			return nil, err
		}
		l.fingerprint, err = v.db.fingerprint(ctx, l)
		if err != nil {
			return nil, err
		}
		if l.fingerprint == fingerprint {
			v.layout.Store(l)
			return l, nil
		}
		fingerprint = l.fingerprint
	}
	return nil, errors.New("the database's schema keeps changing")
}
