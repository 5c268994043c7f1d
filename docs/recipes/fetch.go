// SPDX-License-Identifier: MIT

// Fetches URLs at a bucket's pace, with no library.
//
//	leaky create crawl --rate 3/s
//	go run fetch.go URL...
package main

import (
	"fmt"
	"log"
	"net/http"
	"os"
	"sync"
)

func fetch(url string) {
	response, err := http.Get(url)
	if err != nil {
		log.Fatal(err)
	}
	defer response.Body.Close()
	fmt.Println(response.StatusCode, url)
}

func main() {
	// Never os.Create or os.WriteFile: a mistyped name would limit nothing.
	gate, err := os.OpenFile("/dev/leaky.d/crawl", os.O_WRONLY, 0)
	if err != nil {
		log.Fatal(err)
	}

	var fetches sync.WaitGroup
	for _, url := range os.Args[1:] {
		// It returns at the turn. An error means that there was none.
		if _, err := gate.WriteString("\n"); err != nil {
			log.Fatal(err)
		}
		fetches.Add(1)
		go func(url string) {
			defer fetches.Done()
			fetch(url)
		}(url)
	}
	fetches.Wait()
}
