/* SPDX-License-Identifier: GPL-2.0 */
/* An io_uring that has one operation under way at a time. */
#ifndef SELFTESTS_RING_H
#define SELFTESTS_RING_H

#include <linux/io_uring.h>

#include "system.h"

struct ring {
	int fd;
	struct io_uring_params layout;
	struct io_uring_sqe *entry;
	char *shared;
};

struct ring open_ring(void);
void ring_start(struct ring *ring, struct io_uring_sqe entry);
#define RING_START(ring, operation, ...) \
	ring_start(ring, (struct io_uring_sqe){ .opcode = IORING_OP_##operation, __VA_ARGS__ })
#define RING_WRITE(ring, file, text) \
	RING_START(ring, WRITE, .fd = (file), .addr = (unsigned long)(text), .len = strlen(text))
/* Whether the operation has ended. */
bool ring_ready(const struct ring *ring);
/* Waits for it to end, and returns its result. */
int ring_result(struct ring *ring);

#endif
