package sqlview

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/esthread/esthread/adapter/thread"
	"github.com/esthread/esthread/internal/lists"
	"github.com/esthread/esthread/internal/storerule"
	"github.com/esthread/esthread/internal/value/digest"
)

// position is a cursor. See docs/formats.md.
type position struct {
	Version int `json:"v"`
	// Epoch is a digest of the settings, a slash, and one of the schema. It is empty while capture is incomplete.
	Epoch string `json:"epoch,omitzero"`
	// Skips counts the changes that were not noted, and Skippers names the open transactions that made some.
	Skips    int64    `json:"skips,omitzero"`
	Skippers []string `json:"skippers,omitzero"`

	// From is the mark up to which all was delivered. The rest is set while those up to To are on their way.
	From  string    `json:"from,omitzero"`
	To    string    `json:"to,omitzero"`
	After changeKey `json:"after,omitzero"`
	// Size is the number of changes after that key which are being resolved, and Resolver and Key say how far
	// that has got.
	Size     int    `json:"size,omitzero"`
	Resolver int    `json:"resolver,omitzero"`
	Key      string `json:"key,omitzero"`
}

func (p position) String() string {
	p.Version = captureVersion
	text, _ := json.Marshal(p)
	return string(text)
}

// expiry is why a position cannot be read on from.
type expiry struct {
	why     string
	trimmed bool
}

func (e *expiry) Error() string { return e.why }

func parsePosition(cursor string) (p position, _ error) {
	if json.Unmarshal([]byte(cursor), &p) != nil || p.Version < 1 || p.Size < 0 || p.Resolver < 0 {
		return p, &expiry{why: "the cursor is not one of a view's"}
	}
	return p, checkVersion(p.Version)
}

// quiet says that nothing lay after a cursor when the database had a pulse.
type quiet struct{ pulse, cursor string }

func (l *layout) epoch() string {
	if len(l.missing()) > 0 {
		return ""
	}
	return l.settings() + "/" + digest.Bytes([]byte(l.fingerprint)).String()
}

// settings is a digest of those that shape documents or name them.
func (l *layout) settings() string {
	parts := append([]string{l.config.Query, l.id.name, l.routing.name}, l.config.JSON...)
	for _, w := range l.watches {
		parts = append(parts, w.key, w.via)
	}
	return digest.Bytes([]byte(strings.Join(parts, "\x00"))).String()
}

// Changes implements [thread.Feed].
func (v *View) Changes(ctx context.Context, request thread.ChangesRequest) (page thread.ChangePage, err error) {
	if err := storerule.CheckLimit(request.Limit); err != nil {
		return page, err
	}
	if request.Cursor == "" {
		page.Cursor, err = v.present(ctx)
		return page, v.named(err)
	}
	pulse, err := v.db.pulse(ctx)
	if err != nil {
		return page, v.named(err)
	}
	now := quiet{pulse, request.Cursor}
	if last := v.quiet.Load(); last != nil && *last == now {
		return thread.ChangePage{Cursor: request.Cursor}, nil
	}
	page, err = v.changes(ctx, request)
	if expired, ok := errors.AsType[*expiry](err); ok {
		why := fmt.Sprintf("view %q: %s", v.config.Name, expired.why)
		return thread.ChangePage{Expired: true, Trimmed: expired.trimmed, Why: why}, nil
	}
	if err == nil && !page.More {
		v.quiet.Store(&quiet{pulse, page.Cursor})
	}
	return page, v.named(err)
}

func (v *View) present(ctx context.Context) (string, error) {
	l, err := v.current(ctx)
	if err == nil {
		l, err = v.repair(ctx, l)
	}
	if err != nil || l.epoch() == "" {
		return position{}.String(), err
	}
	at, err := v.db.present(ctx, l)
	at.Epoch = l.epoch()
	return at.String(), err
}

// valid gives a cursor's position, if nothing has happened since that triggers do not see.
func (v *View) valid(ctx context.Context, cursor string) (*layout, position, error) {
	at, err := parsePosition(cursor)
	if err != nil {
		return nil, at, err
	}
	l, err := v.current(ctx)
	switch {
	case err != nil:
		return nil, at, err
	case len(l.missing()) > 0:
		return nil, at, &expiry{why: "its capture lacks " + l.missing()[0].what}
	case at.Epoch != "" && !strings.HasPrefix(at.Epoch, l.settings()):
		return nil, at, &expiry{why: "the index was last filled under another query or other watches"}
	case at.Epoch != l.epoch():
		return nil, at, &expiry{why: "its tables or functions were redefined or truncated, or the database was restarted or restored"}
	}
	return l, at, nil
}

