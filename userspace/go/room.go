// SPDX-License-Identifier: MIT

package leaky

import (
	"container/heap"
	"container/list"
	"syscall"
	"time"
)

// Requests that have no place in the kernel's line wait for one here, in the line's own order.
//
// They take at most half of the places that others leave free, and each that leaves the line
// makes way for the next. The kernel does not say when other clients make room. So a backlog
// that was refused is stuck, and tries again on a timer.

const (
	// A timer backs off while the kernel's hints prove too short, as they do behind a lease.
	// It cuts a long hint short, since others may leave or a hold be lifted.
	pauseMin   = time.Millisecond
	backoffMax = 100 * time.Millisecond
	pauseMax   = time.Second
)

type room struct {
	backlogs    map[string]*backlog // by key
	keyless     backlog             // that of the key "", which is too common to make each time
	placed      places              // those of all keys
	lastArrival uint64
	stuck       list.List // of *backlog; the one that was refused longest ago is first
}

// A backlog is the requests of one key that have not started. Each key has its own, so that
// a full key holds no other up.
type backlog struct {
	key     string
	members int
	placed  places
	asleep  sleepers
	stuck   *list.Element // It is nil unless the first sleeper was refused.
	timer   *time.Timer   // It runs while the backlog is stuck.
	backoff time.Duration
}

// places counts requests that are in the kernel's line, or just out of it, by rank.
type places [3]int

func (t *turn) rank() int {
	return [...]int{High: 0, Normal: 1, Low: 2}[t.Priority]
}

// ahead returns how many go before a new request of this rank.
func (p *places) ahead(rank int) (count int) {
	for _, n := range p[:rank+1] {
		count += n
	}
	return count
}

func (r *room) setPlaced(t *turn, placed bool) {
	if t.placed == placed {
		return
	}
	change := -1
	if t.placed = placed; placed {
		change = 1
	}
	r.placed[t.rank()] += change
	t.backlog.placed[t.rank()] += change
}

// join submits a new request, or else lets it sleep until it may have a place.
func (b *bucket) join(t *turn) {
	r := &b.room
	q := &r.keyless
	if t.Key != "" {
		if q = r.backlogs[t.Key]; q == nil {
			q = &backlog{key: t.Key}
			r.backlogs[t.Key] = q
		}
	}
	q.members++
	r.lastArrival++
	t.backlog, t.arrival = q, r.lastArrival

	if !t.waitsForRoom() {
		b.rejoin(t)
		return
	}
	heap.Push(&q.asleep, t)
	if q.asleep[0] == t {
		b.admit(q)
	}
}

// rejoin submits a request that need not wait for the backlog: one that has given a turn
// back, or that does not wait for room.
func (b *bucket) rejoin(t *turn) {
	err := t.submit(false)
	b.room.setPlaced(t, err == nil)
	if err == syscall.EBUSY && t.waitsForRoom() {
		b.sleepAgain(t)
	} else if err != nil {
		t.answer(err)
	}
}

// sleepAgain returns a request that was refused to its position in the backlog.
func (b *bucket) sleepAgain(t *turn) {
	b.room.setPlaced(t, false)
	t.state = asleep
	heap.Push(&t.backlog.asleep, t)
	b.setStuck(t.backlog, t)
}

// leave takes out a request that starts or has failed, and gives its place to another.
func (b *bucket) leave(t *turn) {
	r, q := &b.room, t.backlog
	if t.state == asleep {
		heap.Remove(&q.asleep, t.index)
	}
	// Other keys go first, so that this one does not keep the bucket's place.
	if t.placed {
		r.setPlaced(t, false)
		b.retryStuck()
	}
	b.admit(q)

	t.backlog = nil
	if q.members--; q.members == 0 && q != &r.keyless {
		delete(r.backlogs, q.key)
	}
}

// admit submits a backlog's sleepers for as long as they may have places. It reports whether
// any left, by that way or by failing.
func (b *bucket) admit(q *backlog) (moved bool) {
	if q.stuck != nil {
		b.room.stuck.Remove(q.stuck)
		q.timer.Stop()
		q.stuck = nil
	}
	for len(q.asleep) > 0 {
		t := q.asleep[0]
		ahead := q.placed.ahead(t.rank())
		most := b.mostPlaces(t, ahead, b.room.placed.ahead(t.rank()))
		if ahead > 0 && ahead >= most {
			break
		}

		err := t.submit(most == 0)
		if err == syscall.EBUSY || err == syscall.EAGAIN {
			b.setStuck(q, t)
			break
		}
		heap.Pop(&q.asleep)
		b.room.setPlaced(t, err == nil)
		if err != nil {
			t.answer(err)
		}
		moved, q.backoff = true, 0
	}
	return moved
}

