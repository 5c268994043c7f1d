// SPDX-License-Identifier: GPL-2.0

// fetch gets all its URLs at once, and knows nothing of leaky.
package main

import (
	"log"
	"net/http"
	"os"
)

func main() {
	done := make(chan bool)
	for _, url := range os.Args[1:] {
		go func(url string) {
			if response, err := http.Get(url); err != nil || response.StatusCode != http.StatusOK {
				log.Fatal(response, err)
			}
			done <- true
		}(url)
	}
	for range os.Args[1:] {
		<-done
	}
}
