package faultproxy

import (
	"context"
	"net"
	"sync"
	"testing"
)

// Line is a loopback TCP proxy, for a server that does not speak HTTP.
type Line struct {
	listener net.Listener
	// flowing is locked while the line is silent.
	flowing sync.RWMutex

	mu sync.Mutex
	// up has ended while the line is cut, and takes its connections with it.
	up  context.Context
	cut context.CancelFunc
}

// StartLine runs a line to a host and port until the test ends.
func StartLine(t testing.TB, target string) *Line {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	l := &Line{listener: listener}
	l.mend()
	t.Cleanup(func() {
		_ = listener.Close()
		l.Cut()
	})
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			go l.connect(near, target)
		}
	}()
	return l
}

// Address is the line's host and port.
func (l *Line) Address() string { return l.listener.Addr().String() }

// Cut closes every connection, and each new one until it is mended.
func (l *Line) Cut() (mend func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.cut()
	return l.mend
}

// Silence holds back all that is sent, which arrives once it is mended.
func (l *Line) Silence() (mend func()) {
	l.flowing.Lock()
	return l.flowing.Unlock
}

func (l *Line) mend() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.up, l.cut = context.WithCancel(context.Background())
}

func (l *Line) connect(near net.Conn, target string) {
	defer near.Close()
	l.mu.Lock()
	up := l.up
	l.mu.Unlock()
	far, err := new(net.Dialer).DialContext(up, "tcp", target)
	if err != nil {
		return
	}
	defer far.Close()
	open, end := context.WithCancel(up)
	go func() { l.carry(near, far); end() }()
	go func() { l.carry(far, near); end() }()
	<-open.Done()
}

func (l *Line) carry(from, to net.Conn) {
	buffer := make([]byte, 32<<10)
	for {
		n, readErr := from.Read(buffer)
		l.flowing.RLock()
		_, writeErr := to.Write(buffer[:n])
		l.flowing.RUnlock()
		if readErr != nil || writeErr != nil {
			return
		}
	}
}
