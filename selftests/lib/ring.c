// SPDX-License-Identifier: GPL-2.0
#include <sys/mman.h>
#include <sys/syscall.h>

#include "ring.h"

static void *map_part(int fd, off_t part)
{
	void *start = mmap(NULL, getpagesize(), PROT_READ | PROT_WRITE, MAP_SHARED, fd, part);

	must(start != MAP_FAILED);
	return start;
}

static __u32 *word_at(const struct ring *ring, __u32 offset)
{
	return (__u32 *)(ring->shared + offset);
}

struct ring open_ring(void)
{
	struct ring ring = {};

	ring.fd = (int)syscall(SYS_io_uring_setup, 1, &ring.layout);
	ring.entry = map_part(ring.fd, IORING_OFF_SQES);
	ring.shared = map_part(ring.fd, IORING_OFF_SQ_RING);
	return ring;
}

void ring_start(struct ring *ring, struct io_uring_sqe entry)
{
	*ring->entry = entry;
	++*word_at(ring, ring->layout.sq_off.tail);
	must(syscall(SYS_io_uring_enter, ring->fd, 1, 0, 0, NULL, 0UL) == 1);
}

bool ring_ready(const struct ring *ring)
{
	return *word_at(ring, ring->layout.cq_off.head) != *word_at(ring, ring->layout.cq_off.tail);
}

int ring_result(struct ring *ring)
{
	const struct io_uring_cqe *ended = (void *)(ring->shared + ring->layout.cq_off.cqes);
	__u32 *head = word_at(ring, ring->layout.cq_off.head);

	while (!ring_ready(ring))
		must(!syscall(SYS_io_uring_enter, ring->fd, 0, 1, IORING_ENTER_GETEVENTS,
			      NULL, 0UL));
	return ended[(*head)++ % ring->layout.cq_entries].res;
}
