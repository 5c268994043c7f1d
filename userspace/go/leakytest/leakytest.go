// SPDX-License-Identifier: MIT

// Package leakytest has a stand-in for a leaky.Bucket in unit tests. It needs no module,
// and paces nothing.
//
//	bucket := &leakytest.Bucket{}
//	codeUnderTest(bucket)
//	if turns := bucket.Turns(); len(turns) != 2 { ... }
package leakytest

import (
	"context"
	"fmt"
	"io/fs"
	"sync"
	"time"

	"leaky"
)

// A Bucket gives every turn at once, and records what it was told. Its zero value is ready.
type Bucket struct {
	// Keyed is what TakesKeys returns. Without it a key is an error, as at a real bucket.
	Keyed bool
	// Before is called for each request, if it is set. It may wait, and its error refuses the turn.
	Before func(context.Context, leaky.Request) error

	mu      sync.Mutex // It guards the fields below, and those of each turn.
	closed  bool
	turns   []*turn
	reports []Report
}

// A Record is one turn that the stand-in gave.
type Record struct {
	leaky.Request
	// These two are the estimates until they are set.
	TrueCost, TrueOutput uint32
	Replies              []leaky.Reply
	Ended, Revoked       bool
}

// A Report is one call of Hold, Charge or Follow. The fields of the other two are zero.
type Report struct {
	Key    string
	Hold   time.Duration
	Charge leaky.Use
	Reply  leaky.Reply
}

// Turns returns a copy of each turn's record, in the order in which they were given.
func (b *Bucket) Turns() []Record {
	b.mu.Lock()
	defer b.mu.Unlock()
	var records []Record
	for _, t := range b.turns {
		records = append(records, t.record)
	}
	return records
}

// Reports returns the calls that took no turn, in their order.
func (b *Bucket) Reports() []Report {
	b.mu.Lock()
	defer b.mu.Unlock()
	return append([]Report(nil), b.reports...)
}

// Revoke revokes every lease that is out, as max-lease or a reset would.
func (b *Bucket) Revoke() {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, t := range b.turns {
		t.record.Revoked = t.record.Revoked || !t.record.Ended
	}
}

func (b *Bucket) Turn(ctx context.Context, request leaky.Request) (leaky.Turn, error) {
	err := b.check(request)
	if err == nil {
		err = ctx.Err()
	}
	if err == nil && b.Before != nil {
		err = b.Before(ctx, request)
	}
	if err != nil {
		return nil, failure(err)
	}

	if request.Cost == 0 {
		request.Cost = 1
	}
	t := &turn{b, Record{Request: request, TrueCost: request.Cost, TrueOutput: request.Output}}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.turns = append(b.turns, t)
	return t, nil
}

func (b *Bucket) Hold(key string, duration time.Duration) error {
	return b.report(Report{Key: key, Hold: duration})
}

func (b *Bucket) Charge(key string, use leaky.Use) error {
	return b.report(Report{Key: key, Charge: use})
}

func (b *Bucket) Follow(key string, reply leaky.Reply) error {
	return b.report(Report{Key: key, Reply: reply})
}

func (b *Bucket) TakesKeys() bool {
	return b.Keyed
}

func (b *Bucket) Close() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.closed {
		return failure(fs.ErrClosed)
	}
	b.closed = true
	return nil
}

func (b *Bucket) check(request leaky.Request) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.closed {
		return fs.ErrClosed
	}
	if request.Key != "" && !b.Keyed {
		return fmt.Errorf("%w: it has no keys; set Keyed", leaky.ErrInvalid)
	}
	return request.Check()
}

func (b *Bucket) report(report Report) error {
	if err := b.check(leaky.Request{Key: report.Key}); err != nil {
		return failure(err)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.reports = append(b.reports, report)
	return nil
}

func failure(err error) error {
	if _, whole := err.(*leaky.Error); whole {
		return err
	}
	if err == context.DeadlineExceeded {
		err = leaky.ErrTimedOut
	}
	return &leaky.Error{Bucket: "stand-in", Err: err}
}

type turn struct {
	bucket *Bucket
	record Record
}

// change applies edit to the record, unless the turn has ended.
func (t *turn) change(edit func(*Record)) error {
	t.bucket.mu.Lock()
	defer t.bucket.mu.Unlock()
	if t.record.Ended {
		return failure(fmt.Errorf("the turn has ended: %w", fs.ErrClosed))
	}
	edit(&t.record)
	return nil
}

func (t *turn) Waited() time.Duration {
	return 0
}

func (t *turn) SetCost(cost uint32) {
	t.change(func(r *Record) { r.TrueCost = cost })
}

func (t *turn) SetOutput(output uint32) {
	t.change(func(r *Record) { r.TrueOutput = output })
}

func (t *turn) Follow(reply leaky.Reply) error {
	return t.change(func(r *Record) { r.Replies = append(r.Replies, reply) })
}

func (t *turn) End() error {
	t.change(func(r *Record) { r.Ended = true })
	return nil
}

func (t *turn) Revoked() bool {
	t.bucket.mu.Lock()
	defer t.bucket.mu.Unlock()
	return t.record.Ended && t.record.Revoked
}
