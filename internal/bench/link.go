package main

import (
	"context"
	"errors"
	"net"
	"net/url"
	"sync"
	"time"

	"github.com/esthread/esthread/internal/bench/task"
)

// link is a network with delay and limited bandwidth, which all of its connections share.
type link struct {
	roundTrip time.Duration
	megabits  int
}

// lane is one direction of a link.
type lane struct {
	link

	mu        sync.Mutex
	busyUntil time.Time
}

// arrival books the lane for some bytes, and says when they reach the other end.
func (l *lane) arrival(now time.Time, bytes int) time.Time {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.busyUntil.Before(now) {
		l.busyUntil = now
	}
	l.busyUntil = l.busyUntil.Add(time.Duration(bytes) * 8 * time.Microsecond / time.Duration(l.megabits))
	return l.busyUntil.Add(l.roundTrip / 2)
}

// carry passes bytes on until either end closes, and then closes the far one.
func (l *lane) carry(from, to net.Conn) {
	type packet struct {
		data []byte
		due  time.Time
	}
	packets := make(chan packet, 256)
	go func() {
		defer close(packets)
		for {
			data := make([]byte, 32<<10)
			n, err := from.Read(data)
			if err != nil {
				return
			}
			packets <- packet{data[:n], l.arrival(time.Now(), n)}
		}
	}()
	for p := range packets {
		time.Sleep(time.Until(p.due))
		_, _ = to.Write(p.data) // After a failure the other direction ends too, and closes from.
	}
	_ = to.Close()
}

// open gives the URL of a proxy on loopback that leads to a server over the link.
func (l link) open(ctx context.Context, server string) (proxy string, stop func() error, err error) {
	address, err := url.Parse(server)
	if err != nil {
		return "", nil, err
	}
	if address.Scheme != "http" {
		return "", nil, errors.New("the slow link needs a server without TLS")
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return "", nil, err
	}
	target, up, down := address.Host, &lane{link: l}, &lane{link: l}
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			far, err := new(net.Dialer).DialContext(ctx, "tcp", target)
			if err != nil {
				_ = near.Close()
				continue
			}
			go up.carry(near, far)
			go down.carry(far, near)
		}
	}()
	address.Host = listener.Addr().String()
	return address.String(), listener.Close, nil
}

// route is a way to the server.
type route struct{ slow, compress bool }

func (r route) String() string {
	name := ", loopback"
	if r.slow {
		name = ", slow link"
	}
	if r.compress {
		name += ", gzip"
	}
	return name
}

// compareLinks moves a tenth of the documents over both links, with and without gzip. One peer for each
// direction joins on the slow link.
func (b *bench) compareLinks(ctx context.Context, documents int) (err error) {
	c, err := b.indexedCorpus(ctx, documents/10)
	if err != nil {
		return err
	}
	proxy, stop, err := b.link.open(ctx, b.server.URL())
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, stop()) }()
	return inTurn(b, []route{{false, false}, {false, true}, {true, false}, {true, true}}, func(r route) error {
		measure := func(work, contender string, move func(context.Context, string, *corpus, task.Task) (task.Usage, error)) error {
			if contender != ours && !r.slow {
				return nil
			}
			return b.measure(label{work + r.String(), contender}, func(t task.Task) (task.Usage, error) {
				if t.Compress = r.compress; r.slow {
					t.URL = proxy
				}
				return move(ctx, contender, c, t)
			})
		}
		return errors.Join(
			measure(reading, ours, b.readWith), measure(reading, olivere, b.readWith),
			measure(writing, ours, b.fillIndex), measure(writing, docappender, b.fillIndex))
	})
}
