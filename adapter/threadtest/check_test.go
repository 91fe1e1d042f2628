package threadtest

import (
	"bytes"
	"context"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/adapter/thread"
	"github.com/esthread/esthread/mapping"
)

// altered is a view whose methods a test can replace.
type altered struct {
	*View
	host    Host
	list    func(context.Context, thread.PageRequest) (thread.Page, error)
	get     func(context.Context, []string) ([]thread.Lookup, error)
	apply   func(context.Context, thread.ApplyRequest) ([]thread.Result, error)
	changes func(context.Context, thread.ChangesRequest) (thread.ChangePage, error)
}

func (a *altered) List(ctx context.Context, r thread.PageRequest) (thread.Page, error) {
	return a.list(ctx, r)
}
func (a *altered) Get(ctx context.Context, ids []string) ([]thread.Lookup, error) {
	return a.get(ctx, ids)
}
func (a *altered) Apply(ctx context.Context, r thread.ApplyRequest) ([]thread.Result, error) {
	return a.apply(ctx, r)
}

func (a *altered) Changes(ctx context.Context, r thread.ChangesRequest) (thread.ChangePage, error) {
	return a.changes(ctx, r)
}

func sound() *altered {
	store := NewStore()
	view := store.Channel("fleet")
	a := &altered{View: view, list: view.List, get: view.Get, apply: view.Apply, changes: view.Changes}
	a.host = Host{
		Channel: "fleet", Thread: a,
		Put:         func(ctx context.Context, item mapping.Item) error { return store.Put(ctx, []mapping.Item{item}) },
		Delete:      func(ctx context.Context, id string) error { return store.Delete(ctx, id) },
		Subscribe:   func(ctx context.Context, id string) error { return store.Subscribe(ctx, "fleet", id) },
		Unsubscribe: func(ctx context.Context, id string) error { return store.Unsubscribe(ctx, "fleet", id) },
		PutLate: func(ctx context.Context, item mapping.Item, wait func()) error {
			wait()
			return store.Put(ctx, []mapping.Item{item})
		},
	}
	return a
}

func editEach[T any](values []T, edit func(*T)) {
	for i := range values {
		edit(&values[i])
	}
}

func (a *altered) editLookups(edit func(*thread.Lookup)) {
	a.get = func(ctx context.Context, ids []string) ([]thread.Lookup, error) {
		lookups, err := a.View.Get(ctx, ids)
		editEach(lookups, edit)
		return lookups, err
	}
}

func (a *altered) editFeed(edit func(*thread.ChangePage)) {
	a.changes = func(ctx context.Context, request thread.ChangesRequest) (thread.ChangePage, error) {
		page, err := a.View.Changes(ctx, request)
		edit(&page)
		return page, err
	}
}

// editItems alters every item on its way out.
func (a *altered) editItems(edit func(*mapping.Item)) {
	a.editLookups(func(lookup *thread.Lookup) { edit(&lookup.Item) })
	a.list = func(ctx context.Context, request thread.PageRequest) (thread.Page, error) {
		page, err := a.View.List(ctx, request)
		editEach(page.Items, edit)
		return page, err
	}
	a.apply = func(ctx context.Context, request thread.ApplyRequest) ([]thread.Result, error) {
		results, err := a.View.Apply(ctx, request)
		editEach(results, func(result *thread.Result) { edit(&result.Item) })
		return results, err
	}
}

func respelling(from, to string) func(*altered) {
	return func(a *altered) {
		a.editItems(func(item *mapping.Item) {
			item.Properties = bytes.ReplaceAll(item.Properties, []byte(from), []byte(to))
		})
	}
}

// overwrite applies changes whatever their conditions.
func (a *altered) overwrite(ctx context.Context, request thread.ApplyRequest) ([]thread.Result, error) {
	return answerEach(ctx, a.store, request.Changes, func(change thread.Change) thread.Result {
		if change.After == nil {
			a.store.delete(change.ID())
			return thread.Result{Outcome: thread.Applied}
		}
		return thread.Result{Outcome: thread.Applied, Item: a.store.put(*change.After)}
	})
}