func (v *View) changes(ctx context.Context, request thread.ChangesRequest) (thread.ChangePage, error) {
	l, at, err := v.valid(ctx, request.Cursor)
	if err != nil {
		return thread.ChangePage{}, err
	}
	resumed, size := at.To != "", cmp.Or(at.Size, request.Limit)
	noted, to, err := v.db.read(ctx, at, size)
	if err != nil || len(noted) == 0 && !resumed {
		return thread.ChangePage{Cursor: request.Cursor}, err
	}
	var ids []string
	if at.Size == 0 {
		// These come first, so that none waits behind a change that reaches many documents.
		for _, c := range lists.Keep(noted, func(c change) bool { return l.direct[c.watch] }) {
			ids = append(ids, cmp.Or(c.value, noID))
		}
	}
	at.To, at.Size = to, size
	ids, at, err = v.resolveAll(ctx, l, noted, at, lists.Distinct(ids), request.Limit)
	switch {
	case err != nil:
		return thread.ChangePage{}, err
	case at.Resolver < len(l.resolvers):
	case len(noted) == size:
		at.After, at.Size, at.Resolver = noted[size-1].key, 0, 0
	default:
		at = position{Epoch: at.Epoch, Skips: at.Skips, Skippers: at.Skippers, From: to}
	}
	return thread.ChangePage{
		Items:  lists.Map(lists.Distinct(ids), func(id string) thread.Changed { return thread.Changed{ID: id} }),
		Cursor: at.String(),
		// More may have been committed since an earlier call fixed the end.
		More: at.To != "" || resumed,
	}, nil
}

// resolveAll adds ids up to a limit, and moves the position past them.
func (v *View) resolveAll(
	ctx context.Context, l *layout, noted []change, at position, ids []string, limit int,
) ([]string, position, error) {
	for ; at.Resolver < len(l.resolvers); at.Resolver, at.Key = at.Resolver+1, "" {
		via, values := l.resolvers[at.Resolver].question(v.db, noted)
		if len(values) == 0 {
			continue
		}
		room := limit - len(ids)
		if room == 0 {
			break
		}
		rows, err := v.resolve(ctx, via, values, at.Key, room)
		if err != nil {
			return nil, at, fmt.Errorf("follow the watch on %q: %w", l.resolvers[at.Resolver].watch.table.label, err)
		}
		for _, r := range rows {
			ids = append(ids, cmp.Or(r.id, noID))
		}
		if len(rows) == room {
			at.Key = rows[room-1].key
			break
		}
	}
	return ids, at, nil
}

// question gives the query to ask about the changes of the resolver's watch, and their values.
func (r resolver) question(db dialect, noted []change) (via string, values []string) {
	var oldRows []string
	for _, c := range noted {
		if c.watch == r.watch.key && (r.via != "" || c.oldRow != "") {
			values, oldRows = append(values, c.value), append(oldRows, c.oldRow)
		}
	}
	if r.via == "" {
		return db.withOldRows(r.watch, lists.Distinct(oldRows)), lists.Distinct(values)
	}
	return r.via, lists.Distinct(values)
}

func (v *View) resolve(ctx context.Context, via string, values []string, after string, limit int) ([]row, error) {
	rows, err := v.db.resolve(ctx, via, values, after, limit)
	if !v.db.isValueError(err) {
		return rows, err
	}
	// The watched column may be of a wider type than the one that it is compared with.
	values, err = v.fitting(ctx, "(SELECT * FROM "+via+" AS via (value, id))", "value", values)
	if err != nil {
		return nil, err
	}
	return v.db.resolve(ctx, via, values, after, limit)
}

// Trim implements [thread.Trimmer].
func (v *View) Trim(ctx context.Context, channel, cursor string) error {
	l := v.layout.Load()
	if !l.installed() {
		return nil
	}
	at, err := parsePosition(cursor)
	if cursor != "" && (err != nil || at.From == "") {
		return nil // It says nothing of what is kept.
	}
	return v.named(v.db.trim(ctx, l, channel, at.From))
}

// Backlog implements [thread.Gauge]. It counts changed rows, each of which may reach any number of documents.
func (v *View) Backlog(ctx context.Context, cursor string) (thread.Backlog, error) {
	at, err := parsePosition(cursor)
	if err != nil || at.From == "" || !v.layout.Load().installed() {
		return thread.Backlog{}, nil //nolint:nilerr // Changes says that such a cursor has expired.
	}
	backlog, err := v.db.backlog(ctx, at)
	return backlog, v.named(err)
}
