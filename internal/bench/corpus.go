package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"iter"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/esthread/esthread/internal/bench/task"
	"github.com/esthread/esthread/sink"
)

// document is a generated order. It depends on nothing but its number and revision.
type document struct {
	id     string
	source []byte
}

var words = strings.Fields(`amber anchor basket blue bolt brass cable candle canvas chair clamp copper cotton crate deliver
	desk door drill fragile frame garden glass green hammer handle hinge jar kettle ladder lamp large leather leave linen
	marble mirror morning neighbour oak paint paper pillow pine plate porch red ring rope round shelf silver small spring
	steel stone table tile timber towel valve velvet wheel white wire wool`)

func order(number, revision int) document {
	random := rand.New(rand.NewPCG(uint64(number), 1))
	const letters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"
	id := make([]byte, task.IDLength)
	for i := range id {
		id[i] = letters[random.IntN(len(letters))]
	}
	text := func(count int) string {
		chosen := make([]string, count)
		for i := range chosen {
			chosen[i] = words[random.IntN(len(words))]
		}
		return strings.Join(chosen, " ")
	}
	placed := time.Unix(1_700_000_000+random.Int64N(30_000_000), 0).UTC().Format(time.RFC3339)
	source := fmt.Appendf(nil, `{"number":%d,"revision":%d,"placed":%q,"status":%q,"gift":%t,"total":%d.%d5,`,
		number, revision, placed, text(1), random.IntN(9) == 0, random.IntN(2000), random.IntN(10))
	source = fmt.Appendf(source, `"customer":{"id":%d,"name":%q,"email":"%s%d@example.com","address":{"street":"%d %s","city":%q,"postcode":%d}},"lines":[`,
		random.IntN(1_000_000), text(2), text(1), random.IntN(1000), 1+random.IntN(200), text(2), text(1), 10000+random.IntN(90000))
	for range 2 + random.IntN(4) {
		source = fmt.Appendf(source, `{"sku":"SKU-%05d","description":%q,"quantity":%d,"price":%d.%d5},`,
			random.IntN(20000), text(5), 1+random.IntN(9), random.IntN(300), random.IntN(10))
	}
	source = fmt.Appendf(source[:len(source)-1], `],"tags":[%q,%q],"note":%q}`, text(1), text(1), text(29))
	return document{string(id), source}
}

// orders gives every step-th of the first count orders, from first on.
func orders(first, count, step, revision int) iter.Seq[document] {
	return func(yield func(document) bool) {
		for number := first; number < count; number += step {
			if !yield(order(number, revision)) {
				return
			}
		}
	}
}

// corpus is the first orders, as a file and, once it is needed, as an index that takes no writes.
type corpus struct {
	size        int
	tally       task.Tally
	file, index string
}

func (c *corpus) all() iter.Seq[document] { return orders(0, c.size, 1, 0) }

// percent gives 1% of the orders in their next revision. Another offset gives others.
func (c *corpus) percent(offset int) iter.Seq[document] {
	return orders(offset, c.size/100*100, 100, 1)
}

// pairs gives the ids at the two ends of count links.
func (c *corpus) pairs(count int) iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		for number := range count {
			if !yield(order(number, 0).id, order(c.size-1-number, 0).id) {
				return
			}
		}
	}
}

func (b *bench) corpus(size int) (*corpus, error) {
	if c := b.corpora[size]; c != nil {
		return c, nil
	}
	c := &corpus{size: size, file: filepath.Join(b.folder, fmt.Sprintf("orders-%d.ndjson", size))}
	b.corpora[size] = c
	return c, c.writeFile(c.file, func(lines []byte, d document) ([]byte, error) {
		c.tally.Add(d.id, d.source)
		return task.AppendLine(lines, d.id, d.source), nil
	})
}

func (c *corpus) writeFile(path string, render func([]byte, document) ([]byte, error)) (err error) {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	out := bufio.NewWriterSize(file, 1<<20)
	for d := range c.all() {
		lines, err := render(out.AvailableBuffer(), d)
		if err != nil {
			return err
		}
		_, _ = out.Write(lines) // Flush repeats the error.
	}
	return errors.Join(out.Flush(), file.Sync())
}

func (b *bench) indexedCorpus(ctx context.Context, size int) (*corpus, error) {
	c, err := b.corpus(size)
	if err != nil || c.index != "" {
		return c, err
	}
	c.index = fmt.Sprintf("%s-orders-%d", b.prefix, size)
	if err := b.server.create(ctx, c.index); err != nil {
		return nil, err
	}
	if err := b.apply(ctx, sink.Index, c.index, c.all()); err != nil {
		return nil, err
	}
	// This also waits for the merges under way, which would slow the first readers.
	return c, errors.Join(
		b.server.do(ctx, http.MethodPost, "/"+c.index+"/_forcemerge", ""),
		b.server.do(ctx, http.MethodPut, "/"+c.index+"/_settings", `{"index.blocks.write":true}`),
		b.server.expectCount(ctx, c.index, size))
}

// apply writes or deletes documents, and makes that searchable.
func (b *bench) apply(ctx context.Context, action sink.Action, index string, documents iter.Seq[document]) error {
	client, err := sink.NewClient(sink.Config{Transport: b.server})
	if err != nil {
		return err
	}
	writer, err := client.NewWriter(ctx, sink.WriterConfig{})
	if err != nil {
		return err
	}
	for d := range documents {
		if action == sink.Delete {
			d.source = nil
		}
		if err = writer.Add(ctx, sink.Item{Action: action, Index: index, ID: d.id, Body: d.source}); err != nil {
			break
		}
	}
	return errors.Join(err, writer.Close(ctx), b.server.do(ctx, http.MethodPost, "/"+index+"/_refresh", ""))
}
