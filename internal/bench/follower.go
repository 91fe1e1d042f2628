package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/esthread/esthread/internal/bench/task"
)

// followerPrograms are those under cmd, by contender.
var followerPrograms = map[string]string{ours: "follow", floor: "poll"}

// longestOrder ends a follower that hangs.
const longestOrder = 5 * time.Minute

// follower is a process that runs until it is stopped, and takes one order at a time.
type follower struct {
	command   *exec.Cmd
	orders    io.WriteCloser
	answers   *json.Decoder
	usageFile string
}

func (b *bench) startFollower(ctx context.Context, program string, t task.Task) (*follower, error) {
	argument, err := json.Marshal(t)
	if err != nil {
		return nil, err
	}
	command, err := b.metered(ctx, program, string(argument))
	if err != nil {
		return nil, err
	}
	command.Stderr = os.Stderr
	orders, ordersErr := command.StdinPipe()
	answers, answersErr := command.StdoutPipe()
	if err := errors.Join(ordersErr, answersErr); err != nil {
		return nil, err
	}
	return &follower{command, orders, json.NewDecoder(answers), b.usageFile()}, command.Start()
}

func (f *follower) ask(order task.Order) (answer task.Answer, err error) {
	defer f.endAfter(longestOrder).Stop()
	if err = json.NewEncoder(f.orders).Encode(order); err == nil {
		err = f.answers.Decode(&answer)
	}
	if err != nil {
		return answer, fmt.Errorf("the follower failed, or gave no answer to %+v in %s: %w", order, longestOrder, err)
	}
	return answer, nil
}

func (f *follower) await(event task.Event) error {
	_, err := f.ask(task.Order{Await: event})
	return err
}

// stop gives what the whole process cost.
func (f *follower) stop() (task.Usage, error) {
	defer f.endAfter(longestOrder).Stop()
	if err := errors.Join(f.orders.Close(), f.command.Wait()); err != nil {
		return task.Usage{}, err
	}
	return readJSON[task.Usage](f.usageFile)
}

func (f *follower) endAfter(span time.Duration) *time.Timer {
	return time.AfterFunc(span, func() { _ = f.command.Process.Signal(syscall.SIGTERM) })
}
