// SPDX-License-Identifier: GPL-2.0
/* A request's way through the line, from its arrival to its one ending. */
#include <linux/bitops.h>

#include "admit.h"

static u64 *ending_counter(struct leaky_counters *counters, int result)
{
	switch (result) {
	case -EBUSY:		return &counters->full;
	case -EAGAIN:		return &counters->not_free;
	case -ETIME:		return &counters->too_late;
	case -ETIMEDOUT:	return &counters->timed_out;
	case -EINPROGRESS:	return &counters->abandoned;
	case -ECANCELED:	return &counters->cancelled;
	case -EINTR:		return &counters->interrupted;
	case -ERANGE:		return &counters->unfit;
	}
	WARN_ON_ONCE(result != -ENODEV);
	return &counters->removed;
}

/* Every request that gets no lease ends here. */
static inline int end_request(struct leaky_line *line, struct leaky_waiter *w, int result)
{
	++*(result ? ending_counter(&line->counters, result) : &line->counters.served);
	w->result = result;
	WRITE_ONCE(w->state, LEAKY_IDLE);
	return result;
}

/* Adds @w to the counts of waiters, or takes it off them if @sign is -1. */
static inline void count_waiter(struct leaky_line *line, const struct leaky_waiter *w, int sign)
{
	struct leaky_line_client *client = w->client;

	if (w->flags & LEAKY_LEASE)
		line->want_lease += sign;
	if (client) {
		client->load.count += sign;
		client->load.cost += sign * (s64)w->cost;
		client->waiting[w->priority] += sign;
	}
}

/* Returns the list for a waiter or a lease that has been checked against the last change. */
static struct list_head *list_for(struct leaky_line *line, const struct leaky_waiter *w)
{
	return w->flags & LEAKY_TRY && !w->turn_ns ? &line->tries : &line->checked;
}

static void enqueue(struct leaky_line *line, struct leaky_waiter *w, bool returning)
{
	leaky_queue_add(&line->queue, w, returning);
	if (w->key) {
		leaky_key_add(w->key, w);
		leaky_keys_place(line->keys, w->key, w->since);
	}
	list_add_tail(&w->link, list_for(line, w));
	count_waiter(line, w, 1);
	WRITE_ONCE(w->state, LEAKY_WAITING);
}

/* The caller must then place the waiter's key, if it has one. */
static void dequeue(struct leaky_line *line, struct leaky_waiter *w)
{
	leaky_queue_remove(&line->queue, w);
	if (w->key)
		leaky_key_remove(w->key, w);
	list_del(&w->link);
	count_waiter(line, w, -1);
}

/* Ends a waiting request. Those behind it are unblocked as of @now. */
void leaky_line_withdraw(struct leaky_line *line, struct leaky_waiter *w, int result, u64 now)
{
	bool first = w == (w->key ? leaky_key_head(w->key) : line->queue.head);

	dequeue(line, w);
	leaky_line_unblock(line, w->key, first ? now : 0);
	end_request(line, w, result);
}

/* This is the inverse of LEAKY_WAIT_BIN_NS(). */
static unsigned int wait_bin(u64 waited)
{
	u64 quanta = waited >> 10;
	unsigned int shift = quanta < 8 ? 0 : fls64(quanta) - 3;

	return min_t(u64, 4 * shift + (quanta >> shift), LEAKY_WAIT_BINS - 1);
}

static void count_wait(struct leaky_waits *waits, u64 waited)
{
	waits->total_ns += waited;
	waits->max_ns = max(waits->max_ns, waited);
	waits->bins[wait_bin(waited)]++;
}

/* Adds the turn to its key's share, unless it was free while nobody waited. */
static void charge_share(struct leaky_line *line, const struct leaky_waiter *w)
{
	if (w->state == LEAKY_IDLE && !line->queue.depth)
		leaky_fair_even(&line->keys->fair, w->priority);
	else
		leaky_fair_charge(&line->keys->fair, w);
}

