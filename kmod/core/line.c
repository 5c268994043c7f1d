// SPDX-License-Identifier: GPL-2.0
/* A request's way through the line, from its arrival to its one ending. */
#include <linux/bitops.h>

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
	default:		return &counters->removed;
	}
}

/* The one ending of every request that gets no lease. */
static int end_request(struct leaky_line *line, struct leaky_request *req, int result)
{
	++*ending_counter(&line->counters, result);
	req->outcome.result = result;
	WRITE_ONCE(req->state, LEAKY_IDLE);
	return result;
}

/* The one ending of a lease. Its owner may be reading the outcome, so that stays. */
static void end_lease(struct leaky_line *line, struct leaky_request *req, enum leaky_state state,
		      u64 now)
{
	if (state == LEAKY_REVOKED)
		line->counters.revoked++;
	else
		line->counters.served++;

	list_del(&req->link);
	if (req->share)
		req->share->leases--;
	line->active--;
	line->unblocked = now;
	WRITE_ONCE(req->state, state);
}

/* Counts @req among the waiters, or with a @sign of -1 no longer. */
static void count_waiter(struct leaky_line *line, const struct leaky_request *req, int sign)
{
	struct leaky_line_client *share = req->share;

	if (req->asked & LEAKY_LEASE)
		line->want_lease += sign;
	if (share) {
		share->load.count += sign;
		share->load.cost += sign * (s64)req->cost;
		share->waiting[req->priority] += sign;
	}
}

static void enqueue(struct leaky_line *line, struct leaky_request *req, bool returning)
{
	leaky_queue_add(&line->queue, req, returning);
	list_add_tail(&req->link, &line->checked);
	count_waiter(line, req, 1);
	if (req->asked & LEAKY_TRY)
		line->trying = req;
	WRITE_ONCE(req->state, LEAKY_WAITING);
}

static void dequeue(struct leaky_line *line, struct leaky_request *req)
{
	leaky_queue_remove(&line->queue, req);
	list_del(&req->link);
	count_waiter(line, req, -1);
	if (req == line->trying)
		line->trying = NULL;
}

