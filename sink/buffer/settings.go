package buffer

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/esthread/esthread/adapter/eserr"
)

// Settings say when a buffer is flushed, and what it may hold.
type Settings struct {
	// Size is the number of entries above which the buffer is flushed. Zero means 100.
	Size int
	// FlushTimeout is the time since the last flush after which another is due. Zero means 5 seconds.
	FlushTimeout time.Duration
	// WorkerPeriod is how often the worker looks whether a flush is due. Zero means one second.
	WorkerPeriod time.Duration
	// TTL is the age after which an entry is dropped when a flush fails. Zero means 5 minutes.
	TTL time.Duration
	// MaxBytes caps the memory of the entries; further ones are dropped. Zero means 32 MiB.
	MaxBytes int

	_ [0]func()
}

func (s Settings) withDefaults() (Settings, error) {
	for name, value := range map[string]int64{
		"Size": int64(s.Size), "FlushTimeout": int64(s.FlushTimeout), "WorkerPeriod": int64(s.WorkerPeriod),
		"TTL": int64(s.TTL), "MaxBytes": int64(s.MaxBytes),
	} {
		if value < 0 {
			return s, invalid("%s is negative", name)
		}
	}
	s.Size = cmp.Or(s.Size, 100)
	s.FlushTimeout = cmp.Or(s.FlushTimeout, 5*time.Second)
	s.WorkerPeriod = cmp.Or(s.WorkerPeriod, time.Second)
	s.TTL = cmp.Or(s.TTL, 5*time.Minute)
	s.MaxBytes = cmp.Or(s.MaxBytes, 32<<20)
	return s, nil
}

const (
	sectionKey = "elasticIdpSessionsConfig"
	keyPrefix  = "elasticBuffer"
)

// ParseSettings reads the member elasticIdpSessionsConfig of a JSON file, which holds
// elasticBufferSize, elasticBufferFlushTimeoutMs, elasticBufferFlushWorkerPeriodMs and
// elasticBufferRecordTtlMs. A setting that is left out keeps its default.
func ParseSettings(file []byte) (Settings, error) {
	section, err := findSection(file)
	if err != nil {
		return Settings{}, err
	}
	var settings Settings
	setters := map[string]func(int){
		keyPrefix + "Size":                func(n int) { settings.Size = n },
		keyPrefix + "FlushTimeoutMs":      func(n int) { settings.FlushTimeout = time.Duration(n) * time.Millisecond },
		keyPrefix + "FlushWorkerPeriodMs": func(n int) { settings.WorkerPeriod = time.Duration(n) * time.Millisecond },
		keyPrefix + "RecordTtlMs":         func(n int) { settings.TTL = time.Duration(n) * time.Millisecond },
	}
	for _, key := range slices.Sorted(maps.Keys(section)) {
		set, known := setters[key]
		if !known {
			// The section may serve other readers too, so only a likely misspelling is refused.
			if strings.Contains(strings.ToLower(key), "buffer") {
				return Settings{}, invalid("%q is none of %s", key, strings.Join(slices.Sorted(maps.Keys(setters)), ", "))
			}
			continue
		}
		count, ok := parseCount(section[key])
		if !ok {
			return Settings{}, invalid("%s is %s, and must be a whole number from 1 to %d", key, section[key], math.MaxInt32)
		}
		set(count)
	}
	return settings, nil
}

func findSection(file []byte) (map[string]json.RawMessage, error) {
	var members, section map[string]json.RawMessage
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), file)
	if err == nil {
		err = json.Unmarshal(text, &members)
	}
	if err != nil {
		return nil, invalid("the settings are not a JSON object: %v", err)
	}
	if json.Unmarshal(members[sectionKey], &section) != nil || section == nil {
		return nil, invalid("the settings have no object %q at their top level", sectionKey)
	}
	return section, nil
}

func parseCount(value json.RawMessage) (int, bool) {
	var number json.Number // It takes a quoted number too.
	if json.Unmarshal(value, &number) != nil {
		return 0, false
	}
	count, err := number.Float64()
	return int(count), err == nil && count == math.Trunc(count) && count >= 1 && count <= math.MaxInt32
}

func invalid(format string, args ...any) error {
	return fmt.Errorf("buffer: %w: %s", eserr.ErrInvalid, fmt.Sprintf(format, args...))
}
