package dump

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"time"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/files"
	"github.com/esthread/esthread/internal/value/jsonscan"
	"github.com/esthread/esthread/mapping"
)

const formatVersion = 1

// header is a dump's first line.
type header struct {
	Version int `json:"esthreadDump"`
	// ID tells a restore its own indices.
	ID      string       `json:"id"`
	Created time.Time    `json:"created"`
	Indices []definition `json:"indices"`
}

// definition is an index as a user has chosen it. Its settings are named in full.
type definition struct {
	Name     string          `json:"name"`
	Settings json.RawMessage `json:"settings"`
	Mappings json.RawMessage `json:"mappings"`
	Aliases  json.RawMessage `json:"aliases"`
}

// trailer is a dump's last line.
type trailer struct {
	// ID is the header's.
	ID     string           `json:"esthreadDumpEnd"`
	Counts map[string]int64 `json:"counts"`
}

// document is any other line. Its source is valid until the next is read.
type document struct {
	index, id, routing string
	source             json.RawMessage
	line               int
}

// dumpID keeps an id fit for an alias's name.
var dumpID = regexp.MustCompile(`^[a-z0-9]{1,32}$`)

var errCutShort = invalid("the dump is cut short: its last line, which has the counts, is missing or damaged")

// contents is a whole dump, but for its documents.
type contents struct {
	header
	counts map[string]int64
}

// scan reads a dump to its end, and fails unless it is whole.
func scan(ctx context.Context, input io.Reader, each func(document) error) (found contents, _ error) {
	const longestLine = mapping.MaxDocumentBytes + 1<<20
	lines := bufio.NewScanner(files.Text(input))
	lines.Buffer(make([]byte, 256<<10), longestLine)
	var end trailer
	for number := 1; lines.Scan(); number++ {
		line := bytes.TrimSpace(lines.Bytes())
		var err error
		switch {
		case len(line) == 0:
		case found.Version == 0:
			if found.header, err = parseHeader(line); err != nil {
				return found, cmp.Or(lines.Err(), err)
			}
			found.counts = map[string]int64{}
			for _, index := range found.Indices {
				found.counts[index.Name] = 0
			}
		case end.ID != "":
			err = errors.New("it follows the dump's last line")
		default:
			var d document
			if d, err = found.take(line, &end); err == nil && end.ID == "" {
				if d.line = number; each != nil {
					if err := each(d); err != nil {
						return found, err
					}
				}
			}
		}
		if err != nil && end.ID == "" && !lines.Scan() {
			break // The last line of a file that is cut short is mostly half of one.
		}
		if err != nil {
			return found, invalid("line %d: %w", number, err)
		}
		if err := ctx.Err(); err != nil {
			return found, err
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return found, fmt.Errorf("a line is %w: the limit is %d bytes", eserr.ErrTooLarge, longestLine)
	}
	return found, cmp.Or(lines.Err(), found.check(end))
}

func parseHeader(line []byte) (h header, _ error) {
	var version struct {
		Number int `json:"esthreadDump"`
	}
	_ = json.Unmarshal(line, &version) // Anything else has none.
	switch {
	case version.Number < 1 && bytes.HasPrefix(line, []byte(`{"`+files.DumpKey)):
		return h, errCutShort
	case version.Number < 1:
		return h, invalid("this is no dump: its first line lacks %q. A file of documents alone is for a write", files.DumpKey)
	case version.Number > formatVersion:
		return h, fmt.Errorf("the dump was %w: it has format %d, and this release reads %d", eserr.ErrNewerFormat, version.Number, formatVersion)
	}
	if err := json.Unmarshal(line, &h); err != nil || !dumpID.MatchString(h.ID) || len(h.Indices) == 0 {
		return h, invalid("the dump's first line is damaged: %w", cmp.Or(err, errors.New("it lacks an id or indices")))
	}
	return h, nil
}

// take counts a document's line, or reads the last line into end.
func (c *contents) take(line []byte, end *trailer) (d document, _ error) {
	cursor, isLast := jsonscan.NewCursor(line), false
	text := func(into *string) error {
		value, err := cursor.Text()
		*into = string(value)
		return err
	}
	err := cursor.Object(func(key []byte) (err error) {
		switch string(key) {
		case "_index":
			return text(&d.index)
		case "_id":
			return text(&d.id)
		case "_routing":
			return text(&d.routing)
		case "_source":
			d.source, err = cursor.Raw()
			return err
		case "esthreadDumpEnd":
			isLast = true
		}
		return cursor.Skip()
	})
	_, listed := c.counts[d.index]
	switch err = cmp.Or(err, cursor.End()); {
	case err != nil:
		return d, fmt.Errorf("not valid JSON: %w", err)
	case isLast:
		return d, json.Unmarshal(line, end)
	case !listed:
		return d, fmt.Errorf("the first line has no index %q", d.index)
	case d.id == "" || !bytes.HasPrefix(d.source, []byte("{")):
		return d, errors.New(`a document needs an "_id", and an object as its "_source"`)
	}
	c.counts[d.index]++
	return d, nil
}

func (c *contents) check(end trailer) error {
	switch {
	case c.Version == 0:
		return invalid("this is no dump: it is empty")
	case end.ID == "":
		return errCutShort
	case end.ID != c.ID:
		return invalid("the dump's last line is that of another dump")
	}
	for _, index := range c.Indices {
		if has, should := c.counts[index.Name], end.Counts[index.Name]; has != should {
			return invalid("the dump has %d documents of %q, and its last line says %d", has, index.Name, should)
		}
	}
	return nil
}
