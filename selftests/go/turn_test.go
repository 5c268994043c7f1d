// SPDX-License-Identifier: GPL-2.0

package cases

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"
	"time"

	"leaky"
	"leaky/internal/expect"
)

func TestTurnsComeAtThePaceAndByPriority(t *testing.T) {
	bucket, c := create(t, "--rate 10/s"), &crowd{}
	for _, priority := range []leaky.Priority{leaky.Normal, leaky.Low, leaky.Normal, leaky.High} {
		c.ask(forever, bucket, leaky.Request{Priority: priority})
	}
	c.done.Wait()
	expect.Equal(t, []int{0, 3, 2, 1}, c.order)
	expectAbout(t, 300*ms, c.starts[3].Sub(c.starts[0]))
	expectAbout(t, 100*ms, expect.Must(bucket.Turn(forever, leaky.Request{})).Waited())
}

func TestEachRefusalHasItsCause(t *testing.T) {
	bucket := create(t, "--quota 2/h")
	expect.Error(t, leaky.ErrOutOfRange, pass(forever, bucket, leaky.Request{Cost: 3}))
	expect.Error(t, leaky.ErrInvalid, pass(forever, bucket, leaky.Request{Key: "a"}))
	expect.Error(t, nil, pass(forever, bucket, leaky.Request{Cost: 2, Try: true}))
	expect.Error(t, leaky.ErrTooLate, pass(within(time.Minute), bucket, leaky.Request{FailFast: true}))

	var refusal *leaky.Error
	expect.Equal(t, true, errors.As(pass(forever, bucket, leaky.Request{Try: true}), &refusal))
	expect.Equal(t, []any{"go", leaky.ErrNotFree, true}, []any{refusal.Bucket, refusal.Err, refusal.RetryAfter > 59*time.Minute})

	start := time.Now()
	expect.Error(t, leaky.ErrTimedOut, pass(within(time.Second), bucket, leaky.Request{}))
	expectAbout(t, time.Second, time.Since(start))

	// Most of these wait for room, and not in the kernel.
	c := new(crowd).askMany(forever, bucket, leaky.Request{}, 600)
	command(t, "rm")
	c.done.Wait()
	expect.Equal(t, 600, len(c.errors))
	for _, err := range c.errors {
		expect.Error(t, leaky.ErrRemoved, err)
	}
}

func TestOnlyAGateCanBeOpened(t *testing.T) {
	_, err := leaky.Open("go")
	expect.Error(t, fs.ErrNotExist, err)
	_, err = leaky.Open("../null")
	expect.Error(t, leaky.ErrInvalid, err)
	command(t, "create", "--rate", "1/s", "--handler", "echo")
	_, err = leaky.Open("go")
	expect.Error(t, leaky.ErrInvalid, err)

	defer os.Remove("/dev/leaky.d/plain")
	expect.Error(t, nil, os.WriteFile("/dev/leaky.d/plain", nil, 0o666))
	_, err = leaky.Open("plain")
	expect.Match(t, "would limit nothing", fmt.Sprint(err))
}

func TestClosingLeavesALeaseAndThenTheFile(t *testing.T) {
	bucket := create(t, "--max-active 1")
	files := len(expect.Must(os.ReadDir("/proc/self/fd")))
	turn := expect.Must(bucket.Turn(forever, leaky.Request{}))
	expect.Error(t, nil, bucket.Close())
	expect.Error(t, fs.ErrClosed, pass(forever, bucket, leaky.Request{}))
	expect.Equal(t, 1, stat(t).Active)
	expect.Error(t, nil, turn.End())
	expect.Error(t, nil, turn.End())
	expect.Equal(t, files-1, len(expect.Must(os.ReadDir("/proc/self/fd"))))
}

func TestWaitersTakeNoThreadsAndLeaveNothingBehind(t *testing.T) {
	bucket := create(t, "--rate 1000/s --capacity 4096 --max-active 4")
	expect.Error(t, nil, bucket.Hold("", time.Hour))
	ctx, cancel := context.WithCancel(forever)
	leaving := new(crowd).askMany(ctx, bucket, leaky.Request{}, 500)
	staying := new(crowd).askMany(forever, bucket, leaky.Request{}, 500)
	expect.Equal(t, 1000, stat(t).Waiting)
	if threads := len(expect.Must(os.ReadDir("/proc/self/task"))); threads > 10 {
		t.Fatal(threads, "threads")
	}

	cancel()
	leaving.done.Wait()
	expect.Error(t, context.Canceled, leaving.errors[499])
	expect.Equal(t, 500, stat(t).Waiting)
	command(t, "resume")
	staying.done.Wait()
	s := stat(t)
	expect.Equal(t, []int{500, 500, 0}, []int{len(staying.order), s.Counters.Turns - s.Counters.GivenBack, s.Active})
}

