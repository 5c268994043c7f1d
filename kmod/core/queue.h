/* SPDX-License-Identifier: GPL-2.0 */
#ifndef LEAKY_QUEUE_H
#define LEAKY_QUEUE_H

#include <linux/kfifo.h>
#include <linux/leaky.h>

#include "pace.h"

/* The requests of one priority. */
struct leaky_subqueue {
	/* In order of arrival. NULL marks one that left, but never at the front. */
	DECLARE_KFIFO_PTR(fifo, struct leaky_request *);
	/* Those back from a signal, in order of their first arrival. */
	struct timerqueue_head returned;
	struct leaky_load load;
};

/* The storage of the kfifos, apart so that it can be allocated without the lock. */
struct leaky_rings {
	struct leaky_request **ring[LEAKY_PRIORITIES];
	u32 size;
};

/* Who waits, and in what order. It does not own the requests. */
struct leaky_queue {
	struct leaky_request *head;	/* whose turn is next; NULL if it is empty */
	u32 depth;
	struct timerqueue_head deadlines;
	struct leaky_subqueue subqueues[LEAKY_PRIORITIES];
	struct leaky_rings rings;
};

static inline u64 leaky_since(const struct leaky_request *req)
{
	return req->since.expires;
}

/* LEAKY_NEVER if it has none. */
static inline u64 leaky_deadline(const struct leaky_request *req)
{
	return req->deadline.expires;
}

/* The request whose deadline comes first, if any has one. */
static inline struct leaky_request *leaky_queue_first_deadline(struct leaky_queue *queue)
{
	struct timerqueue_node *node = timerqueue_getnext(&queue->deadlines);

	return node ? container_of(node, struct leaky_request, deadline) : NULL;
}

int leaky_rings_alloc(struct leaky_rings *rings, const struct leaky_queue *queue, u32 capacity);
void leaky_rings_free(struct leaky_rings *rings);

void leaky_queue_grow(struct leaky_queue *queue, struct leaky_rings *rings);
void leaky_queue_add(struct leaky_queue *queue, struct leaky_request *req, bool returning);
void leaky_queue_remove(struct leaky_queue *queue, struct leaky_request *req);
struct leaky_load leaky_queue_ahead(struct leaky_queue *queue, enum leaky_priority priority,
				    u64 since);

#endif /* LEAKY_QUEUE_H */