/* Counts a turn against the margin, and tells the watcher of what no margin covers. */
static void spend_margin(struct leaky_line *line, const struct leaky_waiter *w, u64 now)
{
	struct leaky_limiter *limiter;

	/* The watcher is late, and the turn may have waited for that. */
	if (!leaky_margin_within(&line->margin, &line->margin.ceiling, w->cost, w->output))
		leaky_line_unblock(line, NULL, line->margin.late_at);

	if (!leaky_margin_within(&line->margin, &line->margin.low, w->cost, w->output))
		leaky_margin_want(&line->margin, leaky_need_of(w), now);
	leaky_margin_spend(&line->margin, leaky_size_of(w), now);
	for_each_limiter(limiter, line, w->key)
		if (max(w->cost, w->output) > leaky_rules_of(limiter)->brief_cost ||
		    (limiter->follow &&
		     leaky_follow_rested(limiter->follow) > now + LEAKY_BRIEF_NS))
			leaky_line_raise(line, limiter, now);
}

/* Reserves the output of @w in @limiter if it can, and returns what is to be charged instead. */
static u32 reserve(struct leaky_line *line, struct leaky_waiter *w, struct leaky_limiter *limiter,
		   u64 turn)
{
	bool reserved = unlikely(w->flags & LEAKY_OUTPUT) && w->flags & LEAKY_LEASE &&
			leaky_pace_reserve(limiter->pace, w->output, turn);

	*leaky_part_in(line, w, limiter) = reserved ? LEAKY_PART_RESERVED : 0;
	return reserved ? 0 : w->output;
}

static void give_turn(struct leaky_line *line, struct leaky_waiter *w, u64 now)
{
	u64 turn = line->limiter.turns + 1, plan;
	struct leaky_limiter *limiter;

	if (line->margin.watched)
		spend_margin(line, w, now);
	if (line->shared)
		leaky_shared_turn(line, w, now);
	if (w->key)
		charge_share(line, w);

	plan = max(line->unblocked, w->since);
	if (plan < now)
		for_each_limiter(limiter, line, w->key)
			plan = max(plan, leaky_limiter_plan(limiter, leaky_need_of(w), now));
	for_each_limiter(limiter, line, w->key)
		leaky_limiter_charge(limiter, w->cost, reserve(line, w, limiter, turn), turn, plan,
				     now);
	w->turn_ns = now;
	count_wait(&line->waits, now - w->since);
	line->lateness = now - plan;

	if (!line->gate || w->flags & LEAKY_LEASE)
		leaky_active_start(line, w);
	if (unlikely(line->follows))
		leaky_line_follow_turn(line, w, now);
	if (line->gate && !(w->flags & LEAKY_LEASE))
		end_request(line, w, 0);
	/* The next key was waiting behind this one, so its turn is not dated earlier. */
	if (w->key)
		leaky_line_unblock(line, w->key, plan);
}

static __always_inline u64 head_due(const struct leaky_line *line, const struct leaky_waiter *head,
				    u64 now)
{
	return head ? leaky_line_due_for(line, leaky_need_of(head), now) : LEAKY_NEVER;
}

u64 __leaky_line_due(const struct leaky_line *line, u64 now)
{
	const struct leaky_need least = { .cost = 1, .stated = true, .high = true };
	u64 due = head_due(line, leaky_line_head(line, now), now), rechoose;

	if (!line->keys)
		return due;

	/* Another key may take the head's place first, and need less of the bucket. */
	rechoose = line->keys->fair.rechoose;
	if (unlikely(line->shares_keys))
		rechoose = min(rechoose, line->keys->shared.needy.rechoose);
	if (rechoose < due)
		due = min(due, max(rechoose, leaky_limits_due(line, least, now)));
	return due;
}

