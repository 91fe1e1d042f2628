package main

import (
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"
	"strconv"
	"strings"
)

func (s *shop) routes() http.Handler {
	routes := http.NewServeMux()
	routes.HandleFunc("GET /search", s.getSearch)
	routes.HandleFunc("PUT /products/{id}", s.putProduct)
	return http.MaxBytesHandler(routes, 1<<16)
}

func (s *shop) getSearch(w http.ResponseWriter, r *http.Request) {
	const mostBytes = 200
	words := r.URL.Query().Get("q")
	if len(words) > mostBytes {
		http.Error(w, "q is too long", http.StatusBadRequest)
		return
	}
	documents, err := s.search(r.Context(), words)
	if err != nil {
		unavailable(w, err)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(documents)
}

// putProduct answers 204 once a search finds the change, and 202 if it is saved and still on its way.
func (s *shop) putProduct(w http.ResponseWriter, r *http.Request) {
	var p product
	id, err := strconv.ParseInt(r.PathValue("id"), 10, 64)
	if err != nil || json.NewDecoder(r.Body).Decode(&p) != nil || p.Title == "" || strings.ContainsRune(p.Title, 0) || p.Cents < 0 {
		http.Error(w, `give a number as the id, and a body like {"title":"Kettle","cents":3900,"category":1}`, http.StatusBadRequest)
		return
	}
	switch err := saveProduct(r.Context(), s.db, id, p); {
	case errors.Is(err, errNoCategory):
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	case err != nil:
		unavailable(w, err)
		return
	}
	if err := s.await(r.Context(), strconv.FormatInt(id, 10)); err != nil {
		slog.Warn("a product is saved, and not yet searchable", "id", id, "error", err)
		w.WriteHeader(http.StatusAccepted)
		return
	}
	w.WriteHeader(http.StatusNoContent)
}

func unavailable(w http.ResponseWriter, err error) {
	slog.Error("a request failed", "error", err)
	http.Error(w, "try again in a moment", http.StatusServiceUnavailable)
}