func TestSoundStoresPass(t *testing.T) {
	for name, alter := range map[string]func(*altered){
		"whole":         func(*altered) {},
		"reader alone":  func(a *altered) { a.host.Thread = struct{ thread.Reader }{a} },
		"thread alone":  func(a *altered) { a.host.Thread = struct{ thread.Thread }{a} },
		"other escapes": respelling("<", `\u003c`),
		"no versions": func(a *altered) {
			a.editItems(func(item *mapping.Item) { item.Version = "" })
			a.editFeed(func(page *thread.ChangePage) { editEach(page.Items, func(c *thread.Changed) { c.Version = "" }) })
		},
	} {
		t.Run(name, func(t *testing.T) {
			a := sound()
			alter(a)
			require.NoError(t, CheckThread(t.Context(), a.host))
			require.Empty(t, a.store.items)
		})
	}
}

func TestBrokenThreadsFail(t *testing.T) {
	for name, fault := range map[string]struct {
		check string
		alter func(*altered)
	}{
		"rounds integers":     {"exact values", respelling("9007199254740993", "9007199254740992")},
		"drops zeros":         {"exact values", respelling("1.10", "1.1")},
		"drops NUL":           {"exact values", respelling(`\u0000`, "")},
		"replaces surrogates": {"exact values", respelling(`\ud800`, `\ufffd`)},
		"drops nulls":         {"exact values", respelling(`"null":null,`, "")},
		"sorts shapes":        {"stored items", func(a *altered) { a.editItems(func(item *mapping.Item) { slices.Sort(item.Shapes) }) }},
		"hashes for versions": {"versions", func(a *altered) {
			a.editItems(func(item *mapping.Item) { item.Version = string(item.Properties) })
		}},
		"folds case": {"awkward ids", func(a *altered) {
			a.host.Put = func(ctx context.Context, item mapping.Item) error {
				item.ID = strings.ToLower(item.ID)
				return a.store.Put(ctx, []mapping.Item{item})
			}
		}},
		"shares its memory": {"results belong to the caller", func(a *altered) {
			a.editLookups(func(lookup *thread.Lookup) {
				a.store.mutex.Lock()
				defer a.store.mutex.Unlock()
				lookup.Item = a.store.items[lookup.Item.ID]
			})
		}},
		"calls unsubscribed deleted": {"subscriptions", func(a *altered) {
			a.editLookups(func(lookup *thread.Lookup) { lookup.Status = min(lookup.Status, thread.Deleted) })
		}},
		"pages by offset": {"listing during writes", func(a *altered) {
			a.list = func(ctx context.Context, request thread.PageRequest) (thread.Page, error) {
				page, err := a.View.List(ctx, thread.PageRequest{Limit: 2 * batchSize})
				offset, _ := strconv.Atoi(request.Cursor)
				if page.Items = page.Items[offset:]; len(page.Items) > request.Limit {
					page.Items, page.Next = page.Items[:request.Limit], strconv.Itoa(offset+request.Limit)
				}
				return page, err
			}
		}},
		"ignores conditions": {"conditions", func(a *altered) { a.apply = a.overwrite }},
		"checks, then writes": {"concurrent writes", func(a *altered) {
			a.apply = func(ctx context.Context, request thread.ApplyRequest) ([]thread.Result, error) {
				if len(request.Changes) != 1 || request.Changes[0].Before == nil {
					return a.View.Apply(ctx, request)
				}
				if current, _ := a.store.Get(ctx, request.Changes[0].ID()); current.Version != request.Changes[0].Before.Version {
					return []thread.Result{{Outcome: thread.Stale}}, nil
				}
				time.Sleep(20 * time.Millisecond)
				return a.overwrite(ctx, request)
			}
		}},
		"keeps the links of deleted items": {"links of deleted items", func(a *altered) {
			a.host.Delete = func(_ context.Context, id string) error { delete(a.store.items, id); return nil }
		}},
		"feeds no deletes": {"feed", func(a *altered) {
			a.editFeed(func(page *thread.ChangePage) {
				page.Items = slices.DeleteFunc(page.Items, func(c thread.Changed) bool { return c.Version == "" })
			})
		}},
		"leaves out every origin": {"origins", func(a *altered) {
			a.apply = func(ctx context.Context, request thread.ApplyRequest) ([]thread.Result, error) {
				request.Origin = "run"
				return a.View.Apply(ctx, request)
			}
		}},
		"feeds no links": {"feed of links", func(a *altered) { a.editFeed(func(page *thread.ChangePage) { page.Links = nil }) }},
		"feeds no subscriptions": {"feed of subscriptions", func(a *altered) {
			a.host.Subscribe = func(_ context.Context, id string) error {
				a.store.subscriptions[subscription{channel: "fleet", id: id}] = true
				return nil
			}
		}},
		"takes any cursor": {"foreign cursor", func(a *altered) { a.editFeed(func(page *thread.ChangePage) { page.Expired = false }) }},
		"numbers changes before they commit": {"late commit", func(a *altered) {
			a.host.PutLate = func(ctx context.Context, item mapping.Item, wait func()) error {
				a.store.feed = append(a.store.feed, subject{})
				reserved := len(a.store.feed) - 1
				wait()
				return locked(ctx, &a.store.mutex, func() error {
					a.store.items[item.ID], a.store.feed[reserved] = item, subject{id: item.ID}
					return nil
				})
			}
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			a := sound()
			fault.alter(a)
			err := CheckThread(t.Context(), a.host)
			require.Error(t, err)
			require.Regexp(t, "(?m)^"+fault.check+": ", err.Error())
		})
	}
}

