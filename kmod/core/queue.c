// SPDX-License-Identifier: GPL-2.0
/*
 * The queue has a kfifo for each priority, and a tree of deadlines.
 *
 * A kfifo cannot remove from its middle, so it stores the numbers of places, and a request
 * that leaves early only empties its place. A full kfifo makes room by moving its first
 * request to a tree, so its size does not bound the depth, and nothing here allocates.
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

static struct leaky_waiter *fifo_first(struct leaky_subqueue *sub)
{
	u8 place;

	return kfifo_peek(&sub->fifo, &place) ? sub->places[place] : NULL;
}

static struct leaky_waiter *subqueue_first(struct leaky_subqueue *sub)
{
	struct leaky_waiter *older = leaky_arrival_at(rb_first_cached(&sub->older));
	struct leaky_waiter *w = fifo_first(sub);

	return older && (!w || older->since <= w->since) ? older : w;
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

static void leave_fifo(struct leaky_subqueue *sub, struct leaky_waiter *w)
{
	u8 place;

	sub->places[w->place] = NULL;
	while (kfifo_peek(&sub->fifo, &place) && !sub->places[place])
		kfifo_skip(&sub->fifo);
}

static bool arrived_before(struct rb_node *a, const struct rb_node *b)
{
	return leaky_arrival_at(a)->since < leaky_arrival_at(b)->since;
}

static void add_to_tree(struct leaky_subqueue *sub, struct leaky_waiter *w)
{
	w->place = -1;
	rb_add_cached(&w->by_arrival, &sub->older, arrived_before);
}

static void add_to_fifo(struct leaky_subqueue *sub, struct leaky_waiter *w)
{
	if (kfifo_is_full(&sub->fifo)) {
		struct leaky_waiter *first = fifo_first(sub);

		leave_fifo(sub, first);
		add_to_tree(sub, first);
	}

	/* Places become free in the order in which they were taken. */
	w->place = sub->next_place++ % LEAKY_FIFO_PLACES;
	sub->places[w->place] = w;
	kfifo_put(&sub->fifo, w->place);
}

static bool ends_before(struct rb_node *a, const struct rb_node *b)
{
	return rb_entry(a, struct leaky_waiter, by_deadline)->deadline <
	       rb_entry(b, struct leaky_waiter, by_deadline)->deadline;
}

void leaky_queue_add(struct leaky_queue *queue, struct leaky_waiter *w, bool returning)
{
	struct leaky_subqueue *sub = &queue->subqueues[w->priority];

	if (w->deadline != LEAKY_NEVER)
		rb_add_cached(&w->by_deadline, &queue->deadlines, ends_before);

	sub->load.count++;
	sub->load.cost += w->cost;
	queue->depth++;
	if (w->key)
		return;

	if (returning)
		add_to_tree(sub, w);
	else
		add_to_fifo(sub, w);
	/* A new arrival cannot be the head if another of its priority is waiting. */
	if (returning || sub->load.count == 1)
		find_head(queue);
}

void leaky_queue_remove(struct leaky_queue *queue, struct leaky_waiter *w)
{
	struct leaky_subqueue *sub = &queue->subqueues[w->priority];

	if (w->deadline != LEAKY_NEVER)
		rb_erase_cached(&w->by_deadline, &queue->deadlines);

	sub->load.count--;
	sub->load.cost -= w->cost;
	queue->depth--;
	if (w->key)
		return;

	if (w->place >= 0)
		leave_fifo(sub, w);
	else
		rb_erase_cached(&w->by_arrival, &sub->older);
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

		if (first->since >= since)
			return ahead;
		own = (struct leaky_load){ .cost = first->cost, .count = 1 };
	}

	ahead.count += own.count;
	ahead.cost += own.cost;
	return ahead;
}
