package main

import (
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"sync"
)

const maxRecordBytes = 1 << 20

// record is the service's own model. The service knows nothing of channels.
type record struct {
	ID     string   `json:"id"`
	Kinds  []string `json:"kinds"`
	Title  string   `json:"title"`
	System string   `json:"system"`
	// Collection and Key say where in that system the record came from.
	Collection string `json:"collection,omitzero"`
	Key        string `json:"key,omitzero"`
	// Data stays text, so that no number passes through a float64.
	Data json.RawMessage `json:"data,omitzero"`
	ETag string          `json:"etag"`
}

// recordPath encodes the id, because routers and proxies rewrite ids such as ".." or "a/b" even
// when they are escaped.
func recordPath(id string) string {
	return "/records/" + base64.RawURLEncoding.EncodeToString([]byte(id))
}

// service stands for a REST service that the host already has.
type service struct {
	mutex   sync.Mutex
	records map[string]record
}

func newService() *http.ServeMux {
	s := &service{records: map[string]record{}}
	routes := http.NewServeMux()
	routes.HandleFunc("GET /records", s.list)
	routes.HandleFunc("GET /records/{id}", s.one(s.get))
	routes.HandleFunc("PUT /records/{id}", s.one(s.put))
	routes.HandleFunc("DELETE /records/{id}", s.one(s.delete))
	return routes
}

// list pages by the last id seen. An offset would skip a record when an earlier one is deleted.
func (s *service) list(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	limit, err := strconv.Atoi(query.Get("limit"))
	if err != nil || limit < 1 {
		http.Error(w, "limit must be a positive number", http.StatusBadRequest)
		return
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	page := []record{}
	for _, id := range slices.Sorted(maps.Keys(s.records)) {
		if id > query.Get("after") && s.records[id].System == query.Get("system") && len(page) < limit {
			page = append(page, s.records[id])
		}
	}
	reply(w, page)
}

// one checks a request's conditions and handles it under one lock.
func (s *service) one(handle func(http.ResponseWriter, *http.Request, string)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		id, err := base64.RawURLEncoding.DecodeString(r.PathValue("id"))
		if err != nil {
			http.Error(w, "the id must be in URL-safe Base64", http.StatusBadRequest)
			return
		}
		s.mutex.Lock()
		defer s.mutex.Unlock()
		current, exists := s.records[string(id)]
		match := r.Header.Get("If-Match")
		switch {
		case match != "" && match != current.ETag, r.Header.Get("If-None-Match") == "*" && exists:
			w.WriteHeader(http.StatusPreconditionFailed)
		case !exists && r.Method != http.MethodPut:
			// Not 404, which a wrong address gives too: the caller may delete because of this answer.
			w.WriteHeader(http.StatusGone)
		default:
			handle(w, r, string(id))
		}
	}
}

func (s *service) get(w http.ResponseWriter, _ *http.Request, id string) { reply(w, s.records[id]) }

func (s *service) put(w http.ResponseWriter, r *http.Request, id string) {
	var given record
	if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxRecordBytes)).Decode(&given); err != nil {
		http.Error(w, err.Error(), http.StatusUnprocessableEntity)
		return
	}
	given.ID, given.ETag = id, strconv.Quote(rand.Text())
	s.records[id] = given
	reply(w, given)
}

func (s *service) delete(w http.ResponseWriter, _ *http.Request, id string) {
	reply(w, s.records[id])
	delete(s.records, id)
}

func reply[T any](w http.ResponseWriter, body T) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(body)
}
