/* SPDX-License-Identifier: GPL-2.0 */
#ifndef LEAKY_QUEUE_H
#define LEAKY_QUEUE_H

#include <linux/kfifo.h>

#include "waiter.h"

/* The waiters of one priority. */
struct leaky_subqueue {
	/* They are in order of arrival. NULL marks one that has left, but is never first. */
	DECLARE_KFIFO_PTR(fifo, struct leaky_waiter *);
	/* Those that are back from a signal are here instead, in order of their first arrival. */
	struct timerqueue_head returned;
	struct leaky_load load;
};

/* The storage of the kfifos, which is apart so that it can be allocated without the lock. */
struct leaky_rings {
	struct leaky_waiter **ring[LEAKY_PRIORITIES];
	u32 size;
};

/*
 * Who waits, and in what order. It does not own the waiters. Those that have a key
 * are only counted and timed here, since their order is for the keys to decide.
 */
struct leaky_queue {
	struct leaky_waiter *head;	/* Its turn is next. It is NULL if the kfifos are empty. */
	u32 depth;
	struct timerqueue_head deadlines;
	struct leaky_subqueue subqueues[LEAKY_PRIORITIES];
	struct leaky_rings rings;
};

/* Returns the waiter whose deadline comes first, or NULL if none has one. */
static inline struct leaky_waiter *leaky_queue_first_deadline(struct leaky_queue *queue)
{
	struct timerqueue_node *node = timerqueue_getnext(&queue->deadlines);

	return node ? container_of(node, struct leaky_waiter, deadline) : NULL;
}

int leaky_rings_alloc(struct leaky_rings *rings, const struct leaky_queue *queue, u32 capacity);
void leaky_rings_free(struct leaky_rings *rings);

void leaky_queue_grow(struct leaky_queue *queue, struct leaky_rings *rings);
void leaky_queue_add(struct leaky_queue *queue, struct leaky_waiter *w, bool returning);
void leaky_queue_remove(struct leaky_queue *queue, struct leaky_waiter *w);
struct leaky_load leaky_queue_ahead(struct leaky_queue *queue, enum leaky_priority priority,
				    u64 since);

#endif /* LEAKY_QUEUE_H */
