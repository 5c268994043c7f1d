// SPDX-License-Identifier: MIT

// Fetches URLs at a bucket's pace, with no library. A line of input is a URL
// and, if its wait has a limit, that many milliseconds.
//
//	leaky create crawl --rate 3/s
//	go run fetch.go <urls
package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// A Gate is an open bucket. Any number of goroutines may share it.
type Gate struct {
	file    *os.File
	lastID  atomic.Uint64
	waiting sync.Map // maps an ID to the channel for its answer
	removed chan struct{}
}

// OpenGate never creates the file, since a plain file would limit nothing.
func OpenGate(name string) (*Gate, error) {
	file, err := os.OpenFile("/dev/leaky.d/"+name, os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	gate := &Gate{file: file, removed: make(chan struct{})}
	go func() {
		defer close(gate.removed)
		for lines := bufio.NewScanner(file); lines.Scan(); {
			id, answer, _ := strings.Cut(lines.Text(), " ")
			if waiter, ok := gate.waiting.Load(id); ok {
				waiter.(chan string) <- answer
			}
		}
	}()
	return gate, nil
}

func (gate *Gate) send(words ...string) error {
	_, err := gate.file.WriteString(strings.Join(words, " ") + "\n")
	return err
}

// Ask waits for a turn, and returns a function that ends its lease.
// Both take words of leaky(4), such as "cost=500".
func (gate *Gate) Ask(ctx context.Context, words ...string) (func(...string) error, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	id, answers := fmt.Sprint(gate.lastID.Add(1)), make(chan string, 1)
	gate.waiting.Store(id, answers)
	defer gate.waiting.Delete(id)
	if err := gate.send(append([]string{"ask", id, "lease"}, words...)...); err != nil {
		return nil, err
	}

	select {
	case <-ctx.Done():
		// This also gives back the lease, if the turn has just come.
		gate.send("cancel", id)
		return nil, ctx.Err()
	case <-gate.removed:
		return nil, fmt.Errorf("no turn: removed")
	case answer := <-answers:
		if strings.Fields(answer)[0] != "ok" {
			return nil, fmt.Errorf("no turn: %s", answer)
		}
		return func(words ...string) error {
			return gate.send(append([]string{"done", id}, words...)...)
		}, nil
	}
}

// Following a redirect would send a second request in one turn.
var client = http.Client{CheckRedirect: func(*http.Request, []*http.Request) error {
	return http.ErrUseLastResponse
}}

func fetch(gate *Gate, url string, limit []string) error {
	ctx := context.Background()
	if len(limit) > 0 {
		timeout, err := time.ParseDuration(limit[0] + "ms")
		if err != nil {
			return err
		}
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, timeout)
		defer cancel()
	}
	done, err := gate.Ask(ctx)
	if err != nil {
		return err
	}
	defer done()

	response, err := client.Get(url)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if _, err = io.Copy(io.Discard, response.Body); err == nil {
		fmt.Println(response.StatusCode, url)
	}
	return err
}

func main() {
	gate, err := OpenGate("crawl")
	if err != nil {
		log.Fatal(err)
	}

	var fetches sync.WaitGroup
	var status atomic.Int32
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		if words := strings.Fields(lines.Text()); len(words) > 0 {
			fetches.Add(1)
			go func() {
				defer fetches.Done()
				if err := fetch(gate, words[0], words[1:]); err != nil {
					fmt.Fprintf(os.Stderr, "%s: %v\n", words[0], err)
					status.Store(1)
				}
			}()
		}
	}
	fetches.Wait()
	os.Exit(int(status.Load()))
}
