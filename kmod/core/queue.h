/* SPDX-License-Identifier: GPL-2.0 */
#ifndef LEAKY_QUEUE_H
#define LEAKY_QUEUE_H

#include <linux/kfifo.h>

#include "waiter.h"

#define LEAKY_FIFO_SLOTS	128

/* The waiters of one priority. */
struct leaky_subqueue {
	struct leaky_load load;
	/* Those that are back from a signal, or were pushed out of @fifo, go by first arrival. */
	struct timerqueue_head older;
	/* The rest are in order of arrival. NULL marks one that has left, but is never first. */
	DECLARE_KFIFO(fifo, struct leaky_waiter *, LEAKY_FIFO_SLOTS);
};

/*
 * Who waits, and in what order. It does not own the waiters. Those that have a key
 * are only counted and timed here, since their order is for the keys to decide.
 */
struct leaky_queue {
	struct leaky_waiter *head;	/* Of those without a key, its turn is next. */
	u32 depth;
	struct timerqueue_head deadlines;
	struct leaky_subqueue subqueues[LEAKY_PRIORITIES];
};

/* Returns the waiter whose deadline comes first, or NULL if none has one. */
static inline struct leaky_waiter *leaky_queue_first_deadline(struct leaky_queue *queue)
{
	struct timerqueue_node *node = timerqueue_getnext(&queue->deadlines);

	return node ? container_of(node, struct leaky_waiter, deadline) : NULL;
}

void leaky_queue_init(struct leaky_queue *queue);
void leaky_queue_add(struct leaky_queue *queue, struct leaky_waiter *w, bool returning);
void leaky_queue_remove(struct leaky_queue *queue, struct leaky_waiter *w);
struct leaky_load leaky_queue_ahead(struct leaky_queue *queue, enum leaky_priority priority,
				    u64 since);

#endif /* LEAKY_QUEUE_H */
