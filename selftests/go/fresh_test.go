// SPDX-License-Identifier: GPL-2.0

package cases

import (
	"testing"
	"time"

	"leaky"
	"leaky/internal/expect"
)

func TestTurnsThatCameWhileTheProcessWasStoppedDoNotStartTogether(t *testing.T) {
	bucket := create(t, "--rate 10/s")
	defer stopper("nap 0.55; stop 2").Wait()
	c := new(crowd).askMany(forever, bucket, leaky.Request{}, 35)
	c.done.Wait()
	// Six started before the stop. The last turn that came during it is fresh, and starts at once.
	expect.Equal(t, 25, c.order[6])
	copy(c.order[6:], c.order[7:26])
	c.order[25] = 25
	c.expectInOrder(t)
	if c.mostIn(90*ms) > 2 || c.mostIn(time.Second) > 12 || stat(t).Counters.GivenBack != 19 {
		t.Fatal(c.mostIn(90*ms), "in 90 ms,", c.mostIn(time.Second), "in a second,", stat(t))
	}
}

func TestATurnOfASlowRateStaysFresh(t *testing.T) {
	bucket := create(t, "--rate 1/min")
	defer stopper("nap 58; stop 5").Wait()
	new(crowd).askMany(forever, bucket, leaky.Request{}, 2).expectInOrder(t)
	expect.Equal(t, 2, stat(t).Counters.Turns)
}

func TestAProcessThatIsAlwaysSlowGetsOnAndPaysOnlyForWhatItUses(t *testing.T) {
	bucket := create(t, "--rate 100/s --quota 1000/h")
	expect.Error(t, nil, bucket.Hold("", time.Second))
	c := new(crowd).askMany(forever, bucket, leaky.Request{}, 20)
	// The shell ends by itself, since to kill it might leave this process stopped.
	shell := stopper("for _ in {1..100}; do stop 0.15; nap 0.001; done")
	start := time.Now()
	c.done.Wait()
	took := time.Since(start)
	shell.Wait()

	s := stat(t)
	expect.Equal(t, []int{20, 20}, []int{len(c.order), s.Limits[1].Used})
	if s.Counters.GivenBack == 0 || took > 14*time.Second {
		t.Fatal("after", took, s)
	}
}
