//go:build unix

package followtest

import (
	"database/sql"
	"flag"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

var (
	seed  = flag.Uint64("seed", 1, "decides the statements and the faults, though not how they interleave")
	kills = flag.Int("kills", 0, "the number of kills, shared by both databases; 0 is the short form")
)

// event is something that happens while the load runs.
type event func(*world)

var otherFaults = []event{(*world).cutCluster, (*world).cutDatabase, (*world).pauseAtAWrite, (*world).pause}

func TestTheIndexEqualsTheTables(t *testing.T) {
	for i, database := range []struct {
		name string
		open func(*testing.T) site
	}{{"PostgreSQL", postgresSite}, {"SQLite", sqliteSite}} {
		t.Run(database.name, func(t *testing.T) {
			t.Parallel()
			began, s := time.Now(), database.open(t)
			s.Routed = (*seed+uint64(i))%2 == 1
			w := newWorld(t, s, rand.New(rand.NewPCG(*seed, uint64(i))))
			w.check()
			if *kills == 0 {
				w.runShort()
			} else {
				w.runLong((*kills + 1 - i) / 2)
				fmt.Printf("%s, seed %d, routed: %t, %s\n%s", database.name, *seed, s.Routed, time.Since(began).Round(time.Second), w.tally())
			}
			require.Positive(t, w.counts[byFeedAlone], "full comparisons could have hidden every loss")
		})
	}
}

// runShort has each kind of fault, and half of the migrations.
func (w *world) runShort() {
	w.round()
	w.roundBesideALongTransaction((*world).kill)
	w.round((*world).kill, (*world).cutCluster, (*world).cutDatabase)
	for _, i := range w.random.Perm(len(migrations))[:len(migrations)/2] {
		w.round(migrations[i].apply)
	}
	w.round((*world).pauseAtAWrite)
}

// runLong has at most one migration in a round, since a second would hide a miss of the first.
func (w *world) runLong(kills int) {
	order := w.random.Perm(len(migrations))
	for round := 0; kills > 0; round++ {
		events := []event{(*world).kill, (*world).kill}[:min(kills, 2)]
		kills -= len(events)
		if round%2 == 1 {
			events = append(events, otherFaults[round/2%len(otherFaults)])
		}
		switch round % 3 {
		case 0:
			w.roundBesideALongTransaction(events...)
		case 1:
			w.round(events...)
		case 2:
			w.round(append(events, migrations[order[round/3%len(order)]].apply)...)
		}
	}
}

// round has the events in any order under load, and then checks at a quiet point.
func (w *world) round(events ...event) {
	w.random.Shuffle(len(events), func(i, j int) { events[i], events[j] = events[j], events[i] })
	func() {
		defer w.startLoad()()
		for _, happen := range events {
			time.Sleep(between(w.random, 0, 200*time.Millisecond))
			happen(w)
		}
		time.Sleep(between(w.random, 0, 200*time.Millisecond))
	}()
	w.check()
}

// roundBesideALongTransaction commits a change only after all later ones were checked. SQLite has one writer at a time.
func (w *world) roundBesideALongTransaction(events ...event) {
	if !w.onPostgres() {
		w.round(events...)
		return
	}
	require.NoError(w.t, w.transact([]string{"UPDATE products SET cents = cents + 1 WHERE id = 0"}, func(tx *sql.Tx) error {
		w.round(events...)
		return tx.Commit()
	}))
	w.count("transactions: open across a check")
	w.check()
}
