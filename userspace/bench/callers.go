// SPDX-License-Identifier: MIT

// The Go alternatives: goroutines that do what the processes in crew.c do.
// The argument is "rate" or "ticker", and standard input is the board.
package main

import (
	"context"
	"log"
	"os"
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/time/rate"
)

const (
	free           = 1
	clockMonotonic = 1
)

// struct board in bench.h.
type board struct {
	period, callers, ready, logged uint64
	log                            [8192]uint64
	caller                         [256][16]uint64
}

func limiter(kind string, period time.Duration) func() {
	if kind == "ticker" {
		ticks := time.NewTicker(period).C
		return func() { <-ticks }
	}
	limit := rate.NewLimiter(rate.Every(period), 1)
	return func() {
		if err := limit.Wait(context.Background()); err != nil {
			log.Fatal(err)
		}
	}
}

// Go reads CLOCK_MONOTONIC, but tells only differences.
func monotonic() func() uint64 {
	var origin syscall.Timespec
	syscall.Syscall(syscall.SYS_CLOCK_GETTIME, clockMonotonic, uintptr(unsafe.Pointer(&origin)), 0)
	start := time.Now()
	return func() uint64 { return uint64(origin.Nano() + int64(time.Since(start))) }
}

func main() {
	memory, err := syscall.Mmap(0, 0, int(unsafe.Sizeof(board{})),
		syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_SHARED|syscall.MAP_POPULATE)
	if err != nil {
		log.Fatal(err)
	}
	b := (*board)(unsafe.Pointer(&memory[0]))
	turn, now := limiter(os.Args[1], time.Duration(b.period)), monotonic()

	for i := range b.caller[:b.callers] {
		go func(turns *uint64) {
			for ; ; *turns++ {
				turn()
				if b.period != free {
					b.log[(atomic.AddUint64(&b.logged, 1)-1)%uint64(len(b.log))] = now()
				}
			}
		}(&b.caller[i][0])
	}
	atomic.StoreUint64(&b.ready, b.callers)
	select {}
}