// mostPlaces returns how many places the requests of t's key may have. Zero allows only a
// turn that is free. This file has own places before t already, of which ahead are its key's.
func (b *bucket) mostPlaces(t *turn, ahead, own int) int {
	if own == 0 {
		return 1
	}
	var info abiInfo
	if iocInfo.call(b.fd, &info) != nil {
		// The request will get the error itself.
		return ahead + 1
	}
	capacity, waiting, keyCapacity := int(info.settings.capacity), sum(info.waiting), int(info.extras.keys.capacity)
	if t.Priority != High {
		capacity = capacity * (100 - int(info.extras.reserve)) / 100
	}
	most := halfOfFree(capacity, waiting, own)

	switch {
	case b.keyBy == 0:
		return most
	case b.keyBy != keyByRequest:
		// Only the kernel knows which key is ours, so anybody who waits may be in it.
		return least(most, halfOfFree(keyCapacity, waiting, own))
	case own >= most:
		return 0
	}
	if perClient := int(info.settings.perClient); perClient != 0 {
		most = least(most, perClient)
	}
	// Half is kept for the first request of each key, so that blocked keys crowd out no free one.
	if ahead == 0 || 2*own >= least(most, clientMax) {
		return 1
	}
	var key abiKeyInfo
	key.len = uint32(copy(key.name[:], t.Key))
	if iocKeyInfo.call(b.fd, &key) != nil {
		return halfOfFree(keyCapacity, 0, ahead)
	}
	return halfOfFree(int(key.settings.capacity), sum(key.waiting), ahead)
}

// halfOfFree halves the places that others leave free. One place is needed to keep the bucket busy.
func halfOfFree(capacity, waiting, own int) int {
	return greatest((capacity-greatest(waiting-own, 0))/2, 1)
}

// setStuck notes that t was refused, and puts its backlog last among those to be retried.
func (b *bucket) setStuck(q *backlog, t *turn) {
	if q.stuck != nil {
		return
	}
	q.stuck = b.room.stuck.PushBack(q)
	q.backoff = least(2*q.backoff+pauseMin, backoffMax)
	pause := least(greatest(time.Duration(t.outcome.retryNs), q.backoff), pauseMax)
	// Thousands of keys together retry no more often than one may.
	pause = greatest(pause, pauseMin*time.Duration(b.room.stuck.Len()))
	q.timer = time.AfterFunc(pause, func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		if b.admit(q) {
			b.retryStuck()
		}
	})
}

// retryStuck goes on until a backlog finds no room.
func (b *bucket) retryStuck() {
	for n := b.room.stuck.Len(); n > 0; n-- {
		if !b.admit(b.room.stuck.Front().Value.(*backlog)) {
			return
		}
	}
}

// sleepers is a heap, in the order of the kernel's line.
type sleepers []*turn

func (s sleepers) Len() int { return len(s) }

func (s sleepers) Less(i, j int) bool {
	if s[i].rank() != s[j].rank() {
		return s[i].rank() < s[j].rank()
	}
	return s[i].arrival < s[j].arrival
}

func (s sleepers) Swap(i, j int) {
	s[i], s[j] = s[j], s[i]
	s[i].index, s[j].index = i, j
}

func (s *sleepers) Push(t any) {
	t.(*turn).index = len(*s)
	*s = append(*s, t.(*turn))
}

func (s *sleepers) Pop() any {
	last := len(*s) - 1
	t := (*s)[last]
	(*s)[last], *s = nil, (*s)[:last]
	return t
}

func sum(waiting [3]uint32) int {
	return int(waiting[0] + waiting[1] + waiting[2])
}

// Go 1.19 has no min and max.

func least[T ~int | ~int64 | ~uint64](a, b T) T {
	if a < b {
		return a
	}
	return b
}

func greatest[T ~int | ~int64 | ~uint64](a, b T) T {
	if a > b {
		return a
	}
	return b
}
