package memserver

// Restart starts an index again from what a clone of the server has of it, which may be this very server.
// It does nothing, and reports that, unless both have the same life of the index.
func (s *Server) Restart(name string, disk *Server) bool {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	now, then := s.resolve(name), disk.resolve(name)
	if now == nil || then == nil || now.uuid != then.uuid {
		return false
	}
	x := then.clone()
	x.term, x.process = now.term+1, s.newID()
	x.refresh()
	s.indices[x.name] = x
	return true
}
