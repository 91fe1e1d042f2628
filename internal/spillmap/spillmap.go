// Package spillmap remembers any number of keys in a few megabytes of memory, and temporary files.
package spillmap

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"os"
)

const (
	memoryKeys = 100_000
	firstSlots = 1 << 18
	// growth keeps the tables few, since a new key is looked for in each.
	growth    = 8
	slotBytes = len(digest{}) + 8
)

// digest stands for a key. Zero marks an empty slot.
type digest [16]byte

// Map is empty when zero, and must be closed. It is not safe for concurrent use.
type Map struct {
	memory map[digest]uint64
	tables []*table
}

// LoadOrStore gives the value that a key has, after storing this one if it had none.
func (m *Map) LoadOrStore(key string, value uint64) (uint64, error) {
	sum := sha256.Sum256([]byte(key))
	d := digest(sum[:])
	if known, found := m.memory[d]; found {
		return known, nil
	}
	if len(m.memory) < memoryKeys {
		if m.memory == nil {
			m.memory = map[digest]uint64{}
		}
		m.memory[d] = value
		return value, nil
	}
	value, err := m.loadOrStoreOnDisk(d, value)
	if err != nil {
		return 0, fmt.Errorf("use a temporary file: %w", err)
	}
	return value, nil
}

func (m *Map) loadOrStoreOnDisk(key digest, value uint64) (uint64, error) {
	for i, slots := 0, uint64(firstSlots); ; i, slots = i+1, slots*growth {
		if i == len(m.tables) {
			added, err := newTable(slots)
			if err != nil {
				return 0, err
			}
			m.tables = append(m.tables, added)
		}
		t := m.tables[i]
		offset, known, err := t.find(key)
		switch {
		case err != nil:
			return 0, err
		case digest(known[:]) == key:
			return binary.LittleEndian.Uint64(known[len(key):]), nil
		case t.used < t.slots/2:
			t.used++
			_, err = t.file.WriteAt(binary.LittleEndian.AppendUint64(key[:], value), offset)
			return value, err
		}
	}
}

// Close forgets all keys.
func (m *Map) Close() {
	for _, t := range m.tables {
		t.close()
	}
	*m = Map{}
}

// table is a hash table in a file, with linear probing.
type table struct {
	file        *os.File
	slots, used uint64
}

func newTable(slots uint64) (*table, error) {
	file, err := os.CreateTemp("", "esthread-*.keys")
	if err != nil {
		return nil, err
	}
	// Where an open file can be removed, not even a killed process leaves it behind.
	_ = os.Remove(file.Name())
	t := &table{file: file, slots: slots}
	if err := file.Truncate(int64(slots) * int64(slotBytes)); err != nil {
		t.close()
		return nil, err
	}
	return t, nil
}

// find gives the slot that holds the key, or else the empty one that would.
func (t *table) find(key digest) (offset int64, slot [slotBytes]byte, err error) {
	for at := binary.LittleEndian.Uint64(key[:]); ; at++ {
		offset = int64(at%t.slots) * int64(slotBytes)
		_, err = t.file.ReadAt(slot[:], offset)
		if held := digest(slot[:]); err != nil || held == key || held == (digest{}) {
			return offset, slot, err
		}
	}
}

func (t *table) close() {
	_ = t.file.Close()
	_ = os.Remove(t.file.Name())
}
