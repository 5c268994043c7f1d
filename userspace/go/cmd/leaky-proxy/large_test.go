// SPDX-License-Identifier: MIT

//go:build slow

package main

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"runtime"
	"testing"

	"leaky/internal/expect"
)

// The memory is that of the client, the proxy and the server together.
func TestAGigabyteEachWayLeavesMemoryFlat(t *testing.T) {
	const size = 1 << 30
	zeroes := expect.Must(os.Open("/dev/zero"))
	defer zeroes.Close()
	r := newRig(t, func(w http.ResponseWriter, request *http.Request) {
		received, _ := io.Copy(io.Discard, request.Body)
		w.Header().Set("Received", fmt.Sprint(received))
		io.CopyN(w, zeroes, size)
	}).start()

	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	request := expect.Must(http.NewRequest("PUT", r.server.URL, io.LimitReader(zeroes, size)))
	request.ContentLength = size
	response := expect.Must(r.client.Do(request))
	expect.Equal(t, fmt.Sprint(size), response.Header.Get("Received"))
	expect.Equal(t, size, expect.Must(io.Copy(io.Discard, response.Body)))

	// Sys never falls, so it shows the peak.
	runtime.ReadMemStats(&after)
	t.Logf("memory grew by %d KiB", (after.Sys-before.Sys)>>10)
	expect.Equal(t, true, after.Sys-before.Sys < 32<<20)
}
