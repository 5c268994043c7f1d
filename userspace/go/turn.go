// SPDX-License-Identifier: MIT

package leaky

import (
	"context"
	"fmt"
	"io/fs"
	"syscall"
	"time"
)

// A turn may come while its process cannot run, and such turns would all start together. So
// the last step before one starts is to check that it is fresh. If not, it is given back and
// asked for again. After this many, a request may keep a stale one, so that a slow process gets on.
const giveBacks = 3

// An idle agent reports every 4 s. The command also takes one for missing after this long.
const agentSilence = 15 * time.Second

type state uint8

const (
	asleep   state = iota // It waits for room, in its backlog.
	inLine                // It is submitted, and its completion is yet to be read.
	answered              // It has a lease or an error, which its caller is yet to see.
	started
	ended
)

// A turn is a request, from its wait for room, through the kernel's line, to the end of its lease.
type turn struct {
	bucket *bucket
	Request
	deadlineNs uint64
	arrival    uint64 // With its priority, this is its order among those that are asleep.

	state   state
	wake    chan struct{} // It is made only if the caller has to wait.
	backlog *backlog      // It is nil once the turn has started or failed.
	index   int           // its position in backlog.asleep
	placed  bool          // It counts among the places of its backlog.

	tag       uint64
	outcome   abiOutcome
	err       error
	freshNs   uint64
	givenBack int
	sinceNs   uint64 // its first arrival in the line, once it has given a turn back

	finish  abiFinish
	revoked bool
}

func (b *bucket) Turn(ctx context.Context, request Request) (Turn, error) {
	if err := ctx.Err(); err != nil {
		return nil, b.failure(err)
	}
	t := &turn{bucket: b, Request: request}
	if deadline, ok := ctx.Deadline(); ok {
		t.deadlineNs = nanoseconds(time.Until(deadline)) + bootTime()
	}

	b.mu.Lock()
	err := b.check(request)
	if request.Key != "" && b.keyBy > keyByRequest {
		err = fmt.Errorf("%w: it has --key-by, so the kernel names each request's key", ErrInvalid)
	}
	if err != nil {
		b.mu.Unlock()
		return nil, b.failure(err)
	}

	b.users++
	b.join(t)
	t.await(ctx)
	b.leave(t)
	if t.err != nil {
		err := t.failure()
		b.users--
		b.unlockAndCloseIfUnused()
		return nil, err
	}
	t.state = started
	b.mu.Unlock()
	return t, nil
}

// await returns when the turn may start, or has failed. It drops the mutex while it waits.
func (t *turn) await(ctx context.Context) {
	b := t.bucket
	// A free turn is used at once, with no help from the goroutine that watches.
	if t.state == inLine {
		b.collect(t)
	}
	for {
		if t.state == answered {
			if t.err != nil || t.mayKeep() {
				return
			}
			t.askAgain()
			continue
		}

		if t.wake == nil {
			t.wake = make(chan struct{}, 1)
		}
		b.mu.Unlock()
		select {
		case <-t.wake:
		case <-ctx.Done():
		}
		b.mu.Lock()
		if err := ctx.Err(); err != nil {
			t.abandon(err)
			return
		}
	}
}

func (t *turn) waitsForRoom() bool {
	return !t.Try && !t.FailFast
}

// submit sends the request to the kernel's line. A refusal leaves its hint in the outcome.
func (t *turn) submit(onlyTry bool) error {
	b := t.bucket
	b.lastTag++
	call := abiCall{flags: callLease, cost: t.Cost, priority: uint32(t.Priority), output: t.Output,
		deadlineNs: t.deadlineNs, tag: b.lastTag, sinceNs: t.sinceNs, key: b.keyRef(t.Key)}
	if t.Try || onlyTry {
		call.flags |= callTry
	}
	if t.FailFast {
		call.flags |= callFailFast
	}
	if t.Output != 0 || t.ZeroOutput {
		call.flags |= callOutput
	}

	err := iocSubmit.call(b.fd, &call)
	t.tag, t.outcome = call.tag, call.outcome
	if err == nil {
		t.state = inLine
		b.submitted[t.tag] = t
	}
	return err
}

// complete takes the request's completion. running says that its own goroutine has read it.
func (t *turn) complete(done *abiCompletion, running bool) {
	t.outcome, t.freshNs = done.outcome, done.freshNs
	switch {
	case syscall.Errno(-done.outcome.result) == syscall.EAGAIN && t.waitsForRoom():
		// It had no claim to a place, so it only tried, and was overtaken before its turn was saved.
		t.bucket.sleepAgain(t)
	case done.outcome.result != 0:
		t.answer(syscall.Errno(-done.outcome.result))
	case !running && t.givenBack < giveBacks && t.isStale():
		// Goroutines wake in any order, so asking again from here keeps the order of the line.
		t.askAgain()
	default:
		t.answer(nil)
	}
}

