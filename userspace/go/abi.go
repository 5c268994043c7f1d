// SPDX-License-Identifier: MIT

package leaky

import (
	"runtime"
	"strings"
	"syscall"
	"time"
	"unsafe"
)

// This file has what the package uses of <linux/leaky.h>, and abi_test.go checks it against
// that header. A struct may stop short of its end, and blanks stand for unused fields.

const (
	keyMax        = 255
	clientMax     = 8192
	allowancesMax = 4

	keyByRequest = 1
	infoGate     = 1 << 0
	extraFollow  = 1 << 7

	limitRequests = 1 << 0
	limitOutput   = 1 << 1

	callTry      = 1 << 0
	callFailFast = 1 << 1
	callLease    = 1 << 2
	callOutput   = 1 << 3

	outcomeUnknown = 1 << 0
	outcomeKeyFull = 1 << 2

	finishCost   = 1 << 0
	finishUnused = 1 << 1
	finishOutput = 1 << 2

	followRefused = 1 << 0
)

type abiKeyRef struct {
	name uint64
	len  uint32
	_    uint32
}

type abiOutcome struct {
	id       uint64
	turnNs   uint64
	waitedNs uint64
	retryNs  uint64
	result   int32
	_        [8]byte
	flags    uint32
}

type abiCall struct {
	flags      uint32
	cost       uint32
	priority   uint32
	_          [8]byte
	output     uint32
	deadlineNs uint64
	_          [16]byte
	tag        uint64
	sinceNs    uint64
	outcome    abiOutcome
	key        abiKeyRef
}

type abiCompletion struct {
	size    uint32
	_       uint32
	tag     uint64
	outcome abiOutcome
	freshNs uint64
}

type abiCancel struct {
	id uint64
}

type abiFinish struct {
	id     uint64
	flags  uint32
	cost   uint32
	output uint32
	_      uint32
}

type abiHold struct {
	durationNs uint64
	key        abiKeyRef
}

type abiCharge struct {
	cost     uint32
	requests uint32
	key      abiKeyRef
	flags    uint32
	output   uint32
}

type abiAllowance struct {
	left     uint64
	of       uint64
	endsNs   uint64
	steadyNs uint64
	unit     uint32
	name     [20]byte
}

type abiFollow struct {
	id         uint64
	key        abiKeyRef
	flags      uint32
	count      uint32
	retryNs    uint64
	longestNs  uint64
	allowances [allowancesMax]abiAllowance
}

type abiSettings struct {
	_         uint32
	capacity  uint32
	perClient uint32
	_         [180]byte
}

type abiExtras struct {
	mask    uint32
	keyBy   uint32
	_       uint32
	reserve uint32
	keys    abiSettings
	_       [40]byte
	shared  [32]byte
	_       [32]byte
}

type abiInfo struct {
	name        [32]byte
	_           [48]byte
	flags       uint32
	_           uint32
	waiting     [3]uint32
	_           [68]byte
	settings    abiSettings
	_           [2096]byte
	reportAgeNs uint64
	_           [64]byte
	extras      abiExtras
}

type abiKeyInfo struct {
	_        uint32
	len      uint32
	name     [keyMax + 1]byte
	_        uint64
	waiting  [3]uint32
	_        [76]byte
	settings abiSettings
	_        [288]byte
}

var (
	iocFinish  = ioc[abiFinish](1, true, false)
	iocHold    = ioc[abiHold](2, true, false)
	iocSubmit  = ioc[abiCall](3, true, true)
	iocCancel  = ioc[abiCancel](4, true, false)
	iocInfo    = ioc[abiInfo](5, false, true)
	iocKeyInfo = ioc[abiKeyInfo](14, true, true)
	iocCharge  = ioc[abiCharge](16, true, false)
	iocFollow  = ioc[abiFollow](25, true, false)
)

// A command is the number of an ioctl whose argument is a T.
type command[T any] uintptr

func ioc[T any](number uintptr, writes, reads bool) command[T] {
	var arg T
	write, read := uintptr(1<<30), uintptr(1<<31)
	if strings.HasPrefix(runtime.GOARCH, "mips") || strings.HasPrefix(runtime.GOARCH, "ppc") {
		write, read = read, write
	}
	number |= 0xBF<<8 | unsafe.Sizeof(arg)<<16
	if writes {
		number |= write
	}
	if reads {
		number |= read
	}
	return command[T](number)
}

// None of these commands waits for a turn, and only a fatal signal interrupts one.
func (c command[T]) call(fd int, arg *T) error {
	_, _, errno := syscall.Syscall(syscall.SYS_IOCTL, uintptr(fd), uintptr(c), uintptr(unsafe.Pointer(arg)))
	if errno != 0 {
		return errno
	}
	return nil
}

// bootTime reads the module's clock, which unlike Go's goes on during a suspend.
func bootTime() uint64 {
	const clockBootTime = 7
	var now syscall.Timespec
	syscall.RawSyscall(syscall.SYS_CLOCK_GETTIME, clockBootTime, uintptr(unsafe.Pointer(&now)), 0)
	return uint64(now.Nano())
}

func nanoseconds(d time.Duration) uint64 {
	if d < 0 {
		return 0
	}
	return uint64(d)
}