/* Returns when a waiter's deadline or a lease's age next calls for a step, or LEAKY_NEVER. */
u64 leaky_line_next_expiry(struct leaky_line *line)
{
	const struct leaky_waiter *w = leaky_queue_first_deadline(&line->queue);
	u64 deadline = w ? w->deadline : LEAKY_NEVER;

	if (unlikely(line->follows))
		deadline = min(deadline, leaky_line_next_ageing(line));
	return line->leases_expire ? min(deadline, leaky_lease_next_expiry(line)) : deadline;
}

/* Returns zero if @w may be passed to leaky_line_arrive(). What is refused here is not counted. */
int leaky_line_check(const struct leaky_line *line, const struct leaky_waiter *w, u64 now)
{
	if (!line->removed && (leaky_lacks_lease(line, w) || w->since > now))
		return -EINVAL;
	return leaky_never_fits(line, w);
}

/* Refuses a request for which its client, or the table of keys, has no room. */
static int refuse_unplaced(struct leaky_line *line, struct leaky_waiter *w, u64 now)
{
	if (w->client_full) {
		/* Only the client can make room, and nobody knows when it will. */
		leaky_set_hint(w, (struct leaky_forecast){ .unknown = true }, now);
	} else {
		line->keys_full++;
		w->refusal |= LEAKY_OUTCOME_KEY_FULL;
		leaky_set_hint(w, leaky_forecast_new_key(line, now), now);
	}
	return end_request(line, w, -EBUSY);
}

/*
 * Queues @w, gives it a gate's free turn, or returns why it is refused. Its "since"
 * is zero, or its first arrival if it is returning. Its key is up to date.
 */
int leaky_line_arrive(struct leaky_line *line, struct leaky_waiter *w, u64 now)
{
	struct leaky_position position;
	u64 since = w->since;
	int err;

	w->seq = ++line->counters.submitted;
	w->since = since ?: now;
	if (w->deadline < now)
		return end_request(line, w, -ETIMEDOUT);
	if (w->client_full || (line->keys && !w->key))
		return refuse_unplaced(line, w, now);

	if (w->key && !since)
		leaky_fair_join(&line->keys->fair, w);
	position = leaky_line_position(line, w, since, now);
	err = position.free && line->gate ? 0 : leaky_line_refusal(line, w, &position, now);
	if (err)
		return end_request(line, w, err);

	/* It is first in the line, or in its key, where it may change which key is first. */
	if (!position.ahead.count && (position.first || since || w->key->queued))
		leaky_line_unblock(line, NULL, now);
	if (position.free && line->gate)
		give_turn(line, w, now);
	else
		enqueue(line, w, since);
	return 0;
}

/* Updates the key of @w, a waiter or a lease, and ends @w if it no longer belongs in the line. */
static __always_inline bool drop_if_unfit(struct leaky_line *line, struct leaky_waiter *w, u64 now)
{
	int err;

	if (w->key)
		leaky_keys_update(line->keys, w->key, now);

	if (w->state == LEAKY_LEASED)
		return leaky_lease_revoke_if_due(line, w, now);

	err = leaky_never_fits(line, w);
	if (err)
		leaky_line_withdraw(line, w, err, now);
	return err;
}

/* Whether the try @w waits for nothing but the watcher's write and the handler's worker. */
static bool try_stands(const struct leaky_line *line, const struct leaky_waiter *w, u64 now)
{
	const struct leaky_waiter *head = leaky_line_head(line, now);

	if (head_due(line, head, now) <= now)
		return line->gate || w == head;
	return head && leaky_lacks_only_margin(line, leaky_need_of(head), now);
}

/* Ends a try that now has anything else to wait for, and returns it. */
static struct leaky_waiter *refuse_overtaken_try(struct leaky_line *line, u64 now)
{
	struct leaky_waiter *w = list_first_entry_or_null(&line->tries, typeof(*w), link);
	struct leaky_load ahead;

	if (!w || try_stands(line, w, now))
		return NULL;

