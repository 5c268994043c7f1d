// SPDX-License-Identifier: MIT

package leaky

import (
	"fmt"
	"io/fs"
	"os"
	"sync"
	"syscall"
	"time"
	"unsafe"
)

// A bucket is one open file, on which requests are submitted and their completions read.
// Go's poller watches it, so a request that waits takes no thread.
type bucket struct {
	name  string
	keyBy uint32
	fd    int
	file  *os.File // It owns fd, and is closed once the bucket is closed and has no users.

	// The mutex guards the fields below, and those of every turn and backlog. It is held
	// over each system call, none of which waits, so at most one thread is in the kernel.
	mu          sync.Mutex
	closed      bool
	users       int              // the turns that wait or have a lease
	submitted   map[uint64]*turn // by tag, the turns whose completion is yet to be read
	lastTag     uint64
	keptStaleNs uint64 // the moment at which a turn was last started though it was stale
	room        room
	// The kernel gets a key's address as a number, so it is copied here, where it cannot move.
	key         [keyMax]byte
	completions [64]abiCompletion
}

func (b *bucket) TakesKeys() bool {
	return b.keyBy == keyByRequest
}

func (b *bucket) Hold(key string, duration time.Duration) error {
	return b.withKey(key, func(ref abiKeyRef) error {
		return iocHold.call(b.fd, &abiHold{durationNs: nanoseconds(duration), key: ref})
	})
}

func (b *bucket) Charge(key string, use Use) error {
	return b.withKey(key, func(ref abiKeyRef) error {
		charge := abiCharge{cost: use.Cost, requests: use.Requests, key: ref, output: use.Output}
		if use.Output != 0 || use.ZeroOutput {
			charge.flags = callOutput
		}
		return iocCharge.call(b.fd, &charge)
	})
}

func (b *bucket) Follow(key string, reply Reply) error {
	return b.withKey(key, func(ref abiKeyRef) error {
		return b.follow(abiFollow{key: ref}, reply)
	})
}

func (b *bucket) Close() error {
	b.mu.Lock()
	if b.closed {
		b.mu.Unlock()
		return b.failure(fs.ErrClosed)
	}
	b.closed = true
	b.unlockAndCloseIfUnused()
	return nil
}

// Closing the file waits for watch, which may itself be waiting for the mutex.
func (b *bucket) unlockAndCloseIfUnused() {
	unused := b.closed && b.users == 0
	b.mu.Unlock()
	if unused {
		b.file.Close()
	}
}

// withKey makes a call that needs no place in the line.
func (b *bucket) withKey(key string, call func(abiKeyRef) error) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	err := b.check(Request{Key: key})
	if err == nil {
		err = call(b.keyRef(key))
	}
	if err == syscall.EBUSY {
		err = fmt.Errorf("%w: all of its max-keys are in use", ErrFull)
	}
	return b.failure(err)
}

// check says why a request is wrong, which the module's EINVAL would not.
func (b *bucket) check(request Request) error {
	if b.closed {
		return fs.ErrClosed
	}
	if request.Key != "" && b.keyBy == 0 {
		return fmt.Errorf("%w: it has no keys; create it anew with --key-rate or --fair", ErrInvalid)
	}
	return request.Check()
}

// The result is good until the next call.
func (b *bucket) keyRef(key string) abiKeyRef {
	if key == "" {
		return abiKeyRef{}
	}
	return abiKeyRef{name: uint64(uintptr(unsafe.Pointer(&b.key))), len: uint32(copy(b.key[:], key))}
}

// follow reports a reply for the lease or the key that arg names.
func (b *bucket) follow(arg abiFollow, reply Reply) error {
	units := [...]uint32{UnitRequests: limitRequests, UnitCost: 0, UnitOutput: limitOutput}

	if len(reply.Allowances) > allowancesMax {
		return fmt.Errorf("%w: a reply has at most %d allowances", ErrInvalid, allowancesMax)
	}
	if reply.Refused {
		arg.flags, arg.retryNs = followRefused, nanoseconds(reply.RetryAfter)
	}
	arg.longestNs, arg.count = nanoseconds(reply.MaxHold), uint32(len(reply.Allowances))
	for i, given := range reply.Allowances {
		if given.Unit > UnitOutput {
			return fmt.Errorf("%w: there is no unit %d", ErrInvalid, given.Unit)
		}
		allowance := &arg.allowances[i]
		*allowance = abiAllowance{left: given.Left, of: given.Of, unit: units[given.Unit],
			endsNs: nanoseconds(given.For), steadyNs: nanoseconds(given.Steady)}
		copy(allowance.name[:len(allowance.name)-1], given.Name)
	}
	return iocFollow.call(b.fd, &arg)
}

// failure returns nil for nil.
func (b *bucket) failure(err error) error {
	if err == nil {
		return nil
	}
	return &Error{Bucket: b.name, Err: causeOf(err)}
}

// watch collects completions whenever there are new ones, until the file is closed.
func (b *bucket) watch() {
	if conn, err := b.file.SyscallConn(); err == nil {
		conn.Read(func(uintptr) (done bool) {
			b.mu.Lock()
			defer b.mu.Unlock()
			b.collect(nil)
			return false
		})
	}
}

// collect passes each completion that is ready to its turn. caller is the turn of the
// goroutine that calls, if it has one.
func (b *bucket) collect(caller *turn) {
	buffer := (*[unsafe.Sizeof(b.completions)]byte)(unsafe.Pointer(&b.completions))[:]
	for {
		length, _ := syscall.Read(b.fd, buffer)
		for start := 0; start < length; {
			done := (*abiCompletion)(unsafe.Pointer(&buffer[start]))
			start += int(done.size)
			if t := b.submitted[done.tag]; t != nil {
				delete(b.submitted, done.tag)
				t.complete(done, t == caller)
			}
		}
		// A read returns all that fit, so one with room to spare has left none.
		if length < len(buffer)/2 {
			return
		}
	}
}