func TestTrueCostsOutputsAndChargesAreCounted(t *testing.T) {
	command(t, "create", "--quota", "1000/h", "--quota", "900 output/2h", "--quota", "9req/3h")
	bucket := open()
	used := func() [3]int {
		limits := stat(t).Limits
		return [3]int{limits[0].Used, limits[1].Used, limits[2].Used}
	}
	turn := expect.Must(bucket.Turn(forever, leaky.Request{Cost: 500, Output: 800}))
	expect.Error(t, leaky.ErrNotFree, pass(forever, bucket, leaky.Request{Output: 101, Try: true}))
	turn.SetCost(120)
	turn.SetOutput(30)
	expect.Error(t, nil, turn.End())
	expect.Equal(t, [3]int{120, 30, 1}, used())

	expect.Error(t, nil, pass(forever, bucket, leaky.Request{Cost: 5, ZeroOutput: true}))
	expect.Error(t, nil, bucket.Charge("", leaky.Use{Cost: 10, Requests: 2, Output: 7}))
	expect.Equal(t, [3]int{135, 37, 4}, used())
}

func TestATrueCostPastTheBoundIsReportedAndEndsTheLease(t *testing.T) {
	turn := expect.Must(create(t, "--rate 1/s --max-stall 10s").Turn(forever, leaky.Request{}))
	turn.SetCost(100)
	expect.Error(t, leaky.ErrOutOfRange, turn.End())
	expect.Equal(t, 0, stat(t).Active)
}

func TestKeysAreTakenAsTheyAre(t *testing.T) {
	bucket := create(t, "--key-quota 9/h")
	for _, key := range []string{"Acme Inc", "a cost=20"} {
		expect.Error(t, nil, pass(forever, bucket, leaky.Request{Key: key}))
		expect.Error(t, nil, bucket.Hold(key, time.Hour))
		expect.Error(t, leaky.ErrNotFree, pass(forever, bucket, leaky.Request{Key: key, Try: true}))
	}
	expect.Error(t, nil, pass(forever, bucket, leaky.Request{Key: "a", Try: true}))
	expect.Equal(t, 3, stat(t).Counters.Cost)
	keys := string(command(t, "keys"))
	expect.Match(t, `Acme%20Inc`, keys)
	expect.Match(t, `a%20cost=20`, keys)
}

func TestEndingAfterMaxLeaseIsNoError(t *testing.T) {
	turn := expect.Must(create(t, "--rate 1/s --max-lease 1s").Turn(forever, leaky.Request{}))
	time.Sleep(2 * time.Second)
	expect.Error(t, nil, turn.Follow(leaky.Reply{}))
	expect.Error(t, nil, turn.End())
	expect.Equal(t, true, turn.Revoked())
}

func TestAClientTakesATurnForEachRedirectAndFollowsTheServer(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		switch path := request.URL.Path; {
		case path == "/refuse":
			w.Header().Set("Retry-After", "40")
			w.WriteHeader(http.StatusTooManyRequests)
		case path == "/last":
			w.Header().Set("RateLimit", `"min";r=0;t=25`)
		case len(path) < 5:
			http.Redirect(w, request, path+"x", http.StatusFound)
		}
	}))
	defer server.Close()
	bucket := create(t, "--rate 100/s --max-active 1")
	client := http.Client{Transport: &leaky.Transport{Bucket: bucket}}

	expect.Must(client.Get(server.URL + "/")).Body.Close()
	expect.Equal(t, 5, stat(t).Counters.Turns)
	for path, wait := range map[string]time.Duration{"/refuse": 40 * time.Second, "/last": 25 * time.Second} {
		expect.Must(client.Get(server.URL + path)).Body.Close()
		start := time.Now()
		expect.Error(t, nil, pass(forever, bucket, leaky.Request{}))
		expectAbout(t, wait, time.Since(start))
	}

	expect.Error(t, nil, bucket.Follow("", leaky.Reply{Refused: true, RetryAfter: time.Hour, MaxHold: time.Second}))
	expectAbout(t, time.Second, expect.Must(bucket.Turn(forever, leaky.Request{})).Waited())
}
