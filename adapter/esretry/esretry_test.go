package esretry_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/esthread/esthread/adapter"
	"github.com/esthread/esthread/adapter/dump"
	"github.com/esthread/esthread/adapter/eserr"
	"github.com/esthread/esthread/adapter/esretry"
	"github.com/esthread/esthread/adapter/threadtest"
	"github.com/esthread/esthread/control"
	"github.com/esthread/esthread/mapping"
	"github.com/esthread/esthread/sink"
	"github.com/esthread/esthread/source"
)

// busy is a server that is always too busy.
type busy struct{}

func (busy) Perform(*http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: http.StatusTooManyRequests, Body: http.NoBody}, nil
}

func ExamplePolicy() {
	policy := &esretry.Policy{Retries: 2, Delay: time.Millisecond, OnWait: func(esretry.Wait) { fmt.Println("waiting") }}
	client, err := sink.NewClient(sink.Config{Transport: busy{}, Retry: policy})
	if err != nil {
		panic(err)
	}
	fmt.Println(client.Write(context.Background(), sink.Item{Index: "ships", Body: []byte(`{}`)})[0].Outcome)
	// Output:
	// waiting
	// waiting
	// failed
}

func TestAPolicyMeansTheSameInEveryPackage(t *testing.T) {
	ctx := t.Context()
	for name, try := range map[string]func(*esretry.Policy) error{
		"source": func(policy *esretry.Policy) error {
			reader, err := source.NewReader(source.Config{Transport: busy{}, Retry: policy})
			require.NoError(t, err)
			_, err = reader.Mappings(ctx, "ships")
			return err
		},
		"control": func(policy *esretry.Policy) error {
			index, err := control.NewIndex(control.Config{Transport: busy{}, Retry: policy})
			require.NoError(t, err)
			_, err = index.Get(ctx, []mapping.Locator{{Index: "ships", ID: "1"}})
			return err
		},
		"channel": func(policy *esretry.Policy) error {
			channel, err := adapter.New(adapter.Config{
				Name: "fleet", Transport: busy{}, Retry: policy, Thread: threadtest.NewStore().Channel("fleet"), Ledger: threadtest.NewLedger(),
				Indices: mapping.Indices{{Index: "ships"}},
			})
			require.NoError(t, err)
			_, err = channel.Publish(ctx, adapter.PublishOptions{})
			return err
		},
		"dump": func(policy *esretry.Policy) error {
			_, err := dump.Write(ctx, io.Discard, dump.WriteOptions{Options: dump.Options{Transport: busy{}, Retry: policy}, Indices: []string{"ships"}})
			return err
		},
	} {
		for _, retries := range []int{0, 3} {
			waits := 0
			require.Error(t, try(&esretry.Policy{Retries: retries, Delay: time.Millisecond, OnWait: func(esretry.Wait) { waits++ }}), name)
			assert.Equal(t, retries, waits, name)
		}
	}
	_, err := sink.NewClient(sink.Config{Transport: busy{}, Retry: esretry.Default(), Retries: 1})
	require.ErrorIs(t, err, eserr.ErrInvalid)
}
