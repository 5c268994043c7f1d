// SPDX-License-Identifier: MIT

// The Go alternatives: goroutines that do what the processes in crew.c do.
// The argument is "rate", "ticker" or "map", and standard input is the board.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"runtime"
	"sync"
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
	period, callers, keys, bytes, ready, logged uint64
	log                                         [8192]uint64
	caller                                      [256][16]uint64
}

func wait(limit *rate.Limiter) {
	if err := limit.Wait(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func heapInUse() uint64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return stats.HeapAlloc
}

// keyed goes round the keys as keys.c does, for one caller. Each turn waits for its
// key's limiter and then for the one that all share. It counts the names as the map's.
func keyed(b *board, every rate.Limit) func() {
	names, next := make([]string, b.keys), 0
	before := heapInUse()
	for i := range names {
		names[i] = fmt.Sprintf("s%07d.example", i)
	}

	var lock sync.Mutex
	all, each := rate.NewLimiter(every, 1), map[string]*rate.Limiter{}
	turn := func() {
		lock.Lock()
		limit := each[names[next]]
		if limit == nil {
			limit = rate.NewLimiter(every, 1)
			each[names[next]] = limit
		}
		lock.Unlock()
		wait(limit)
		wait(all)
		next = (next + 1) % len(names)
	}
	for range names {
		turn()
	}
	b.bytes = heapInUse() - before
	return turn
}

func limiter(kind string, b *board) func() {
	period := time.Duration(b.period)
	if kind == "map" {
		return keyed(b, rate.Every(period))
	}
	if kind == "ticker" {
		ticks := time.NewTicker(period).C
		return func() { <-ticks }
	}
	limit := rate.NewLimiter(rate.Every(period), 1)
	return func() { wait(limit) }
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
	turn, now := limiter(os.Args[1], b), monotonic()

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