/* Ends a waiting request, which stopped holding up those behind it at @now. */
void leaky_line_withdraw(struct leaky_line *line, struct leaky_request *req, int result, u64 now)
{
	if (req == line->queue.head)
		line->unblocked = max(line->unblocked, now);
	dequeue(line, req);
	end_request(line, req, result);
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

static void give_turn(struct leaky_line *line, struct leaky_request *req, u64 now)
{
	u64 plan = max3(line->unblocked, line->held_until, leaky_since(req));

	plan = max(plan, leaky_pace_plan(line->pace, req->cost));
	req->outcome.turn_ns = now;
	req->outcome.waited_ns = now - leaky_since(req);
	count_wait(&line->waits, req->outcome.waited_ns);
	line->counters.cost += req->cost;
	leaky_pace_charge(line->pace, req->cost, ++line->counters.turns, plan, now);

	if (!line->gate) {
		line->active++;
		line->lateness = now - plan;
		WRITE_ONCE(req->state, LEAKY_RUNNING);
	} else if (req->asked & LEAKY_LEASE) {
		line->active++;
		if (req->share)
			req->share->leases++;
		req->turn = line->counters.turns;
		list_add_tail(&req->link, &line->checked);
		WRITE_ONCE(req->state, LEAKY_LEASED);
	} else {
		end_request(line, req, 0);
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

static bool lacks_lease(const struct leaky_line *line, const struct leaky_request *req)
{
	return line->gate && line->max_active && !(req->asked & LEAKY_LEASE);
}

/* Why @req can never have a turn here, or zero. */
static int never_fits(const struct leaky_line *line, const struct leaky_request *req)
{
	if (line->removed)
		return -ENODEV;
	if (req->share && req->share->closed)
		return -ECANCELED;
	if (req->cost > line->pace->max_cost || lacks_lease(line, req))
		return -ERANGE;
	return 0;
}

/* Whether @req may be passed to leaky_line_arrive(). What is refused here is not counted. */
int leaky_line_check(const struct leaky_line *line, const struct leaky_request *req, u64 now)
{
	if (!line->removed && (lacks_lease(line, req) || leaky_since(req) > now))
		return -EINVAL;
	return never_fits(line, req);
}

static void set_hint(struct leaky_request *req, struct leaky_forecast forecast, u64 from)
{
	req->outcome.retry_ns = forecast.turn > from ? forecast.turn - from : 1;
	if (forecast.unknown)
		req->outcome.flags |= LEAKY_OUTCOME_UNKNOWN;
}

/* A request whose turn has come, and that waits only for the worker, takes no place. */
static bool has_room(const struct leaky_line *line, const struct leaky_request *req, bool free,
		     u64 now)
{
	const struct leaky_settings *settings = &line->settings;
	const struct leaky_request *going = free ? req : NULL;

	if (!going && !line->gate && leaky_line_due(line) <= now)
		going = line->queue.head;

	if (line->queue.depth >= settings->capacity + !!going)
		return false;
	if (!req->share || !settings->per_client)
		return true;
	return req->share->load.count <
	       settings->per_client + (going && going->share == req->share);
}

/* Why @req, which has @ahead of it, will not be queued; or zero. Sets the hint. */
static int refusal(struct leaky_line *line, struct leaky_request *req, struct leaky_load ahead,
		   bool free, u64 now)
{
	struct leaky_forecast forecast;

	if (req->asked & LEAKY_TRY && (!free || line->trying)) {
		set_hint(req, leaky_line_forecast(line, ahead, req->cost, now), now);
		return -EAGAIN;
	}

	if (!has_room(line, req, free, now)) {
		forecast = leaky_line_forecast(line, (struct leaky_load){}, line->queue.head->cost,
					       now);
		set_hint(req, forecast, now);
		return -EBUSY;
	}

	if (req->asked & LEAKY_FAIL_FAST) {
		forecast = leaky_line_forecast(line, ahead, req->cost, now);
		if (forecast.turn > leaky_deadline(req)) {
			set_hint(req, forecast, leaky_deadline(req));
			return -ETIME;
		}
	}
	return 0;
}

/*
 * Queues @req, gives it a gate's free turn, or returns why it is refused. Its
 * "since" is zero, or its first arrival if it is returning.
 */
int leaky_line_arrive(struct leaky_line *line, struct leaky_request *req, u64 now)
{
	u64 since = leaky_since(req);
	struct leaky_load ahead = leaky_queue_ahead(&line->queue, req->priority, since);
	bool free = !ahead.count && due_for(line, req->cost) <= now;
	int err;

	req->seq = ++line->counters.submitted;
	req->since.expires = since ?: now;
	if (leaky_deadline(req) < now)
		return end_request(line, req, -ETIMEDOUT);

	err = free && line->gate ? 0 : refusal(line, req, ahead, free, now);
	if (err)
		return end_request(line, req, err);

	if (!ahead.count)
		line->unblocked = now;
	if (free && line->gate)
		give_turn(line, req, now);
	else
		enqueue(line, req, since);
	return 0;
}

static bool lease_revoked(const struct leaky_line *line, const struct leaky_request *req)
{
	return line->removed || req->turn <= line->revoked_up_to;
}

/* Ends @req, a waiter or a lease, if it has no place in the line any more. */
static bool drop_if_unfit(struct leaky_line *line, struct leaky_request *req, u64 now)
{
	int err;

	if (req->state == LEAKY_LEASED) {
		if (!lease_revoked(line, req))
			return false;
		end_lease(line, req, LEAKY_REVOKED, now);
		return true;
	}

	err = never_fits(line, req);
	if (err)
		leaky_line_withdraw(line, req, err, now);
	return err;
}

/* Ends a try-only request that lost its turn before the worker came, and returns it. */
static struct leaky_request *refuse_overtaken_try(struct leaky_line *line, u64 now)
{
	struct leaky_request *req = line->trying;
	struct leaky_load ahead;

	if (!req || (req == line->queue.head && leaky_line_due(line) <= now))
		return NULL;

	leaky_line_withdraw(line, req, -EAGAIN, now);
	ahead = leaky_queue_ahead(&line->queue, req->priority, 0);
	set_hint(req, leaky_line_forecast(line, ahead, req->cost, now), now);
	return req;
}

/* Ends a request whose deadline is before @moment, and returns it. */
static struct leaky_request *expire(struct leaky_line *line, u64 moment)
{
	struct leaky_request *req = leaky_queue_first_deadline(&line->queue);

	if (!req || leaky_deadline(req) >= moment)
		return NULL;

	leaky_line_withdraw(line, req, -ETIMEDOUT, leaky_deadline(req));
	return req;
}

static struct leaky_request *serve_head(struct leaky_line *line, u64 now)
{
	struct leaky_request *req = line->queue.head;

	dequeue(line, req);
	give_turn(line, req, now);
	return req;
}

static struct leaky_request *move_waiter(struct leaky_line *line, u64 now)
{
	struct leaky_request *req = line->queue.head;

	if (drop_if_unfit(line, req, now))
		return req;

	req = expire(line, now) ?: refuse_overtaken_try(line, now);
	if (req)
		return req;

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
bool leaky_line_step(struct leaky_line *line, u64 now, struct leaky_request **moved)
{
	struct leaky_request *req = list_first_entry_or_null(&line->unchecked, typeof(*req), link);

	if (req) {
		list_move_tail(&req->link, &line->checked);
		*moved = drop_if_unfit(line, req, now) ? req : NULL;
		return true;
	}

	*moved = line->queue.head ? move_waiter(line, now) : NULL;
	return *moved;
}

/* Gives the turn for a handler call, if one is due. Steps may still be outstanding. */
struct leaky_request *leaky_line_start(struct leaky_line *line, u64 now)
{
	struct leaky_request *req = line->queue.head;

	if (leaky_line_due(line) > now || leaky_deadline(req) < now || never_fits(line, req))
		return NULL;
	return serve_head(line, now);
}

void leaky_line_abandon(struct leaky_request *req)
{
	req->share = NULL;
	WRITE_ONCE(req->state, LEAKY_ABANDONED);
}

/* The handler has returned @status. */
void leaky_line_done(struct leaky_line *line, struct leaky_request *req, int status, u64 now)
{
	const struct leaky_message *msg = &req->msg;

	req->outcome.status = status;
	req->outcome.reply_len = min(msg->reply_len, msg->reply_size);
	if (msg->reply_len > msg->reply_size)
		req->outcome.flags |= LEAKY_OUTCOME_TRUNCATED;

	line->active--;
	/* Had the call started on time it would have ended that much sooner. */
	line->unblocked = max(line->unblocked, now - line->lateness);
	leaky_pace_rest(line->pace, now);
	end_request(line, req, req->state == LEAKY_ABANDONED ? -EINPROGRESS : 0);
}

/* Ends a lease whose true cost was @cost. It stays only on -ERANGE. */
int leaky_line_finish(struct leaky_line *line, struct leaky_request *req, u32 cost, u64 now)
{
	if (req->state == LEAKY_REVOKED || (req->state == LEAKY_LEASED && drop_if_unfit(line, req, now))) {
		WRITE_ONCE(req->state, LEAKY_IDLE);
		return line->removed ? -ENODEV : -ECANCELED;
	}
	if (req->state != LEAKY_LEASED)
		return -ENOENT;

	if (cost > req->cost &&
	    leaky_pace_surcharge(line->pace, cost, cost - req->cost, line->counters.turns + 1, now))
		return -ERANGE;
	if (cost < req->cost)
		leaky_pace_refund(line->pace, req->cost - cost, req->turn);
	line->counters.cost += (s64)cost - req->cost;

	leaky_pace_rest(line->pace, now);
	end_lease(line, req, LEAKY_IDLE, now);
	return 0;
}
