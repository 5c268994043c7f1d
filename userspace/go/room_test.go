// SPDX-License-Identifier: MIT

package leaky

import (
	"syscall"
	"testing"

	"leaky/internal/expect"
)

func TestALateRefusalOfATryReachesOnlyACallerThatAskedForOne(t *testing.T) {
	for try, wanted := range map[bool]state{false: asleep, true: answered} {
		b := &bucket{fd: -1}
		// The mutex stays locked, so that the backlog's timer submits nothing.
		b.mu.Lock()
		q := &b.room.keyless
		request := &turn{bucket: b, Request: Request{Try: try}, state: inLine, backlog: q}
		b.room.setPlaced(request, true)

		request.complete(&abiCompletion{outcome: abiOutcome{result: -int32(syscall.EAGAIN)}}, false)
		expect.Equal(t, wanted, request.state)
		expect.Equal(t, []bool{try, try, try, try}, []bool{request.err != nil, request.placed, len(q.asleep) == 0, q.stuck == nil})
	}
}
