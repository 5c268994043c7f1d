// SPDX-License-Identifier: GPL-2.0
/*
 * The queue has a kfifo for each priority, and a tree of deadlines.
 *
 * A kfifo cannot remove from its middle, so a request that leaves early clears
 * its slot, and the ring is compacted when it fills. A ring of twice the
 * capacity makes that O(1), amortised. A zeroed queue is empty and has no room.
 */
#include <linux/log2.h>
#include <linux/slab.h>

#include "queue.h"

static const u8 priority_order[LEAKY_PRIORITIES] = {
	LEAKY_PRIORITY_HIGH, LEAKY_PRIORITY_NORMAL, LEAKY_PRIORITY_LOW,
};

/* Fills zeroed @rings if @queue needs larger ones. Free them even on failure. */
int leaky_rings_alloc(struct leaky_rings *rings, const struct leaky_queue *queue, u32 capacity)
{
	u32 size = roundup_pow_of_two(2 * capacity);
	unsigned int i;

	if (size <= queue->rings.size)
		return 0;

	rings->size = size;
	for (i = 0; i < LEAKY_PRIORITIES; i++) {
		rings->ring[i] = kvcalloc(size, sizeof(*rings->ring[i]), GFP_KERNEL_ACCOUNT);
		if (!rings->ring[i])
			return -ENOMEM;
	}
	return 0;
}

void leaky_rings_free(struct leaky_rings *rings)
{
	unsigned int i;

	for (i = 0; i < LEAKY_PRIORITIES; i++)
		kvfree(rings->ring[i]);
}

static __always_inline void subqueue_put(struct leaky_subqueue *sub, struct leaky_waiter *w)
{
	const struct __kfifo *fifo = &sub->fifo.kfifo;

	/* A kfifo has no call that tells where an element went. */
	w->slot = (struct leaky_waiter **)fifo->data + (fifo->in & fifo->mask);
	WARN_ON_ONCE(!kfifo_put(&sub->fifo, w));
}

/* Closes the holes while moving the requests to @ring, which may be the one they are in. */
static void subqueue_compact(struct leaky_subqueue *sub, struct leaky_waiter **ring, u32 size)
{
	typeof(sub->fifo) old = sub->fifo;
	struct leaky_waiter *w;

	if (ring == old.kfifo.data)
		kfifo_reset_out(&sub->fifo);
	else
		WARN_ON_ONCE(kfifo_init(&sub->fifo, ring, size * sizeof(*ring)));

	while (kfifo_get(&old, &w))
		if (w)
			subqueue_put(sub, w);
}

/* Moves to @rings if they are larger, and leaves there what is to be freed. */
void leaky_queue_grow(struct leaky_queue *queue, struct leaky_rings *rings)
{
	unsigned int i;

	if (rings->size <= queue->rings.size)
		return;

	for (i = 0; i < LEAKY_PRIORITIES; i++)
		subqueue_compact(&queue->subqueues[i], rings->ring[i], rings->size);
	swap(queue->rings, *rings);
}

static struct leaky_waiter *subqueue_first(struct leaky_subqueue *sub)
{
	struct timerqueue_node *back = timerqueue_getnext(&sub->returned);
	struct leaky_waiter *w;

	if (!kfifo_peek(&sub->fifo, &w))
		w = NULL;
	if (back && (!w || back->expires <= w->since.expires))
		return container_of(back, struct leaky_waiter, since);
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

static void subqueue_add(struct leaky_queue *queue, struct leaky_waiter *w, bool returning)
{
	struct leaky_subqueue *sub = &queue->subqueues[w->priority];

	if (returning) {
		w->slot = NULL;
		timerqueue_init(&w->since);
		timerqueue_add(&sub->returned, &w->since);
	} else {
		if (kfifo_is_full(&sub->fifo))
			subqueue_compact(sub, queue->rings.ring[w->priority], queue->rings.size);
		subqueue_put(sub, w);
	}
	find_head(queue);
}

/* The depth must not exceed the largest capacity that the rings were sized for. */
void leaky_queue_add(struct leaky_queue *queue, struct leaky_waiter *w, bool returning)
{
	struct leaky_load *load = &queue->subqueues[w->priority].load;

	if (leaky_deadline(w) != LEAKY_NEVER) {
		timerqueue_init(&w->deadline);
		timerqueue_add(&queue->deadlines, &w->deadline);
	}

	load->count++;
	load->cost += w->cost;
	queue->depth++;
	if (!w->key)
		subqueue_add(queue, w, returning);
}

/* Drops the holes at the front. There may be thousands, which is too many for kfifo_skip(). */
static void subqueue_trim(struct leaky_subqueue *sub)
{
	struct __kfifo *fifo = &sub->fifo.kfifo;
	struct leaky_waiter **ring = fifo->data;
	size_t start, end, i;

	do {
		start = fifo->out & fifo->mask;
		end = min_t(size_t, start + kfifo_len(&sub->fifo), kfifo_size(&sub->fifo));
		for (i = start; i < end && !ring[i]; i++)
			;
		fifo->out += i - start;
	} while (i > fifo->mask);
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
		*w->slot = NULL;
	else
		timerqueue_del(&sub->returned, &w->since);
	subqueue_trim(sub);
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