func (t *turn) answer(err error) {
	t.state, t.err = answered, err
	select {
	case t.wake <- struct{}{}:
	default:
	}
}

func (t *turn) isStale() bool {
	return t.freshNs != 0 && bootTime() > t.outcome.turnNs+t.freshNs
}

func (t *turn) mayKeep() bool {
	if !t.isStale() {
		return true
	}
	// Of the turns that went stale together only one is kept, or they would start together.
	if t.givenBack < giveBacks || t.outcome.turnNs <= t.bucket.keptStaleNs {
		return false
	}
	t.bucket.keptStaleNs = bootTime()
	return true
}

// giveBack refunds the turn. It does nothing if the request has no lease.
func (t *turn) giveBack() {
	iocFinish.call(t.bucket.fd, &abiFinish{id: t.outcome.id, flags: finishUnused})
}

func (t *turn) askAgain() {
	t.givenBack++
	t.sinceNs = t.outcome.turnNs - t.outcome.waitedNs
	t.giveBack()
	t.bucket.rejoin(t)
}

// abandon gives up the request's place in the line, or its turn if that has just come.
func (t *turn) abandon(cause error) {
	if t.state == inLine {
		delete(t.bucket.submitted, t.tag)
		iocCancel.call(t.bucket.fd, &abiCancel{id: t.outcome.id})
	}
	if t.state != asleep && t.err == nil {
		t.giveBack()
	}
	t.outcome, t.err = abiOutcome{}, cause
}

func (t *turn) failure() error {
	b := t.bucket
	e := &Error{Bucket: b.name, Err: causeOf(t.err), RetryAfter: time.Duration(t.outcome.retryNs),
		RetryUnknown: t.outcome.flags&outcomeUnknown != 0}
	if (e.Err == ErrTimedOut || e.RetryUnknown) && b.agentIsMissing() {
		e.Err = fmt.Errorf("%w; it is shared, and no agent is giving it credit; start or check leaky-share", e.Err)
	} else if t.outcome.flags&outcomeKeyFull != 0 {
		e.Err = fmt.Errorf("%w for this key, or all of its max-keys are in use", e.Err)
	}
	return e
}

func (b *bucket) agentIsMissing() bool {
	var info abiInfo
	return iocInfo.call(b.fd, &info) == nil && info.extras.shared[0] != 0 && info.reportAgeNs > uint64(agentSilence)
}

func (t *turn) Waited() time.Duration {
	return time.Duration(t.outcome.waitedNs)
}

func (t *turn) SetCost(cost uint32) {
	t.bucket.mu.Lock()
	defer t.bucket.mu.Unlock()
	t.finish.flags |= finishCost
	t.finish.cost = cost
}

func (t *turn) SetOutput(output uint32) {
	t.bucket.mu.Lock()
	defer t.bucket.mu.Unlock()
	t.finish.flags |= finishOutput
	t.finish.output = output
}

func (t *turn) Follow(reply Reply) error {
	b := t.bucket
	b.mu.Lock()
	defer b.mu.Unlock()
	if t.state == ended {
		return b.failure(fmt.Errorf("the turn has ended: %w", fs.ErrClosed))
	}
	err := b.follow(abiFollow{id: t.outcome.id}, reply)
	if err == syscall.ECANCELED {
		// A reset has revoked the lease, but what the server said still holds.
		err = b.follow(abiFollow{key: b.keyRef(t.Key)}, reply)
	}
	return b.failure(err)
}

func (t *turn) End() error {
	b := t.bucket
	b.mu.Lock()
	if t.state == ended {
		b.mu.Unlock()
		return nil
	}
	t.state, t.finish.id = ended, t.outcome.id

	var err error
	result := iocFinish.call(b.fd, &t.finish)
	if result == syscall.ERANGE {
		// The true cost took effect up to the bound, but the lease was kept.
		err, result = result, iocFinish.call(b.fd, &abiFinish{id: t.outcome.id})
	}
	t.revoked = result == syscall.ECANCELED || result == syscall.ENODEV
	if err == nil && !t.revoked {
		err = result
	}
	b.users--
	b.unlockAndCloseIfUnused()
	return b.failure(err)
}

func (t *turn) Revoked() bool {
	t.bucket.mu.Lock()
	defer t.bucket.mu.Unlock()
	return t.revoked
}
