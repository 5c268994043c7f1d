// SPDX-License-Identifier: MIT

// Package leaky takes turns at the buckets of the leaky kernel module, a rate limiter that
// all the processes of a host share.
//
//	bucket, err := leaky.Open("api")
//	...
//	turn, err := bucket.Turn(ctx, leaky.Request{Cost: 500})
//	if err != nil {
//		return err
//	}
//	defer turn.End()
//
// A Transport does this for each request of an http.Client.
package leaky

import (
	"context"
	"fmt"
	"time"
)

// A Bucket gives turns. Any number of goroutines may share one. Open returns the kernel's,
// and package leakytest has a stand-in. Later releases may add methods.
//
// A key is up to 255 bytes of any value, and "" is none. Every error is an *Error.
type Bucket interface {
	// Turn waits for a turn, and for room if the bucket is full. It takes no thread meanwhile,
	// and gives up its place when ctx ends. Once it has returned, ctx no longer matters.
	Turn(ctx context.Context, request Request) (Turn, error)
	// Hold stops everybody's turns, or one key's. A hold that ends later stands.
	Hold(key string, duration time.Duration) error
	// Charge records use that took no turn here.
	Charge(key string, use Use) error
	// Follow reports a reply that came with no turn. Turn.Follow is more exact.
	Follow(key string, reply Reply) error
	// TakesKeys reports whether each request may bring a key.
	TakesKeys() bool
	// Close takes no more requests. Those under way run to their end.
	Close() error
}

// A Turn holds a lease until End is called. Its methods may be called from any goroutine.
type Turn interface {
	// Waited returns its time in the line.
	Waited() time.Duration
	// SetCost gives the true cost, which End charges in place of the estimate.
	SetCost(cost uint32)
	// SetOutput does the same for the output.
	SetOutput(output uint32)
	// Follow reports what the server's reply said. Call it before End.
	Follow(reply Reply) error
	// End ends the lease. It is safe to repeat, and a revoked lease is no error.
	End() error
	// Revoked reports, after End, whether max-lease, a reset or a removal ended the lease first.
	Revoked() bool
}

// A Priority says which requests go first.
type Priority uint32

const (
	Normal Priority = iota
	High            // before every other
	Low             // only when no other waits
)

// A Request is the terms of one turn. The zero value asks for a turn of cost 1.
type Request struct {
	// Cost is the units to charge. Zero means 1.
	Cost uint32
	// Output is an estimate, which is reserved until the turn ends. A request that states
	// none has its cost counted by the limits on output.
	Output uint32
	// ZeroOutput states that the output is zero, where Output alone would state none.
	ZeroOutput bool
	Key        string
	Priority   Priority
	// Try gives up unless the turn is free now.
	Try bool
	// FailFast gives up at once if the bucket is full, or if the expected wait is past
	// the deadline of the context.
	FailFast bool
}

// Check returns an error if no bucket could accept the request.
func (r Request) Check() error {
	if r.Priority > Low {
		return fmt.Errorf("%w: there is no priority %d", ErrInvalid, r.Priority)
	}
	if len(r.Key) > keyMax {
		return fmt.Errorf("%w: a key has at most %d bytes, not %d", ErrInvalid, keyMax, len(r.Key))
	}
	return nil
}

// Use is what Charge records. Each field goes to the limits that count it.
type Use struct {
	Cost     uint32
	Requests uint32
	// Output and ZeroOutput are as in a Request.
	Output     uint32
	ZeroOutput bool
}

// A Reply is what a server said about its limits. ParseReply reads one from HTTP headers.
type Reply struct {
	// Refused says that the server refused the request for its rate.
	Refused bool
	// RetryAfter is how long a refusal said to wait, or zero if it did not say.
	RetryAfter time.Duration
	// Allowances has at most four entries.
	Allowances []Allowance
	// MaxHold bounds the hold, the pause and the allowances of this reply. Zero leaves
	// that to the bucket's max-stall.
	MaxHold time.Duration
}

// A Unit is what an Allowance counts.
type Unit uint32

const (
	UnitRequests Unit = iota
	UnitCost
	UnitOutput
)

// An Allowance is a server's word that only so much more may be used for a time.
type Allowance struct {
	Left uint64
	// Of is the whole that Left is a part of, or zero if that is not known.
	Of   uint64
	Unit Unit
	// For is how long it lasts.
	For time.Duration
	// Steady is zero if no room comes back before the end. Otherwise room comes back
	// evenly, and would be Of after this long.
	Steady time.Duration
	// Name is the server's name for it, if any: up to 19 printable ASCII characters.
	Name string
}
