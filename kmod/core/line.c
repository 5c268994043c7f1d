// SPDX-License-Identifier: GPL-2.0
/* A request's way through the line, from its arrival to its one ending. */
#include <linux/bitops.h>

#include "forecast.h"
#include "line.h"

static u64 *ending_counter(struct leaky_counters *counters, int result)
{
	switch (result) {
	case 0:			return &counters->served;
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

/* The one ending of every request that gets no lease. */
static int end_request(struct leaky_line *line, struct leaky_waiter *w, int result)
{
	++*ending_counter(&line->counters, result);
	w->result = result;
	WRITE_ONCE(w->state, LEAKY_IDLE);
	return result;
}

/* The one ending of a lease. Its owner may be reading the outcome, so that stays. */
static void end_lease(struct leaky_line *line, struct leaky_waiter *w, enum leaky_state state,
		      u64 now)
{
	if (state == LEAKY_REVOKED)
		line->counters.revoked++;
	else
		line->counters.served++;

	list_del(&w->link);
	if (w->client)
		w->client->leases--;
	line->active--;
	line->unblocked = now;
	WRITE_ONCE(w->state, state);
}

/* Counts @w among the waiters, or with a @sign of -1 no longer. */
static void count_waiter(struct leaky_line *line, const struct leaky_waiter *w, int sign)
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

static void enqueue(struct leaky_line *line, struct leaky_waiter *w, bool returning)
{
	leaky_queue_add(&line->queue, w, returning);
	list_add_tail(&w->link, &line->checked);
	count_waiter(line, w, 1);
	if (w->flags & LEAKY_TRY)
		line->trying = w;
	WRITE_ONCE(w->state, LEAKY_WAITING);
}

static void dequeue(struct leaky_line *line, struct leaky_waiter *w)
{
	leaky_queue_remove(&line->queue, w);
	list_del(&w->link);
	count_waiter(line, w, -1);
	if (w == line->trying)
		line->trying = NULL;
}

/* Ends a waiting request, which stopped holding up those behind it at @now. */
void leaky_line_withdraw(struct leaky_line *line, struct leaky_waiter *w, int result, u64 now)
{
	if (w == line->queue.head)
		line->unblocked = max(line->unblocked, now);
	dequeue(line, w);
	end_request(line, w, result);
}

/* The inverse of LEAKY_WAIT_BIN_NS(). */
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

static void give_turn(struct leaky_line *line, struct leaky_waiter *w, u64 now)
{
	u64 plan = max3(line->unblocked, line->held_until, leaky_since(w));

	plan = max(plan, leaky_pace_plan(line->pace, w->cost));
	w->turn_ns = now;
	count_wait(&line->waits, now - leaky_since(w));
	line->counters.cost += w->cost;
	leaky_pace_charge(line->pace, w->cost, ++line->counters.turns, plan, now);

	if (!line->gate) {
		line->active++;
		line->lateness = now - plan;
		WRITE_ONCE(w->state, LEAKY_RUNNING);
	} else if (w->flags & LEAKY_LEASE) {
		line->active++;
		if (w->client)
			w->client->leases++;
		w->turn = line->counters.turns;
		list_add_tail(&w->link, &line->checked);
		WRITE_ONCE(w->state, LEAKY_LEASED);
	} else {
		end_request(line, w, 0);
	}
}

/* When a request of @cost could have its turn, were it first in line. */
static u64 due_for(const struct leaky_line *line, u32 cost)
{
	if (leaky_line_busy(line))
		return LEAKY_NEVER;
	return max(line->held_until, leaky_pace_due(line->pace, cost));
}

/* When the next turn is due; LEAKY_NEVER if time alone will not bring one. */
u64 leaky_line_due(const struct leaky_line *line)
{
	return line->queue.head ? due_for(line, line->queue.head->cost) : LEAKY_NEVER;
}

static bool lacks_lease(const struct leaky_line *line, const struct leaky_waiter *w)
{
	return line->gate && line->max_active && !(w->flags & LEAKY_LEASE);
}

/* Why @w can never have a turn here, or zero. */
static int never_fits(const struct leaky_line *line, const struct leaky_waiter *w)
{
	if (line->removed)
		return -ENODEV;
	if (w->client && w->client->closed)
		return -ECANCELED;
	if (w->cost > line->pace->max_cost || lacks_lease(line, w))
		return -ERANGE;
	return 0;
}

/* Whether @w may be passed to leaky_line_arrive(). What is refused here is not counted. */
int leaky_line_check(const struct leaky_line *line, const struct leaky_waiter *w, u64 now)
{
	if (!line->removed && (lacks_lease(line, w) || leaky_since(w) > now))
		return -EINVAL;
	return never_fits(line, w);
}

static void set_hint(struct leaky_waiter *w, struct leaky_forecast forecast, u64 from)
{
	w->retry_ns = forecast.turn > from ? forecast.turn - from : 1;
	w->retry_unknown = forecast.unknown;
}

/* A request whose turn has come, and that waits only for the worker, takes no place. */
static bool has_room(const struct leaky_line *line, const struct leaky_waiter *w, bool free,
		     u64 now)
{
	const struct leaky_settings *settings = &line->settings;
	const struct leaky_waiter *going = free ? w : NULL;

	if (!going && !line->gate && leaky_line_due(line) <= now)
		going = line->queue.head;

	if (line->queue.depth >= settings->capacity + !!going)
		return false;
	if (!w->client || !settings->per_client)
		return true;
	return w->client->load.count <
	       settings->per_client + (going && going->client == w->client);
}

/* Why @w, which has @ahead of it, will not be queued; or zero. Sets the hint. */
static int refusal(struct leaky_line *line, struct leaky_waiter *w, struct leaky_load ahead,
		   bool free, u64 now)
{
	struct leaky_forecast forecast;

	if (w->flags & LEAKY_TRY && (!free || line->trying)) {
		set_hint(w, leaky_line_forecast(line, ahead, w->cost, now), now);
		return -EAGAIN;
	}

	if (!has_room(line, w, free, now)) {
		forecast = leaky_line_forecast(line, (struct leaky_load){}, line->queue.head->cost,
					       now);
		set_hint(w, forecast, now);
		return -EBUSY;
	}

	if (w->flags & LEAKY_FAIL_FAST) {
		forecast = leaky_line_forecast(line, ahead, w->cost, now);
		if (forecast.turn > leaky_deadline(w)) {
			set_hint(w, forecast, leaky_deadline(w));
			return -ETIME;
		}
	}
	return 0;
}

/*
 * Queues @w, gives it a gate's free turn, or returns why it is refused. Its
 * "since" is zero, or its first arrival if it is returning.
 */
int leaky_line_arrive(struct leaky_line *line, struct leaky_waiter *w, u64 now)
{
	u64 since = leaky_since(w);
	struct leaky_load ahead = leaky_queue_ahead(&line->queue, w->priority, since);
	bool free = !ahead.count && due_for(line, w->cost) <= now;
	int err;

	w->seq = ++line->counters.submitted;
	w->since.expires = since ?: now;
	if (leaky_deadline(w) < now)
		return end_request(line, w, -ETIMEDOUT);
	if (w->client_full) {
		/* Only the client can make room, and nobody knows when it will. */
		set_hint(w, (struct leaky_forecast){ .unknown = true }, now);
		return end_request(line, w, -EBUSY);
	}

	err = free && line->gate ? 0 : refusal(line, w, ahead, free, now);
	if (err)
		return end_request(line, w, err);

	if (!ahead.count)
		line->unblocked = now;
	if (free && line->gate)
		give_turn(line, w, now);
	else
		enqueue(line, w, since);
	return 0;
}

static bool lease_revoked(const struct leaky_line *line, const struct leaky_waiter *w)
{
	return line->removed || w->turn <= line->revoked_up_to;
}

/* Ends @w, a waiter or a lease, if it has no place in the line any more. */
static bool drop_if_unfit(struct leaky_line *line, struct leaky_waiter *w, u64 now)
{
	int err;

	if (w->state == LEAKY_LEASED) {
		if (!lease_revoked(line, w))
			return false;
		end_lease(line, w, LEAKY_REVOKED, now);
		return true;
	}

	err = never_fits(line, w);
	if (err)
		leaky_line_withdraw(line, w, err, now);
	return err;
}

/* Ends a try-only request that lost its turn before the worker came, and returns it. */
static struct leaky_waiter *refuse_overtaken_try(struct leaky_line *line, u64 now)
{
	struct leaky_waiter *w = line->trying;
	struct leaky_load ahead;

	if (!w || (w == line->queue.head && leaky_line_due(line) <= now))
		return NULL;

	leaky_line_withdraw(line, w, -EAGAIN, now);
	ahead = leaky_queue_ahead(&line->queue, w->priority, 0);
	set_hint(w, leaky_line_forecast(line, ahead, w->cost, now), now);
	return w;
}

/* Ends a request whose deadline is before @moment, and returns it. */
static struct leaky_waiter *expire(struct leaky_line *line, u64 moment)
{
	struct leaky_waiter *w = leaky_queue_first_deadline(&line->queue);

	if (!w || leaky_deadline(w) >= moment)
		return NULL;

	leaky_line_withdraw(line, w, -ETIMEDOUT, leaky_deadline(w));
	return w;
}

static struct leaky_waiter *serve_head(struct leaky_line *line, u64 now)
{
	struct leaky_waiter *w = line->queue.head;

	dequeue(line, w);
	give_turn(line, w, now);
	return w;
}

static struct leaky_waiter *move_waiter(struct leaky_line *line, u64 now)
{
	struct leaky_waiter *w = line->queue.head;

	if (drop_if_unfit(line, w, now))
		return w;

	w = expire(line, now) ?: refuse_overtaken_try(line, now);
	if (w)
		return w;

	/* A turn exactly at the deadline counts, so such a deadline comes last. */
	if (leaky_line_due(line) > now)
		return expire(line, now + 1);
	return line->gate ? serve_head(line, now) : NULL;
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
		list_move_tail(&w->link, &line->checked);
		*moved = drop_if_unfit(line, w, now) ? w : NULL;
		return true;
	}

	*moved = line->queue.head ? move_waiter(line, now) : NULL;
	return *moved;
}

/* Gives the turn for a handler call, if one is due. Steps may still be outstanding. */
struct leaky_waiter *leaky_line_start(struct leaky_line *line, u64 now)
{
	struct leaky_waiter *w = line->queue.head;

	if (leaky_line_due(line) > now || leaky_deadline(w) < now || never_fits(line, w))
		return NULL;
	return serve_head(line, now);
}

void leaky_line_abandon(struct leaky_waiter *w)
{
	w->client = NULL;
	WRITE_ONCE(w->state, LEAKY_ABANDONED);
}

/* Ends a running request, whose handler has returned. */
void leaky_line_done(struct leaky_line *line, struct leaky_waiter *w, u64 now)
{
	line->active--;
	/* Had the call started on time it would have ended that much sooner. */
	line->unblocked = max(line->unblocked, now - line->lateness);
	leaky_pace_rest(line->pace, now);
	end_request(line, w, w->state == LEAKY_ABANDONED ? -EINPROGRESS : 0);
}

/* Ends a lease whose true cost was @cost. It stays only on -ERANGE. */
int leaky_line_finish(struct leaky_line *line, struct leaky_waiter *w, u32 cost, u64 now)
{
	if (w->state == LEAKY_REVOKED || (w->state == LEAKY_LEASED && drop_if_unfit(line, w, now))) {
		WRITE_ONCE(w->state, LEAKY_IDLE);
		return line->removed ? -ENODEV : -ECANCELED;
	}
	if (w->state != LEAKY_LEASED)
		return -ENOENT;

	if (cost > w->cost &&
	    leaky_pace_surcharge(line->pace, cost, cost - w->cost, line->counters.turns + 1, now))
		return -ERANGE;
	if (cost < w->cost)
		leaky_pace_refund(line->pace, w->cost - cost, w->turn);
	line->counters.cost += (s64)cost - w->cost;

	leaky_pace_rest(line->pace, now);
	end_lease(line, w, LEAKY_IDLE, now);
	return 0;
}

/* The client's requests are withdrawn one by one, and none may take the turn of another. */
void leaky_line_close(struct leaky_line_client *client)
{
	client->closed = true;
}
