//go:build unix

package faulttest

import (
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter"
	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/testkit/servertest"
)

// row holds the privileges in each column of a row of docs/privileges.md.
type row [][]string

// documented reads the table whose first heading is given, by the first cell of each row.
func documented(t *testing.T, heading string) map[string]row {
	t.Helper()
	page, err := os.ReadFile("../../docs/privileges.md")
	require.NoError(t, err)
	_, table, found := strings.Cut(string(page), "\n| "+heading+" |")
	require.True(t, found)
	table, _, _ = strings.Cut(table, "\n\n")
	rows := map[string]row{}
	for _, line := range strings.Split(table, "\n")[2:] {
		cells := strings.Split(line, "|")
		name := strings.TrimSpace(cells[1])
		for _, cell := range cells[2 : len(cells)-1] {
			rows[name] = append(rows[name], regexp.MustCompile(`\w+`).FindAllString(cell, -1))
		}
	}
	return rows
}

// lessOne gives the row without each of its privileges in turn, by a name for what is missing.
func (r row) lessOne() map[string]row {
	less := map[string]row{}
	for column, privileges := range r {
		for i, privilege := range privileges {
			without := slices.Clone(r)
			without[column] = slices.Delete(slices.Clone(privileges), i, i+1)
			less[fmt.Sprint("without ", privilege, " in column ", column+1)] = without
		}
	}
	return less
}

// newSecureWorld is a world on an Elasticsearch that enforces roles.
func newSecureWorld(t *testing.T, s setting) *world {
	t.Helper()
	s.server = servertest.Secure(t)
	return newWorld(t, s)
}

// as connects with an API key that has just these rows of the channel's table.
func (w *world) as(rows ...row) adapter.Config {
	var role servertest.Role
	for _, r := range rows {
		for column, indices := range [][]string{{ships}, {parts, tools}, {controlIndex}, {relationsIndex}} {
			for _, index := range indices {
				role = role.With(w.Prefix+index, r[column]...)
			}
		}
	}
	return w.config(servertest.As(w.t, w.server, role))
}

const (
	searchOnlyRow = "Publish, native documents alone"
	refreshRow    = "Refresh, soft or hard"
	deltaRow      = "Also, for a delta run"
)

// firstRefresh has to make every index but one.
var firstRefresh = subject{hardRefresh, setting{first: true, noEntries: true}}

// subjectsOfRow gives what a row has to allow. The first is the sample.
var subjectsOfRow = map[string][]subject{
	"Publish":  {{op: publish}, {publish, setting{first: true}}},
	refreshRow: {{op: hardRefresh}, firstRefresh, {op: softRefresh}},
	"Reset":    {{op: resetAll}, {op: reset}},
	"Verify":   {{op: verifyAll}},
}

func TestTheDocumentedPrivilegesOfAChannelSuffice(t *testing.T) {
	t.Parallel()
	rows := documented(t, "Operation")
	require.ElementsMatch(t, append(slices.Collect(maps.Keys(subjectsOfRow)), searchOnlyRow, deltaRow), slices.Collect(maps.Keys(rows)))
	for name, all := range subjectsOfRow {
		for _, s := range scaled(all[:1], all) {
			t.Run(s.String(), func(t *testing.T) {
				t.Parallel()
				w := newSecureWorld(t, s.setting)
				foretold := w.dryRun(s.op, rows[name])
				report, err := w.attempt(t.Context(), s.op, w.as(rows[name]), nil)
				require.NoError(t, err)
				require.Empty(t, missingRights(report))
				require.Equal(t, foretold.Counts, report.Counts)
				if !s.noEntries {
					undisturbed(t, s.setting, s.op).requireSameCounts(t, report)
				}
				count("runs with exactly the documented privileges")
			})
		}
	}
}

// dryRun has the privileges of a row without those that write.
func (w *world) dryRun(op operation, r row) adapter.Report {
	reading := make(row, len(r))
	for column, privileges := range r {
		reading[column] = slices.DeleteFunc(slices.Clone(privileges), func(p string) bool { return p == "write" || p == "delete" || p == "create_index" })
	}
	channel, err := adapter.New(w.as(reading))
	require.NoError(w.t, err)
	report, err := op.on(w.t.Context(), channel, adapter.Options{}, true)
	require.NoError(w.t, err)
	return report
}

func missingRights(report adapter.Report) []string {
	return slices.DeleteFunc(slices.Clone(report.Warnings), func(warning string) bool { return !strings.Contains(warning, "may not") })
}

func TestAChannelNeedsEachDocumentedPrivilege(t *testing.T) {
	t.Parallel()
	rows := documented(t, "Operation")
	for name, all := range subjectsOfRow {
		for missing, less := range rows[name].lessOne() {
			if !fullSet && (name != "Reset" || missing != "without read in column 4") {
				continue
			}
			t.Run(name+"/"+missing, func(t *testing.T) {
				t.Parallel()
				s := all[0]
				if strings.Contains(missing, "create_index") {
					s = firstRefresh
				}
				w := newSecureWorld(t, s.setting)
				report, err := run(t.Context(), s.op, w.as(less), w.options())
				switch {
				case err == nil:
					require.NotEmpty(t, missingRights(report))
				case report.State == adapter.Partial:
					require.ErrorContains(t, err, "privilege")
				default:
					require.ErrorIs(t, err, eserr.ErrForbidden)
				}
				w.converges(s.op)
				count("runs with one privilege too few")
			})
		}
	}
}

func TestADeltaRunNeedsEachOfItsPrivileges(t *testing.T) {
	t.Parallel()
	rows, w := documented(t, "Operation"), newSecureWorld(t, setting{})
	fullReason := func(extra row) string {
		report, err := run(t.Context(), publish, w.as(rows["Publish"], extra), w.options())
		require.NoError(t, err)
		return report.FullReason
	}
	fullReason(rows[deltaRow])
	for missing, less := range rows[deltaRow].lessOne() {
		require.Empty(t, fullReason(rows[deltaRow]))
		require.Contains(t, fullReason(less), "privilege "+strings.Fields(missing)[1])
		// That run left no checkpoint of the index.
		fullReason(rows[deltaRow])
		count("runs with one privilege too few")
		if !fullSet {
			break
		}
	}
	w.requireAfter(publish)
}

func TestAUserWhoMayOnlySearch(t *testing.T) {
	t.Parallel()
	w := newSecureWorld(t, setting{nativeOnly: true})
	w.links = nil
	config := w.as(documented(t, "Operation")[searchOnlyRow])
	config.Indices = config.Indices[:1]
	withoutLinks := func() (kept string) {
		for line := range strings.Lines(w.observe()) {
			if !strings.HasPrefix(line, "entry") && !strings.HasPrefix(line, "link") {
				kept += line
			}
		}
		return kept
	}

	report, err := run(t.Context(), publish, config, w.options())
	require.NoError(t, err)
	require.Len(t, missingRights(report), 2, "the control index and the relations index")
	require.Equal(t, w.expected(publish), withoutLinks())
	require.Empty(t, w.unreported(publish))

	published := w.observe()
	report, err = run(t.Context(), verifyAll, config, adapter.Options{})
	require.NoError(t, err)
	require.True(t, report.HasDifferences())

	for _, op := range []operation{softRefresh, hardRefresh, resetAll} {
		_, err = run(t.Context(), op, config, w.options())
		require.ErrorContains(t, err, "privilege", op)
		w.requireState(published)
	}
}
