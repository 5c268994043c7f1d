// SPDX-License-Identifier: MIT

// The benchmark's parts "go" and "proxy". The arguments are the part, a bucket whose turns
// are free, the command leaky, and perhaps --quick. It prints results as leaky-bench does.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"sort"
	"time"

	"leaky"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](result T, err error) T {
	check(err)
	return result
}

// each returns the nanoseconds that work takes, as the median of five batches after a first.
// A batch should be long enough to bear its share of garbage collection.
func each(batch int, work func()) int64 {
	times := make([]time.Duration, 6)
	for i := range times {
		start := time.Now()
		for n := 0; n < batch; n++ {
			work()
		}
		times[i] = time.Since(start)
	}
	times = times[1:]
	sort.Slice(times, func(i, j int) bool { return times[i] < times[j] })
	return int64(times[len(times)/2]) / int64(batch)
}

func main() {
	part, name, command, quick := os.Args[1], os.Args[2], os.Args[3], len(os.Args) > 4
	bucket := must(leaky.Open(name))
	if part == "proxy" {
		measureProxy(bucket, name, command, quick)
		return
	}
	fmt.Println("free go", each(20000, func() {
		check(must(bucket.Turn(context.Background(), leaky.Request{})).End())
	}))
}
