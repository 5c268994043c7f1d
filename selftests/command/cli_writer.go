// SPDX-License-Identifier: GPL-2.0

// Four goroutines each take a turn at the bucket whose node is named.
package main

import (
	"fmt"
	"log"
	"os"
	"sync"
)

func main() {
	bucket, err := os.OpenFile(os.Args[1], os.O_WRONLY, 0)
	if err != nil {
		log.Fatal(err)
	}
	var workers sync.WaitGroup
	for i := 0; i < 4; i++ {
		workers.Add(1)
		go func() {
			defer workers.Done()
			if _, err := fmt.Fprintln(bucket); err != nil {
				log.Fatal(err)
			}
		}()
	}
	workers.Wait()
}
