// SPDX-License-Identifier: MIT

package leaky

import (
	"context"
	"errors"
	"fmt"
	"syscall"
	"time"
)

// These are the causes that errors.Is can find in an *Error. Others are the context's
// own errors, fs.ErrClosed, fs.ErrNotExist and fs.ErrPermission.
var (
	// ErrFull comes only with Try or FailFast, or for a new key while max-keys are in use.
	ErrFull    = errors.New("the bucket is full")
	ErrNotFree = errors.New("no turn is free")
	ErrTooLate = errors.New("the expected wait is past the deadline")
	// ErrTimedOut is also context.DeadlineExceeded. There was no turn, so a retry is safe.
	ErrTimedOut error = timedOut{}
	// ErrOutOfRange means that a request had no turn, or that a true cost, a charge or a
	// hold took effect only up to the bucket's bound.
	ErrOutOfRange = errors.New("more than the bucket's quota or max-stall allows")
	ErrRemoved    = errors.New("the bucket was removed")
	ErrInvalid    = errors.New("invalid argument")
)

type timedOut struct{}

func (timedOut) Error() string { return "timed out waiting for a turn" }
func (timedOut) Unwrap() error { return context.DeadlineExceeded }

// An Error is a failure at a bucket.
type Error struct {
	Bucket string
	Err    error
	// RetryAfter comes with ErrFull, ErrNotFree and ErrTooLate. The request cannot be
	// accepted sooner, unless somebody ahead of it leaves.
	RetryAfter time.Duration
	// RetryUnknown says that this depends on a lease or on credit, and may take much longer.
	RetryUnknown bool
}

func (e *Error) Error() string { return fmt.Sprintf("bucket %s: %v", e.Bucket, e.Err) }
func (e *Error) Unwrap() error { return e.Err }

// Timeout lets a url.Error tell that it is a timeout.
func (e *Error) Timeout() bool { return errors.Is(e.Err, context.DeadlineExceeded) }

var causes = map[error]error{
	syscall.EBUSY:     ErrFull,
	syscall.EAGAIN:    ErrNotFree,
	syscall.ETIME:     ErrTooLate,
	syscall.ETIMEDOUT: ErrTimedOut,
	syscall.ERANGE:    ErrOutOfRange,
	syscall.ENODEV:    ErrRemoved,
	syscall.EINVAL:    ErrInvalid,

	context.DeadlineExceeded: ErrTimedOut,
}

// causeOf translates the errors of the kernel and of a context.
func causeOf(err error) error {
	if cause, known := causes[err]; known {
		return cause
	}
	return err
}
