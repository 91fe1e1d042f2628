//go:build unix

package followtest

import (
	"net/http"
	"regexp"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/internal/testkit/faultproxy"
)

// pastTheLease is long enough for the other follower to take over and write.
func (w *world) pastTheLease() time.Duration { return between(w.random, lease*3/2, lease*5/2) }

// Each matches an action of a bulk request, and gives its product.
var (
	anyWrite = regexp.MustCompile(`"_id":"(\d+)"`)
	creation = regexp.MustCompile(`\{"create":\{[^}]*"_id":"(\d+)"`)
)

// catch holds a follower's next bulk request with such an action in its proxy. The product is empty if none came.
// Release lets the hook have the request, and waits for that.
func (f *follower) catch(action *regexp.Regexp, then faultproxy.Hook) (product string, release func()) {
	var taken atomic.Bool
	arrived, released, done := make(chan string, 1), make(chan struct{}), make(chan struct{})
	f.cluster.SetHook(func(call *faultproxy.Call) {
		match := action.FindSubmatch(call.Body)
		if call.Is(http.MethodPost, "_bulk") && match != nil && taken.CompareAndSwap(false, true) {
			defer close(done)
			arrived <- string(match[1])
			select {
			case <-released:
			case <-f.t.Context().Done():
			}
			then(call)
		}
	})
	defer f.cluster.SetHook(nil)
	select {
	case product = <-arrived:
	case <-time.After(5 * time.Second):
		if taken.CompareAndSwap(false, true) {
			return "", func() {}
		}
		product = <-arrived
	}
	return product, func() { close(released); <-done }
}

func (w *world) kill() {
	victim, standby := w.roles()
	time.Sleep(between(w.random, 0, 400*time.Millisecond))
	var product string
	how, release := "the holder, at any moment", func() {}
	switch w.random.IntN(8) {
	case 0:
		how, victim = "the standby", standby
	case 1, 2:
		if product, release = victim.catch(anyWrite, (*faultproxy.Call).Reset); product != "" {
			how = "the holder, whose write is lost"
		}
	case 3, 4:
		if product, release = victim.catch(anyWrite, (*faultproxy.Call).Swallow); product != "" {
			how = "the holder, whose write lands"
		}
	}
	victim.kill()
	release()
	w.note("process %d is killed: %s", victim.pid(), how)
	w.count("kills: " + how)
	w.start(victim)
}

func (w *world) pause() {
	holder, _ := w.roles()
	w.suspend(holder)
	w.count("pauses: at any moment")
}

// pauseAtAWrite makes sure of the worst case: a document that is created after the next holder has dealt with its delete.
func (w *world) pauseAtAWrite() {
	holder, _ := w.roles()
	product, release := holder.catch(creation, func(call *faultproxy.Call) { call.Forward() })
	if product == "" {
		w.pause()
		return
	}
	w.mustCommit("DELETE FROM products WHERE id = " + product)
	w.suspend(holder)
	if next, _ := w.roles(); next == holder {
		release() // Nobody has taken over, so it is still waiting for that request.
	} else {
		w.heldWrite = release
	}
	w.count("pauses: with a write that lands afterwards")
}

func (w *world) suspend(f *follower) {
	w.note("process %d is paused", f.pid())
	f.signal(syscall.SIGSTOP)
	time.Sleep(w.pastTheLease())
	f.signal(syscall.SIGCONT)
	w.note("process %d wakes", f.pid())
	w.lateWrite = true
	// What it was about to send has to land before the check that allows for it.
	time.Sleep(lease / 2)
}

// cutOff takes one side away from the holder, or from both followers.
func (w *world) cutOff(side string, cut func(f *follower, silently bool) (mend func())) {
	holder, standby := w.roles()
	silently, victims := w.random.IntN(2) == 0, []*follower{holder, standby}[:1+w.random.IntN(2)]
	w.note("the %s is cut off from %d followers (silently: %t)", side, len(victims), silently)
	for _, f := range victims {
		defer cut(f, silently)()
	}
	time.Sleep(w.pastTheLease())
	w.note("the %s is back", side)
	w.count("outages: " + side)
}

func (w *world) cutCluster() {
	w.cutOff("cluster", func(f *follower, silently bool) func() {
		var outage sync.WaitGroup
		outage.Add(1)
		f.cluster.SetHook(func(call *faultproxy.Call) {
			if silently {
				outage.Wait()
			}
			call.Reset()
		})
		return func() { f.cluster.SetHook(nil); outage.Done() }
	})
}

func (w *world) cutDatabase() {
	if !w.onPostgres() {
		// A file has no line to cut, but a writer can keep it locked.
		w.note("the database is locked")
		require.NoError(w.t, w.transact(nil, commitAfter(w.pastTheLease())))
		w.count("outages: database")
		return
	}
	w.cutOff("database", func(f *follower, silently bool) func() {
		if silently {
			return f.database.Silence()
		}
		return f.database.Cut()
	})
}
