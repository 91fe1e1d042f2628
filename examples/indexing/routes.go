package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/esthread/esthread/adapter/eserr"
)

const maxBodyBytes = 1 << 20

func (s *service) handler() http.Handler {
	mux := http.NewServeMux()
	for _, kind := range kinds {
		mux.Handle("PUT /"+kind+"/{id}", s.action(func(r *http.Request, state json.RawMessage) error {
			return s.save(r.Context(), kind, r.PathValue("id"), state)
		}))
		mux.Handle("DELETE /"+kind+"/{id}", s.action(func(r *http.Request, _ json.RawMessage) error {
			return s.save(r.Context(), kind, r.PathValue("id"), nil)
		}))
	}
	mux.Handle("PUT /sessions/{id}", s.action(func(r *http.Request, state json.RawMessage) error {
		return s.saveSession(r.PathValue("id"), state)
	}))
	mux.Handle("POST /sessions/{id}/events", s.action(func(r *http.Request, event json.RawMessage) error {
		return s.recordSessionEvent(r.Context(), r.PathValue("id"), event)
	}))
	mux.HandleFunc("GET /status", func(w http.ResponseWriter, r *http.Request) {
		current, err := s.status(r.Context())
		if err == nil {
			w.Header().Set("Content-Type", "application/json")
			err = json.NewEncoder(w).Encode(current)
		}
		if err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
		}
	})
	return mux
}

func (s *service) action(do func(*http.Request, json.RawMessage) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		s.logAction(r.Method, r.URL.Path)
		body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBodyBytes))
		if err == nil && r.Method != http.MethodDelete {
			err = json.Unmarshal(body, new(json.RawMessage))
		}
		if err != nil {
			err = fmt.Errorf("%w: the body must be JSON of up to %d bytes: %w", eserr.ErrInvalid, maxBodyBytes, err)
		} else {
			err = do(r, body)
		}
		switch {
		case err == nil:
			w.WriteHeader(http.StatusNoContent)
		case errors.Is(err, eserr.ErrInvalid):
			http.Error(w, err.Error(), http.StatusBadRequest)
		default:
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
		}
	}
}
