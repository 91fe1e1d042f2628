package proj

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"
	"time"

	"github.com/esthread/esthread/mapping/geo"
)

const (
	databaseName = "proj.db"
	// idleLimit ends a process that nobody uses, as nothing else closes it.
	idleLimit   = 2 * time.Second
	answerLimit = 30 * time.Second
)

var errNoResult = errors.New("PROJ has no result for them")

// cs2cs is that program for one pair of systems. It answers a line with a line.
type cs2cs struct {
	database string
	from, to geo.CRS

	mu      sync.Mutex
	running *process
}

type process struct {
	questions  io.Writer
	answers    *bufio.Reader
	complaints bytes.Buffer
	// end calls stop at the time that was set last.
	end  *time.Timer
	stop func() error
}

func (c *cs2cs) convert(first, second float64) (_, _ float64, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.running == nil || !c.running.end.Reset(answerLimit) {
		if c.running, err = c.start(); err != nil {
			return 0, 0, err
		}
	}
	answer, err := c.running.ask(first, second)
	if err != nil {
		c.running = nil
		return 0, 0, err
	}
	c.running.end.Reset(idleLimit)
	if _, err := fmt.Sscan(answer, &first, &second); err != nil || math.IsInf(first, 0) || math.IsNaN(first) {
		return 0, 0, errNoResult
	}
	return first, second, nil
}

// start shows the program a folder that has only its database. Datum grids differ from machine to machine,
// and move results by metres.
func (c *cs2cs) start() (*process, error) {
	folder, err := os.MkdirTemp("", "esthread-proj-")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(folder) }() // By its first answer, the program has the database open.
	if err := link(c.database, filepath.Join(folder, databaseName)); err != nil {
		return nil, err
	}
	alive, kill := context.WithCancel(context.Background())
	command := exec.CommandContext(alive, "cs2cs", "-f", "%.10f", string(c.from), string(c.to))
	command.Env = append(os.Environ(), "PROJ_DATA="+folder, "PROJ_LIB="+folder, "PROJ_USER_WRITABLE_DIRECTORY="+folder, "PROJ_NETWORK=OFF")
	p := &process{stop: sync.OnceValue(func() error { kill(); return command.Wait() })}
	command.Stderr = &p.complaints
	questions, questionsErr := command.StdinPipe()
	answers, answersErr := command.StdoutPipe()
	if err := cmp.Or(questionsErr, answersErr, command.Start()); err != nil {
		kill()
		return nil, err
	}
	p.questions, p.answers = questions, bufio.NewReader(answers)
	p.end = time.AfterFunc(answerLimit, func() { _ = p.stop() })
	if _, err := p.ask(0, 0); err != nil {
		return nil, err
	}
	return p, nil
}

// link makes a hard link for a user who may make no symbolic one, as on Windows.
func link(target, name string) error {
	if os.Symlink(target, name) == nil {
		return nil
	}
	return os.Link(target, name)
}

func (p *process) ask(first, second float64) (string, error) {
	// To cs2cs, the e of an exponent can mean east. A process that has gone gives no answer either.
	_, _ = io.WriteString(p.questions, strconv.FormatFloat(first, 'f', 12, 64)+" "+strconv.FormatFloat(second, 'f', 12, 64)+"\n")
	answer, err := p.answers.ReadString('\n')
	if err == nil {
		return answer, nil
	}
	p.end.Stop()
	ended := p.stop()
	return "", fmt.Errorf("cs2cs: %s", cmp.Or(gist(p.complaints.String()), fmt.Sprint("it gave no answer: ", ended)))
}
