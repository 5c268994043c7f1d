/* SPDX-License-Identifier: GPL-2.0 */
#ifndef LEAKY_QUEUE_H
#define LEAKY_QUEUE_H

#include <linux/kfifo.h>
#include <linux/rbtree.h>

#include "waiter.h"

#define LEAKY_FIFO_PLACES	128

/* The waiters of one priority. */
struct leaky_subqueue {
	struct leaky_load load;
	/* Waiters that are back from a signal, or were pushed out of @fifo, by first arrival. */
	struct rb_root_cached older;
	/* The rest have a place, and @fifo has the numbers of those places in order of arrival. */
	DECLARE_KFIFO(fifo, u8, LEAKY_FIFO_PLACES);
	/* The place of a waiter that has left is NULL, and is never first in @fifo. */
	struct leaky_waiter *places[LEAKY_FIFO_PLACES];
	u8 next_place;
};

/*
 * Who waits, and in what order. It does not own the waiters. Those that have a key
 * are only counted and timed here, since their order is for the keys to decide.
 */
struct leaky_queue {
	struct leaky_waiter *head;	/* The first of the waiters that have no key. */
	u32 depth;
	struct rb_root_cached deadlines;
	struct leaky_subqueue subqueues[LEAKY_PRIORITIES];
};

/* Returns the waiter whose deadline comes first, or NULL if none has one. */
static inline struct leaky_waiter *leaky_queue_first_deadline(struct leaky_queue *queue)
{
	return rb_entry_safe(rb_first_cached(&queue->deadlines), struct leaky_waiter, by_deadline);
}

void leaky_queue_init(struct leaky_queue *queue);
void leaky_queue_add(struct leaky_queue *queue, struct leaky_waiter *w, bool returning);
void leaky_queue_remove(struct leaky_queue *queue, struct leaky_waiter *w);
struct leaky_load leaky_queue_ahead(struct leaky_queue *queue, enum leaky_priority priority,
				    u64 since);

#endif /* LEAKY_QUEUE_H */
