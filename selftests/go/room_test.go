// SPDX-License-Identifier: GPL-2.0

package cases

import (
	"fmt"
	"testing"
	"time"

	"leaky"
	"leaky/internal/expect"
)

func TestAFullBucketIsWaitedFor(t *testing.T) {
	bucket := create(t, "--rate 10/s --capacity 2")
	expect.Error(t, nil, bucket.Hold("", time.Second))
	others := new(crowd).askMany(forever, open(), leaky.Request{FailFast: true}, 2)
	expect.Error(t, leaky.ErrFull, pass(forever, bucket, leaky.Request{FailFast: true}))
	expect.Error(t, leaky.ErrTimedOut, pass(within(200*ms), bucket, leaky.Request{}))

	c := new(crowd).askMany(forever, bucket, leaky.Request{}, 20)
	c.expectInOrder(t)
	expectAbout(t, 2100*ms, c.starts[19].Sub(others.starts[0]))
}

func TestABacklogLeavesRoomForOthers(t *testing.T) {
	bucket, other := create(t, "--rate 10/s"), open()
	backlog, others := new(crowd).askMany(forever, bucket, leaky.Request{}, 3000), &crowd{}
	expect.Equal(t, 512, stat(t).Waiting)
	for i := 0; i < 19; i++ {
		others.ask(forever, other, leaky.Request{FailFast: true})
		time.Sleep(time.Second)
	}
	for _, asker := range []leaky.Bucket{other, bucket} {
		start := time.Now()
		expect.Error(t, nil, pass(forever, asker, leaky.Request{Priority: leaky.High}))
		expect.Equal(t, true, time.Since(start) < 110*ms)
	}
	others.expectInOrder(t)
	backlog.expectInOrder(t)
	expect.Equal(t, 0, stat(t).Counters.Full)
}

func TestBlockedKeysCrowdOutNoFreeOne(t *testing.T) {
	bucket := create(t, "--rate 200/s --key-rate 10/s")
	for _, capacity := range []string{"65536", "64"} {
		command(t, "set", "--capacity", capacity)
		blocked, ctx := &crowd{}, within(10*time.Second)
		for i := 0; i < 20; i++ {
			key := fmt.Sprint("blocked", i)
			expect.Error(t, nil, bucket.Hold(key, time.Hour))
			blocked.askMany(ctx, bucket, leaky.Request{Key: key}, 70)
		}
		free := new(crowd).askMany(forever, bucket, leaky.Request{Key: "free"}, 31)
		free.expectInOrder(t)
		// At the small capacity the free key has no place, and is retried on its hint.
		if took := free.starts[30].Sub(free.starts[0]); took > 3100*ms {
			t.Fatal("at a capacity of", capacity, "it took", took)
		}
		blocked.done.Wait()
		expect.Equal(t, []int{1400, 0}, []int{len(blocked.errors), stat(t).Waiting})
	}
}

func TestMoreKeysThanTheTableHoldsAllHaveTheirTurns(t *testing.T) {
	bucket, c := create(t, "--key-rate 10/s --max-keys 8"), &crowd{}
	for i := 0; i < 100; i++ {
		c.askMany(forever, bucket, leaky.Request{Key: fmt.Sprint(i)}, 2)
	}
	c.done.Wait()
	expect.Equal(t, 200, len(c.order))
}
