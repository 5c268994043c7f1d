// SPDX-License-Identifier: GPL-2.0
/*
 * The queue has a kfifo for each priority, and a tree of deadlines.
 *
 * A kfifo cannot remove from its middle, so a request that leaves early clears
 * its slot. A full kfifo makes room by moving its first request to a tree, so its
 * size bounds neither the depth nor the holes, and nothing here allocates.
 */
#include "queue.h"

static const u8 priority_order[LEAKY_PRIORITIES] = {
	LEAKY_PRIORITY_HIGH, LEAKY_PRIORITY_NORMAL, LEAKY_PRIORITY_LOW,
};

/* @queue is zeroed. */
void leaky_queue_init(struct leaky_queue *queue)
{
	unsigned int i;

	for (i = 0; i < LEAKY_PRIORITIES; i++)
		INIT_KFIFO(queue->subqueues[i].fifo);
}

static struct leaky_waiter *subqueue_first(struct leaky_subqueue *sub)
{
	struct timerqueue_node *older = timerqueue_getnext(&sub->older);
	struct leaky_waiter *w;

	if (!kfifo_peek(&sub->fifo, &w))
		w = NULL;
	if (older && (!w || older->expires <= w->since.expires))
		return container_of(older, struct leaky_waiter, since);
	return w;
}

static void find_head(struct leaky_queue *queue)
{
	const u8 *priority = priority_order;

	if (!queue->depth) {
		queue->head = NULL;
		return;
	}

	while (!queue->subqueues[*priority].load.count)
		priority++;
	queue->head = subqueue_first(&queue->subqueues[*priority]);
}

static void clear_slot(struct leaky_subqueue *sub, struct leaky_waiter *w)
{
	struct leaky_waiter *first;

	*w->slot = NULL;
	while (kfifo_peek(&sub->fifo, &first) && !first)
		kfifo_skip(&sub->fifo);
}

static void add_to_tree(struct leaky_subqueue *sub, struct leaky_waiter *w)
{
	w->slot = NULL;
	timerqueue_init(&w->since);
	timerqueue_add(&sub->older, &w->since);
}

static void add_to_fifo(struct leaky_subqueue *sub, struct leaky_waiter *w)
{
	struct leaky_waiter *first;

	if (kfifo_is_full(&sub->fifo) && kfifo_peek(&sub->fifo, &first)) {
		clear_slot(sub, first);
		add_to_tree(sub, first);
	}

	/* A kfifo has no call that tells where an element went. */
	w->slot = &sub->fifo.buf[sub->fifo.kfifo.in % LEAKY_FIFO_SLOTS];
	kfifo_put(&sub->fifo, w);
}

void leaky_queue_add(struct leaky_queue *queue, struct leaky_waiter *w, bool returning)
{
	struct leaky_subqueue *sub = &queue->subqueues[w->priority];

	if (leaky_deadline(w) != LEAKY_NEVER) {
		timerqueue_init(&w->deadline);
		timerqueue_add(&queue->deadlines, &w->deadline);
	}

	sub->load.count++;
	sub->load.cost += w->cost;
	queue->depth++;
	if (w->key)
		return;

	if (returning)
		add_to_tree(sub, w);
	else
		add_to_fifo(sub, w);
	find_head(queue);
}

void leaky_queue_remove(struct leaky_queue *queue, struct leaky_waiter *w)
{
	struct leaky_subqueue *sub = &queue->subqueues[w->priority];

	if (leaky_deadline(w) != LEAKY_NEVER)
		timerqueue_del(&queue->deadlines, &w->deadline);

	sub->load.count--;
	sub->load.cost -= w->cost;
	queue->depth--;
	if (w->key)
		return;

	if (w->slot)
		clear_slot(sub, w);
	else
		timerqueue_del(&sub->older, &w->since);
	find_head(queue);
}

/*
 * Returns what a request would wait behind. For one that returns, @since is its first
 * arrival. The result may then be too small, but is empty only if nobody is ahead.
 */
struct leaky_load leaky_queue_ahead(struct leaky_queue *queue, enum leaky_priority priority,
				    u64 since)
{
	struct leaky_load ahead = {}, own = queue->subqueues[priority].load;
	const u8 *higher;

	for (higher = priority_order; *higher != priority; higher++) {
		ahead.count += queue->subqueues[*higher].load.count;
		ahead.cost += queue->subqueues[*higher].load.cost;
	}

	if (since && own.count) {
		const struct leaky_waiter *first = subqueue_first(&queue->subqueues[priority]);

		if (leaky_since(first) >= since)
			return ahead;
		own = (struct leaky_load){ .cost = first->cost, .count = 1 };
	}

	ahead.count += own.count;
	ahead.cost += own.cost;
	return ahead;
}
