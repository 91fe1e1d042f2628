package sqlview

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/es/retry"
)

// captureVersion is that of the tables of changes and of the cursors. See docs/formats.md.
const captureVersion = 1

func checkVersion(stored int) error {
	if stored > captureVersion {
		return fmt.Errorf("%w: its capture has version %d, and this release knows up to %d",
			eserr.ErrNewerFormat, stored, captureVersion)
	}
	return nil
}

// Install adds what is missing of the view's capture, even with [Config.NoInstall]. Where nothing is
// missing, it needs no right to change the schema.
func (v *View) Install(ctx context.Context) error {
	l, err := v.current(ctx)
	if err != nil || len(l.missing()) == 0 {
		return v.named(err)
	}
	for _, step := range l.missing() {
		if err := carryOut(ctx, v.db, step); err != nil {
			return v.named(fmt.Errorf("install %s: %w", step.what, err))
		}
	}
	_, err = v.current(ctx)
	return v.named(err)
}

// InstallSQL gives the statements of a whole installation, for a migration tool. Running them twice is harmless.
// On PostgreSQL the last ones grant the role that opened the view all that it needs to follow it.
func (v *View) InstallSQL() string {
	var script strings.Builder
	for _, step := range v.layout.Load().steps {
		for _, statement := range step.statements {
			script.WriteString(statement + ";\n")
		}
		script.WriteString("\n")
	}
	for _, statement := range v.db.grants() {
		script.WriteString(statement + ";\n")
	}
	return script.String()
}

// Uninstall removes all that the view of this name has ever installed.
func Uninstall(ctx context.Context, db *sql.DB, name string) error {
	d, err := newDialect(ctx, db, name)
	if err != nil {
		return err
	}
	steps, err := d.removal(ctx)
	if err != nil {
		return err
	}
	for _, step := range steps {
		if err := carryOut(ctx, d, step); err != nil {
			return fmt.Errorf("view %q: remove %s: %w", name, step.what, err)
		}
	}
	return nil
}

// errTableInUse is the error of a step that did not get its lock in time.
var errTableInUse = fmt.Errorf("%w: an open transaction holds the table; try again when that has ended", eserr.ErrBusy)

// patience spaces out the tries for a lock. The table's writers queue behind each, and get through between them.
var patience = retry.Policy{Retries: 4, Delay: 250 * time.Millisecond}

func carryOut(ctx context.Context, d dialect, step installStep) error {
	inUse := func(err error) bool { return errors.Is(err, errTableInUse) }
	return patience.Do(ctx, inUse, func() error { return d.carryOut(ctx, step) })
}

// repair puts back triggers that have gone, though not a capture that was uninstalled.
func (v *View) repair(ctx context.Context, l *layout) (*layout, error) {
	const pause = 10 * time.Second
	if v.config.NoInstall || len(l.missing()) == 0 || !l.installed() {
		return l, nil
	}
	v.inspecting.Lock()
	due := time.Since(v.lastRepair) > pause
	v.inspecting.Unlock()
	if !due {
		return l, nil
	}
	for _, step := range l.missing() {
		// If it fails, the feed goes on saying what is missing.
		if v.db.carryOut(ctx, step) != nil {
			v.inspecting.Lock()
			v.lastRepair = time.Now()
			v.inspecting.Unlock()
			break
		}
	}
	return v.current(ctx)
}