	/* Nothing here forgets a key, so that of @w is still valid. */
	leaky_line_withdraw(line, w, -EAGAIN, now);
	ahead = leaky_line_ahead(line, w, 0);
	leaky_set_hint(w, leaky_forecast_turn(line, w->key, ahead, leaky_need_of(w), now), now);
	return w;
}

/* Ends a request whose deadline is before @moment, and returns it. */
static struct leaky_waiter *expire(struct leaky_line *line, u64 moment)
{
	struct leaky_waiter *w = leaky_queue_first_deadline(&line->queue);

	if (!w || w->deadline >= moment)
		return NULL;

	leaky_line_withdraw(line, w, -ETIMEDOUT, w->deadline);
	return w;
}

static struct leaky_waiter *serve(struct leaky_line *line, struct leaky_waiter *head, u64 now)
{
	dequeue(line, head);
	give_turn(line, head, now);
	return head;
}

static struct leaky_waiter *move_waiter(struct leaky_line *line, u64 now)
{
	struct leaky_waiter *w, *head = leaky_line_head(line, now);

	if (head && drop_if_unfit(line, head, now))
		return head;

	w = expire(line, now) ?: refuse_overtaken_try(line, now);
	if (w)
		return w;

	/* A turn exactly at the deadline counts, so such a deadline comes last. */
	if (head_due(line, head, now) > now)
		return expire(line, now + 1);
	return line->gate ? serve(line, head, now) : NULL;
}

/*
 * Does one bounded piece of what is due at @now, short of starting the handler.
 * Returns false if there was none. @moved is the request whose state it
 * changed, or NULL.
 */
bool leaky_line_step(struct leaky_line *line, u64 now, struct leaky_waiter **moved)
{
	struct leaky_waiter *w = list_first_entry_or_null(&line->unchecked, typeof(*w), link);

	if (w) {
		list_move_tail(&w->link, list_for(line, w));
		*moved = drop_if_unfit(line, w, now) ? w : NULL;
		/* Whether its key needs credit may have changed. */
		if (line->shares_keys && !*moved)
			leaky_keys_place(line->keys, w->key, now);
		return true;
	}

	*moved = line->leases_expire ? leaky_lease_expire(line, now) : NULL;
	if (unlikely(line->shares_keys) && !*moved && leaky_line_credit_step(line, now))
		return true;
	if (!*moved && unlikely(line->follows) && leaky_line_follow_step(line, now))
		return true;
	if (!*moved && line->queue.depth)
		*moved = move_waiter(line, now);
	return *moved;
}

/* Gives the turn for a handler call, if one is due. Steps may still be outstanding. */
struct leaky_waiter *leaky_line_start(struct leaky_line *line, u64 now)
{
	struct leaky_waiter *head = leaky_line_head(line, now);

	/* Which key is first is not known until they are all up to date. */
	if (line->keys && !list_empty(&line->unchecked))
		return NULL;
	if (head_due(line, head, now) > now || head->deadline < now ||
	    leaky_never_fits(line, head) || leaky_own_credit_lacking(line, head) ||
	    (head->key && leaky_limiter_due(&head->key->limiter, leaky_need_of(head), now) > now))
		return NULL;
	return serve(line, head, now);
}

void leaky_line_abandon(struct leaky_waiter *w)
{
	w->client = NULL;
	WRITE_ONCE(w->state, LEAKY_ABANDONED);
}

/* Ends a running request, whose handler has returned. */
void leaky_line_done(struct leaky_line *line, struct leaky_waiter *w, u64 now)
{
	leaky_call_end(line, w, now);
	end_request(line, w, w->state == LEAKY_ABANDONED ? -EINPROGRESS : 0);
}

/* Stops a client's turns. Otherwise withdrawing one of its requests could give the next a turn. */
void leaky_line_close(struct leaky_line_client *client)
{
	client->closed = true;
}
