// SPDX-License-Identifier: GPL-2.0

// The Go module's cases that need real buckets. They run in a guest, on the instruction clock.
package cases

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"leaky"
	"leaky/internal/expect"
)

const ms = time.Millisecond

var forever = context.Background()

// command runs a verb of leaky on the bucket of these tests.
func command(t *testing.T, verb string, args ...string) []byte {
	t.Helper()
	output, err := exec.Command("leaky", append([]string{verb, "go"}, args...)...).CombinedOutput()
	if err != nil {
		t.Fatalf("leaky %s: %v: %s", verb, err, output)
	}
	return output
}

func create(t *testing.T, options string) leaky.Bucket {
	command(t, "create", strings.Fields(options)...)
	return open()
}

// Each open bucket is a client of its own, as another process would be.
func open() leaky.Bucket {
	return expect.Must(leaky.Open("go"))
}

type status struct {
	Waiting, Active int
	Limits          []struct{ Used int }
	Counters        struct {
		Turns, Cost, Full int
		GivenBack         int `json:"given_back"`
	}
}

func stat(t *testing.T) (s status) {
	expect.Error(t, nil, json.Unmarshal(command(t, "stat", "--json"), &s))
	return s
}

func within(duration time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(forever, duration)
	time.AfterFunc(duration+time.Second, cancel)
	return ctx
}

// pass takes a turn and ends it.
func pass(ctx context.Context, bucket leaky.Bucket, request leaky.Request) error {
	turn, err := bucket.Turn(ctx, request)
	if err != nil {
		return err
	}
	return turn.End()
}

func expectAbout(t *testing.T, wanted, seen time.Duration) {
	t.Helper()
	if seen < wanted-10*ms || seen > wanted+10*ms {
		t.Fatalf("wanted %v, saw %v", wanted, seen)
	}
}

// A crowd is goroutines that each take one turn.
type crowd struct {
	asked int
	done  sync.WaitGroup

	mu     sync.Mutex
	order  []int
	starts []time.Time
	errors []error
}

// ask returns when the request has arrived, so that their order is known.
func (c *crowd) ask(ctx context.Context, bucket leaky.Bucket, request leaky.Request) {
	number := c.asked
	c.asked++
	c.done.Add(1)
	go func() {
		defer c.done.Done()
		turn, err := bucket.Turn(ctx, request)
		c.mu.Lock()
		defer c.mu.Unlock()
		if err != nil {
			c.errors = append(c.errors, err)
			return
		}
		c.order, c.starts = append(c.order, number), append(c.starts, time.Now())
		turn.End()
	}()
	time.Sleep(100 * time.Microsecond)
}

func (c *crowd) askMany(ctx context.Context, bucket leaky.Bucket, request leaky.Request, count int) *crowd {
	for i := 0; i < count; i++ {
		c.ask(ctx, bucket, request)
	}
	return c
}

// expectInOrder waits for the crowd, all of which must have had a turn.
func (c *crowd) expectInOrder(t *testing.T) {
	t.Helper()
	c.done.Wait()
	wanted := make([]int, c.asked)
	for i := range wanted {
		wanted[i] = i
	}
	expect.Equal(t, nil, c.errors)
	expect.Equal(t, wanted, c.order)
}

func (c *crowd) mostIn(span time.Duration) (most int) {
	for i, start := range c.starts {
		for most+i < len(c.starts) && c.starts[most+i].Sub(start) < span {
			most++
		}
	}
	return most
}

// stopper runs a script in which "stop SECONDS" stops this process for that long.
func stopper(script string) *exec.Cmd {
	shell := exec.Command("bash", "-c", fmt.Sprintf(`exec 3<> <(:); nap() { read -rt "$1" -u 3 || :; }
		stop() { kill -STOP %d; nap "$1"; kill -CONT %[1]d; }; %s`, os.Getpid(), script))
	if err := shell.Start(); err != nil {
		panic(err)
	}
	return shell
}
