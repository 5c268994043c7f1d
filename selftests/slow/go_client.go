// SPDX-License-Identifier: GPL-2.0

// go_client fetches each URL of its input through the bucket "crawl", and prints the status.
package main

import (
	"bufio"
	"fmt"
	"log"
	"net/http"
	"os"

	"leaky"
)

func main() {
	bucket, err := leaky.Open("crawl")
	if err != nil {
		log.Fatal(err)
	}
	client := http.Client{Transport: &leaky.Transport{Bucket: bucket}}
	for urls := bufio.NewScanner(os.Stdin); urls.Scan(); {
		response, err := client.Get(urls.Text())
		if err != nil {
			log.Fatal(err)
		}
		response.Body.Close()
		fmt.Println(response.StatusCode, urls.Text())
	}
}