func TestChecksLeaveAStoreInUseAlone(t *testing.T) {
	a := sound()
	require.NoError(t, a.host.Put(t.Context(), mapping.Item{ID: "a", Owner: "fleet"}))
	require.ErrorContains(t, CheckThread(t.Context(), a.host), "must be empty")
	require.Len(t, a.store.items, 1)
	require.ErrorIs(t, CheckThread(t.Context(), Host{}), eserr.ErrInvalid)

	ledger := NewLedger()
	ledger.values["key"] = []byte("value")
	require.ErrorContains(t, CheckLedger(t.Context(), ledger), "must be empty")
	require.Len(t, ledger.values, 1)
}

type swapsOneByOne struct{ *Ledger }

func (l swapsOneByOne) CompareAndSwap(ctx context.Context, swaps []thread.Swap) (bool, error) {
	for single := range slices.Chunk(swaps, 1) {
		if swapped, err := l.Ledger.CompareAndSwap(ctx, single); !swapped {
			return false, err
		}
	}
	return true, nil
}

type releasesGuards struct{ *Ledger }

func (l releasesGuards) CompareAndSwap(ctx context.Context, swaps []thread.Swap) (bool, error) {
	byKind := map[bool][]thread.Swap{}
	for _, swap := range swaps {
		isGuard := bytes.Equal(swap.Old, swap.New)
		byKind[isGuard] = append(byKind[isGuard], swap)
	}
	if held, err := l.Ledger.CompareAndSwap(ctx, byKind[true]); !held {
		return false, err
	}
	time.Sleep(5 * time.Millisecond)
	return l.Ledger.CompareAndSwap(ctx, byKind[false])
}

type sortsForPeople struct{ *Ledger }

func (l sortsForPeople) Scan(ctx context.Context, keys thread.Range) ([]thread.Entry, error) {
	entries, err := l.Ledger.Scan(ctx, keys)
	slices.SortFunc(entries, func(a, b thread.Entry) int { return strings.Compare(strings.ToLower(a.Key), strings.ToLower(b.Key)) })
	return entries, err
}

type keepsText struct{ *Ledger }

func (l keepsText) Load(ctx context.Context, keys []string) ([][]byte, error) {
	values, err := l.Ledger.Load(ctx, keys)
	editEach(values, func(value *[]byte) {
		if *value != nil {
			*value = bytes.ToValidUTF8(*value, nil)
		}
	})
	return values, err
}

func TestBrokenLedgersFail(t *testing.T) {
	for check, ledger := range map[string]thread.Ledger{
		"all or nothing":    swapsOneByOne{NewLedger()},
		"concurrent guards": releasesGuards{NewLedger()},
		"order of keys":     sortsForPeople{NewLedger()},
		"opaque values":     keepsText{NewLedger()},
	} {
		require.ErrorContains(t, CheckLedger(t.Context(), ledger), check+": ")
	}
}

func TestABinaryCursorIsCaught(t *testing.T) {
	a := sound()
	a.list = func(context.Context, thread.PageRequest) (thread.Page, error) { return thread.Page{Next: "\xfe"}, nil }
	err := CheckThread(t.Context(), a.host)
	require.ErrorContains(t, err, `the cursor "\xfe" is not UTF-8`)
}
