package main

import (
	"context"
	"encoding/json"
	"net/http"
	"strconv"
	"time"

	"github.com/esthread/esthread/internal/bench/shop"
)

// prober gives a product the probe's number as its price. Numbers rise, so a row can serve again before it has shown.
func (t *trial) prober(patience time.Duration) prober {
	return prober{commit: t.commitProbe, shown: t.shownProbes, patience: patience}
}

func (t *trial) commitProbe(ctx context.Context) (number int, err error) {
	t.probes++
	_, err = t.db.ExecContext(ctx, "UPDATE products SET price = $1 WHERE id = $2", t.probes, shop.ProbeID(t.products, t.probes))
	return t.probes, err
}

func (t *trial) shownProbes(ctx context.Context, probes []probe) ([]bool, error) {
	ids := make([]string, len(probes))
	for i, p := range probes {
		ids[i] = strconv.Itoa(shop.ProbeID(t.products, p.number))
	}
	body, err := json.Marshal(map[string][]string{"ids": ids})
	if err != nil {
		return nil, err
	}
	reply, err := call[struct {
		Docs []struct {
			Source struct{ Price float64 } `json:"_source"`
		}
	}](ctx, t.server, http.MethodPost, "/"+t.scratchIndex()+"/_mget", string(body))
	if err != nil {
		return nil, err
	}
	shown := make([]bool, len(probes))
	for i := range min(len(probes), len(reply.Docs)) {
		shown[i] = reply.Docs[i].Source.Price >= float64(probes[i].number)
	}
	return shown, nil
}
