package follow

import (
	"context"
	"log/slog"
	"sync"
	"time"
)

// quietFor is how long a message is not said again.
const quietFor = time.Hour

// onceHandler drops a record that it has passed on of late, as each of a follower's runs would repeat a warning.
type onceHandler struct {
	slog.Handler
	said *said
}

type said struct {
	mu       sync.Mutex
	messages map[string]bool
	since    time.Time
}

// SayOnce gives a logger for one run after another.
func SayOnce(logger *slog.Logger) *slog.Logger {
	return slog.New(onceHandler{logger.Handler(), &said{messages: map[string]bool{}}})
}

func (s *said) isNew(message string) bool {
	const most = 1000
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Since(s.since) > quietFor || len(s.messages) == most {
		s.messages, s.since = map[string]bool{}, time.Now()
	}
	repeated := s.messages[message]
	s.messages[message] = true
	return !repeated
}

func (h onceHandler) Handle(ctx context.Context, record slog.Record) error {
	message := record.Message
	for each := range record.Attrs {
		message += " " + each.String()
	}
	if !h.said.isNew(message) {
		return nil
	}
	return h.Handler.Handle(ctx, record)
}

func (h onceHandler) WithAttrs(attributes []slog.Attr) slog.Handler {
	return onceHandler{h.Handler.WithAttrs(attributes), h.said}
}

func (h onceHandler) WithGroup(name string) slog.Handler {
	return onceHandler{h.Handler.WithGroup(name), h.said}
}
