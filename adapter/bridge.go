package adapter

import (
	"context"
	"fmt"
	"time"

	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/internal/engine"
	"github.com/esthread/esthread/internal/engine/bridge"
	"github.com/esthread/esthread/verify"
)

func init() {
	bridge.Lend(bridge.Adapter[*Channel, Report]{
		Config: func(c *Channel, log verify.Log) engine.Config {
			config := c.config
			config.Log = log
			return config
		},
		Check: func(c *Channel, request engine.Request) error {
			if refusal := refusal(c.config, request); refusal != "" {
				return fmt.Errorf("%w: %s", eserr.ErrInvalid, refusal)
			}
			return nil
		},
		Report: func(ctx context.Context, c *Channel, request engine.Request, started time.Time, result engine.Result, err error) Report {
			report, _ := c.account(ctx, request, started, func(context.Context) (engine.Result, error) { return result, err })
			return report
		},
	})
}
